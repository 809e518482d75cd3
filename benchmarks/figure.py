"""One line of the table, and what the benchmarks share."""

import ctypes
import time
from dataclasses import dataclass

import psutil

# A server's first 20 s are looked at more closely, which is not the lasting cost.
SETTLE_SECONDS = 22


@dataclass(frozen=True)
class Figure:
    measure: str
    result: str
    target: str
    met: bool


def at_most(measure, value, target, unit, detail=""):
    shown = f"{value:.2g}" if abs(value) < 10 else f"{value:.0f}"
    result = f"{shown} {unit}" + (f" ({detail})" if detail else "")
    return Figure(measure, result, f"{target:g} {unit}", value <= target)


def cpu_seconds(pid):
    """Of a process and of its children, living or not. Its own is exact, not counted in ticks."""
    process = psutil.Process(pid)
    times, clock = process.cpu_times(), ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    total = time.clock_gettime(clock.value) + times.children_user + times.children_system
    return total + sum(sum(child.cpu_times()[:4]) for child in process.children(recursive=True))


def paced(count, every):
    """Yields `count` times, `every` seconds apart, and ends `every` seconds after the last."""
    began = time.monotonic()
    for turn in range(count):
        yield turn
        time.sleep(max(0, began + (turn + 1) * every - time.monotonic()))
