"""Remedies of a shape that several servers share."""

from collections.abc import Callable, Iterable

from sidecar.model.advice import Case, Fix, if_out_of_memory
from sidecar.model.kinds import Kind

Advice = Callable[[Case], Iterable[str]]

MEMORY_KINDS = (Kind.OOM_KILL, Kind.MEMORY_PRESSURE, Kind.GPU_OOM)
_CPU_KINDS = (Kind.CPU_ABOVE_QUOTA, Kind.CPU_THROTTLING, Kind.CPU_OVERSUBSCRIBED)


def less_memory(advice: Advice) -> list[Fix]:
    """Also for a crash that may have been an OOM kill."""
    crash = Fix(Kind.WORKER_CRASH, if_out_of_memory(advice))
    return [*(Fix(kind, advice) for kind in MEMORY_KINDS), crash]


def fewer_threads(advice: str | Advice, server: str | None = None) -> list[Fix]:
    return [Fix(kind, advice, server=server) for kind in _CPU_KINDS]


def pool_sizing(*, workers: str, holds: str, batch: str, batch_wait: str) -> list[Fix]:
    """For a pool of batching workers, in the words of the server's own settings."""
    smaller = f"Lower {workers}, as each holds a copy of {holds}, or {batch}."
    return [
        *(Fix(kind, smaller) for kind in MEMORY_KINDS),
        *fewer_threads(f"Keep {workers} times OMP_NUM_THREADS within the cores that it may use."),
        Fix(Kind.OVERLOAD, f"Raise {workers} if cores are idle, or set {batch_wait} and {batch}."),
    ]
