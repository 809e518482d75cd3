"""The compose topology with no engine: namespaces, cgroups and Docker's capabilities."""

import contextlib
import ctypes
import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import psutil

from tests.lab.cgroups import MOUNT, V2, Cgroup
from tests.lab.envs import CACHE, ROOT
from tests.lab.needs import needs
from tests.lab.process import Process, wait_until

CLONE_NEWNET = 0x40000000
DOCKER_CAPABILITIES = (
    *("chown", "dac_override", "fowner", "fsetid", "kill", "setgid", "setuid", "setpcap"),
    *("net_bind_service", "net_raw", "sys_chroot", "mknod", "audit_write", "setfcap"),
)
# As pid 1, a shell that waits reaps the orphans, like `init: true`.
PAUSE = ["sh", "-c", "sleep 86400 & wait"]


@contextlib.contextmanager
def private_network():
    """This thread, and each thread and process that it starts, sees only a new loopback."""
    needs("root", "ip")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


class Pod:
    """A pause process that owns a pid namespace. Its containers share the test's network."""

    def __init__(self):
        needs("root", "unshare", "nsenter", "setpriv")
        self._stack = contextlib.ExitStack()
        pause = self._stack.enter_context(Process(["unshare", "-pf", "--kill-child", *PAUSE]))
        self.pause_pid = _forked(pause.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def container(self, *, uid=0, cap_add=(), cap_drop=(), **limits):
        """A place to pass as `inside=`. `cap_drop=["all"]` works; `limits` go to its Cgroup."""
        kept = () if "all" in cap_drop else set(DOCKER_CAPABILITIES) - set(cap_drop)
        cgroup = self._stack.enter_context(Cgroup(**limits))
        return Container(self.pause_pid, cgroup, uid, sorted({*kept, *cap_add}))


class Container:
    def __init__(self, pause_pid, cgroup, uid, capabilities):
        self.pause_pid, self.cgroup = pause_pid, cgroup
        self.uid, self.capabilities = uid, capabilities

    def wrap(self, command):
        bounding = ",+".join(["-all", *self.capabilities])
        user = [f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        drop = ["setpriv", f"--bounding-set={bounding}", "--inh-caps=-all", *user]
        setup = ["mount -t proc proc /proc", *self._cgroup_mounts(), *_open_our_files()]
        enter = ["unshare", "-mC", "sh", "-ec", "; ".join([*setup, 'exec "$@"']), "sh"]
        inner = self.cgroup.wrap([*enter, *drop, *command])
        return ["nsenter", "-t", str(self.pause_pid), "-p", *inner]

    def first_pid(self, pid):
        return _forked(pid)

    def _cgroup_mounts(self):
        """Its own cgroup, read-only, at the usual place."""
        if V2:
            yield f"umount {MOUNT}; mount -t cgroup2 cgroup {MOUNT}"
            yield f"mount -o remount,bind,ro {MOUNT}"
            return
        yield "mount -t tmpfs -o mode=755 tmpfs /mnt"
        for name, folder in self.cgroup.folders.items():
            yield f"mkdir /mnt/{name}; mount --bind {folder} /mnt/{name}"
            yield f"mount -o remount,bind,ro /mnt/{name}"
        yield f"umount -R {MOUNT}; mount --move /mnt {MOUNT}"


def pid_in_pod(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("NSpid:")[2].splitlines()[0].split()[-1])


def _forked(pid):
    return wait_until(psutil.Process(pid).children, "the container's first process")[0].pid


def _open_our_files():
    """Python and the checkout may lie in root's home. The container sees just those of it."""
    closed = {}
    for path in (Path(sys.base_prefix).resolve(), CACHE, ROOT):
        shut = [p for p in path.parents if p.exists() and not p.stat().st_mode & stat.S_IXOTH]
        if shut and path.exists():
            closed.setdefault(shut[-1], []).append(path)
    for top, paths in closed.items():
        yield "mount -t tmpfs -o mode=755 tmpfs /mnt"
        for path in paths:
            inside = shlex.quote(f"/mnt/{path.relative_to(top)}")
            yield f"mkdir -p {inside}; mount --bind {shlex.quote(str(path))} {inside}"
        yield f"mount --move /mnt {shlex.quote(str(top))}"
