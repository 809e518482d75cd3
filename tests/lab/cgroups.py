"""A new cgroup beneath our own, on v1 or v2."""

import contextlib
import os
import re
import secrets
import signal
from pathlib import Path

from tests.lab.needs import missing, needs
from tests.lab.process import wait_until

MOUNT = Path("/sys/fs/cgroup")
V2 = (MOUNT / "cgroup.controllers").exists()
CONTROLLERS = ("memory", "cpu", "cpuacct", "pids")
PERIOD_US = 100_000


def _own_folders():
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {name: path.lstrip("/") for _, names, path in lines for name in names.split(",")}
    if V2:
        return dict.fromkeys(CONTROLLERS, MOUNT / own[""])
    return {name: (MOUNT / name).resolve() / own[name] for name in CONTROLLERS}


class Cgroup:
    """Pass it as `inside=`. Leaving its `with` block kills its processes and removes it."""

    def __init__(self, memory_mb=None, cores=None, *, oom_group=False, parent=None):
        needs("linux")
        name = f"lab-{secrets.token_hex(4)}"
        above = parent.folders if parent else _own_folders()
        self.folders = {controller: folder / name for controller, folder in above.items()}
        self._distinct = sorted(set(self.folders.values()))
        try:
            if V2:
                (above["memory"] / "cgroup.subtree_control").write_text("+memory +cpu +pids")
            for folder in self._distinct:
                folder.mkdir()
        except OSError as error:
            missing(f"needs a cgroup of its own: {error}")
        if memory_mb:
            self.limit_memory(memory_mb)
        if cores:
            self.limit_cpu(cores)
        if oom_group:
            self.write("memory.oom.group", 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

    def read(self, file):
        return (self.folders[file.partition(".")[0]] / file).read_text()

    def write(self, file, value):
        (self.folders[file.partition(".")[0]] / file).write_text(str(value))

    def counter(self, file, name):
        return int(re.search(rf"(?m)^{name} (\d+)", self.read(file))[1])

    def limit_memory(self, mb):
        self.write("memory.max" if V2 else "memory.limit_in_bytes", mb << 20)
        with contextlib.suppress(OSError):  # with swap, a limit would slow it and never kill
            self.write("memory.swap.max" if V2 else "memory.swappiness", 0)

    def leave_headroom(self, mb):
        """Sets the memory limit that far above what is in use now, and gives the limit in MiB."""
        limit = (self.counter("memory.stat", "anon" if V2 else "total_rss") >> 20) + mb
        self.limit_memory(limit)
        return limit

    def limit_cpu(self, cores):
        quota = int(cores * PERIOD_US)
        self.write("cpu.max" if V2 else "cpu.cfs_quota_us", quota)

    def oom_kills(self):
        return self.counter("memory.events" if V2 else "memory.oom_control", "oom_kill")

    def pids(self):
        return [int(pid) for pid in (self.folders["memory"] / "cgroup.procs").read_text().split()]

    def wrap(self, command):
        join = "".join(f"echo $$ > {folder}/cgroup.procs; " for folder in self._distinct)
        return ["sh", "-ec", join + 'exec "$@"', "sh", *command]

    def first_pid(self, pid):
        wait_until(lambda: pid in self.pids() or _ended(pid), "the cgroup's first process", 30)
        return pid

    def remove(self):
        def emptied():
            if self.folders["memory"].exists():
                for pid in self.pids():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            for folder in self._distinct:
                with contextlib.suppress(OSError):
                    folder.rmdir()
            return not any(folder.exists() for folder in self._distinct)

        wait_until(emptied, "the cgroup to empty")


def _ended(child):
    return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
