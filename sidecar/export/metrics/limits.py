"""Descriptors, pids, shared memory and disks, against their limits."""

from collections.abc import Callable, Iterator

from sidecar.engine.engine import Engine
from sidecar.export.metrics.family import Family, Series
from sidecar.model.limits import LimitUse, Resource


def _fullest(value: Callable[[LimitUse], float]) -> Callable[[Engine], Iterator[Series]]:
    def read(engine: Engine) -> Iterator[Series]:
        fullest: dict[Resource, LimitUse] = {}
        for use in engine.timeline.present(LimitUse):
            if use.needed and use.share >= fullest.get(use.resource, use).share:
                fullest[use.resource] = use
        return (((resource.value,), value(use)) for resource, use in fullest.items())

    return read


FAMILIES = [
    Family(
        "sidecar_limit_used_ratio",
        "gauge",
        "The share of a limit in use, for the fullest worker or file system.",
        ("resource",),
        _fullest(lambda use: round(use.share, 4)),
    ),
]
