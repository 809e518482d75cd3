"""A new cgroup beneath our own, with its counters."""

import os
import re
from pathlib import Path

from sidecar.linux.child_cgroup import ChildCgroup
from tests.lab.needs import missing, needs
from tests.lab.process import wait_until

MOUNT = Path("/sys/fs/cgroup")
V2 = (MOUNT / "cgroup.controllers").exists()
CONTROLLERS = ("memory", "cpu", "pids") if V2 else ("memory", "cpu", "cpuacct", "pids")


class Cgroup(ChildCgroup):
    """Pass it as `inside=`. Leaving its `with` block kills its processes and removes it."""

    def __init__(self, memory_mb=None, cores=None, *, oom_group=False, parent=None):
        needs("linux")
        try:
            super().__init__(CONTROLLERS, parent)
        except OSError as error:
            missing(f"needs a cgroup of its own: {error}")
        if memory_mb:
            self.limit_memory(memory_mb)
        if cores:
            self.limit_cpu(cores)
        if oom_group:
            self.write("memory.oom.group", 1)

    def read(self, file):
        return (self.folders[file.partition(".")[0]] / file).read_text()

    def counter(self, file, name):
        return int(re.search(rf"(?m)^{name} (\d+)", self.read(file))[1])

    def leave_headroom(self, mb):
        """Sets the memory limit that far above what is in use now, and gives the limit in MiB."""
        limit = (self.counter("memory.stat", "anon" if V2 else "total_rss") >> 20) + mb
        self.limit_memory(limit)
        return limit

    def oom_kills(self):
        return self.counter("memory.events" if V2 else "memory.oom_control", "oom_kill")

    def first_pid(self, pid):
        wait_until(lambda: pid in self.pids() or _ended(pid), "the cgroup's first process", 30)
        return pid


def _ended(child):
    return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
