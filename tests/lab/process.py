"""A process that a test starts, with its folder and its output, and waiting for things."""

import contextlib
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

# Deadlines only bound a failure, so they are long; an emulated guest stretches them further.
PATIENCE = float(os.environ.get("LAB_PATIENCE", "1"))
_handed_out = set()


def wait_until(condition, what="the condition", timeout=60, every=0.05):
    """The first true value of `condition()`. `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout * PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(every * PATIENCE)
    return value


def free_port():
    """Below the kernel's ephemeral range, so that no client takes it before the server binds."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def new_folder():
    """Open to any user, unlike `tmp_path`, and short enough to hold a unix socket."""
    folder = Path(tempfile.mkdtemp(prefix="lab-"))
    folder.chmod(0o777)
    return folder


class Process:
    """Runs `command` in a new session, `inside` a Cgroup or a container if one is given.

    Leaving its `with` block kills all that it started and prints the output, for a failed test.
    """

    def __init__(self, command, *, env=None, inside=None, folder=None, stdin=subprocess.DEVNULL):
        self.folder = folder or new_folder()
        self.log_path = self.folder / "output.log"
        self.argv = [str(word) for word in command]
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": self.folder,
            "TMPDIR": self.folder,
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": 1,
            **(env or {}),
        }
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                inside.wrap(self.argv) if inside else self.argv,
                cwd=self.folder,
                env={name: str(value) for name, value in variables.items()},
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = inside.first_pid(self.popen.pid) if inside else self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text, count=1):
        wait_until(lambda: self.log().count(text) >= count, f"{text!r} in the output")

    def pids(self, pattern=""):
        """Live processes of this tree whose command line matches, oldest first."""
        found = []
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self.pid)
            for process in [root, *root.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    words = process.cmdline()
                    if words and re.search(pattern, " ".join(words)):
                        found.append((process.create_time(), process.pid))
        return [pid for _, pid in sorted(found)]

    def pid_of(self, pattern):
        return wait_until(lambda: self.pids(pattern), f"a process like {pattern!r}")[0]

    def wait(self, timeout=60):
        return self.popen.wait(timeout * PATIENCE)

    def stop(self, signum=signal.SIGTERM):
        """Asks it to stop, as an orchestrator would, and gives its exit status."""
        os.kill(self.pid, signum)
        return self.wait()

    def close(self):
        if not self.folder.exists():
            return
        strays = self.pids() if self.popen.poll() is None else []
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        for pid in strays:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.popen.wait()
        print(f"--- {' '.join(self.argv)}\n{self.log()[-6000:]}")
        shutil.rmtree(self.folder, ignore_errors=True)
