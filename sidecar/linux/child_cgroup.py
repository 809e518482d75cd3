"""A new cgroup beneath our own, on v1 or v2, to put a real limit on a server that we start."""

import os
import secrets
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from sidecar.linux import cgroups

PERIOD_US = 100_000  # the kernel's default
GREATEST_WEIGHT = 10_000
EMPTYING_SECONDS = 30.0


class ChildCgroup:
    """Raises OSError where we may not make one. Closing it kills its processes and removes it."""

    def __init__(self, controllers: Sequence[str], parent: Self | None = None) -> None:
        above = parent.folders if parent else {name: _own_folder(name) for name in controllers}
        name = f"sidecar-{secrets.token_hex(4)}"
        self.folders: dict[str, Path] = {each: folder / name for each, folder in above.items()}
        self.distinct = sorted(set(self.folders.values()))
        switch = above[controllers[0]] / "cgroup.subtree_control"
        self.v2 = switch.exists()
        try:
            if self.v2:
                switch.write_text(" ".join(f"+{each}" for each in controllers))
            for folder in self.distinct:
                folder.mkdir()
        except OSError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, file: str, value: object) -> None:
        (self.folders[file.partition(".")[0]] / file).write_text(str(value))

    def limit_memory(self, mebibytes: int) -> None:
        self.write("memory.max" if self.v2 else "memory.limit_in_bytes", mebibytes << 20)
        with suppress(OSError):  # with swap, a limit would slow it and never kill
            self.write("memory.swap.max" if self.v2 else "memory.swappiness", 0)

    def limit_cpu(self, cores: float) -> None:
        self.write("cpu.max" if self.v2 else "cpu.cfs_quota_us", int(cores * PERIOD_US))
        # So that the quota is what holds it back, and not a busy machine.
        self.write("cpu.weight" if self.v2 else "cpu.shares", GREATEST_WEIGHT)

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.distinct[0] / "cgroup.procs").read_text().split()]

    def wrap(self, command: Sequence[str]) -> list[str]:
        """The same command, run inside."""
        join = 'until [ "$1" = -- ]; do echo $$ > "$1/cgroup.procs"; shift; done; shift; exec "$@"'
        return ["sh", "-ec", join, "sh", *map(str, self.distinct), "--", *command]

    def close(self) -> None:
        deadline = time.monotonic() + EMPTYING_SECONDS
        while any(map(Path.exists, self.distinct)) and time.monotonic() < deadline:
            with suppress(OSError):
                for pid in self.pids():
                    os.kill(pid, signal.SIGKILL)
            for folder in self.distinct:
                with suppress(OSError):
                    folder.rmdir()
            time.sleep(0.02)


def _own_folder(controller: str) -> Path:
    folders = cgroups.locate(os.getpid(), controller)
    if folders is None:
        raise FileNotFoundError(f"no {controller} cgroup is mounted")
    return folders.paths[0].resolve()
