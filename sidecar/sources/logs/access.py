"""Counts the requests in a block at once. Only failed ones are looked at singly."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from sidecar.model.messages import AccessLine
from sidecar.model.probes import PROBE_ADDRESS, PROBE_AGENT
from sidecar.model.traffic import Outcome, RouteCounts, Traffic, is_housekeeping
from sidecar.redact import quote
from sidecar.sources.logs.catalog import Catalog, compiled

MAX_ROUTES = 32
OTHER_ROUTES = "other"
# CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL, UNAVAILABLE, DATA_LOSS
GRPC_FAILURES = (1, 2, 4, 8, 13, 14, 15)
FAILURES = frozenset(map(str, (*GRPC_FAILURES, 408, 429, 499, *range(500, 600))))

_ID = re.compile(r"(?<=/)(?:\d+|[0-9a-fA-F-]{16,}|[\w-]{40,})(?=/|$)")


class Failure(NamedTuple):
    access: AccessLine
    status: str
    route: str
    inner: bool


@lru_cache(maxsize=512)
def _route(chores: re.Pattern[str], method: str, path: str) -> str | None:
    """A path with no query string or id. None for a health check or one of our own polls."""
    path = path.partition("?")[0]
    if is_housekeeping(path) or (method in ("GET", "HEAD", "") and chores.fullmatch(path)):
        return None
    return quote(_ID.sub("{id}", path), 100)


@dataclass(slots=True)
class Requests:
    """What the access lines have said since `traffic` was last called."""

    total: int = 0  # ever, chores too
    statuses: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    times: dict[str, tuple[float, float]] = field(default_factory=dict)  # summed, slowest

    def count(self, block: str, catalog: Catalog, *, timed: bool) -> dict[int, Failure]:
        """Counts a block's requests. Returns the failed ones, by where their lines start."""
        failures: dict[int, Failure] = {}
        sample, counted = "", 0
        for access in catalog.access:
            if access.literal not in block:
                continue
            if access.literal in sample and block.count(access.literal) <= counted:
                continue  # the common format, in lines that a profile has read
            pattern = compiled(f"({access.pattern})")
            if rows := pattern.findall(block):
                sample, counted = rows[0][0], len(rows)
                self.total += counted
                by_number = list(zip(*rows, strict=True))
                columns = {name: by_number[n - 1] for name, n in pattern.groupindex.items()}
                if self._fold(columns, catalog, timed):
                    failures = (
                        dict(_failures(block, access, by_number[0], columns, catalog)) | failures
                    )
        return failures

    def _fold(self, columns: Mapping[str, Sequence[str]], catalog: Catalog, timed: bool) -> bool:
        method, path, inner = (columns.get(name) or repeat("") for name in _KEY)
        keys = list(zip(columns["status"], method, path, inner, strict=False))
        routes, failed = {}, False
        for key, count in Counter(keys).items():
            route = _route(catalog.chores, key[1], key[2][:300])
            failed |= route is not None and key[0] in FAILURES
            if route is not None and not key[3] and key[0].isdecimal():
                if route not in self.statuses and len(self.statuses) >= MAX_ROUTES:
                    route = OTHER_ROUTES
                routes[key] = route
                self.statuses[route][int(key[0][:3])] += count
        scale, taken = (0.001, columns["ms"]) if "ms" in columns else (1, columns.get("seconds"))
        for key, text in zip(keys, taken, strict=True) if timed and taken else ():
            if key in routes and text.replace(".", "", 1).isdecimal():
                summed, slowest = self.times.get(routes[key], (0.0, 0.0))
                seconds = float(text[:20]) * scale
                self.times[routes[key]] = summed + seconds, max(slowest, seconds)
        return failed

    def traffic(self, time: float, span: float) -> Traffic | None:
        routes = {}
        for route, statuses in self.statuses.items():
            seconds, slowest = self.times.get(route, (None, None))
            routes[route] = RouteCounts(
                outcomes={Outcome.ANSWERED: statuses.total()},
                statuses=dict(statuses),
                seconds=seconds,
                slowest=slowest,
            )
        self.statuses.clear()
        self.times.clear()
        return Traffic(time=time, source="log", span=span, routes=routes) if routes else None


_KEY = ("method", "path", "inner")


def _failures(
    block: str,
    access: AccessLine,
    texts: Sequence[str],
    columns: Mapping[str, Sequence[str]],
    catalog: Catalog,
) -> Iterator[tuple[int, Failure]]:
    end = 0
    for row in [row for row, status in enumerate(columns["status"]) if status in FAILURES]:
        at = block.find(texts[row], end)
        start, end = block.rfind("\n", 0, at) + 1, block.find("\n", at)
        method, path, inner = (columns[name][row] if name in columns else "" for name in _KEY)
        route, line = _route(catalog.chores, method, path[:300]), block[start:end]
        if at >= 0 and route is not None and PROBE_ADDRESS not in line and PROBE_AGENT not in line:
            yield start, Failure(access, columns["status"][row], route, bool(inner))
