"""Counts an event once, though several lines or sources tell of it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

from sidecar.model.processes import pool_of
from sidecar.model.signs import Sign
from sidecar.rules.signs.failures import NEAR_SECONDS

# Signs are judged in slices of time, so that each slice can follow a cause of its own.
SLICE_SECONDS = 30.0


def views(signs: Iterable[Sign]) -> Counter[tuple[str, str]]:
    """How many events each wording of each source saw."""
    seen: Counter[tuple[str, str]] = Counter()
    for sign in signs:
        seen[sign.source, sign.wording] += sign.count
    return seen


def slices(signs: Sequence[Sign]) -> dict[int, list[Sign]]:
    """A sign near one of the fullest view joins that one's slice, and adds nothing to its count."""
    fullest = views(signs).most_common(1)[0][0]
    own = sorted((s for s in signs if (s.source, s.wording) == fullest), key=lambda s: s.began)
    starts = [sign.began for sign in own]
    latest = list(accumulate(own, _later))
    sliced = defaultdict(list)
    for sign in signs:
        index, began = bisect_right(starts, sign.time + NEAR_SECONDS), sign.began
        if index and (sign.source, sign.wording) != fullest and _echoes(sign, latest[index - 1]):
            sign, began = replace(sign, count=0), latest[index - 1].began
        sliced[int(began // SLICE_SECONDS)].append(sign)
    return sliced


def _echoes(sign: Sign, other: Sign) -> bool:
    apart = sign.worker and other.worker and pool_of(sign.worker) != pool_of(other.worker)
    return not apart and sign.began <= other.time + NEAR_SECONDS


def by_pool(signs: Sequence[Sign]) -> list[list[Sign]]:
    """A process that passes a failure on cannot name the worker, but tells of the same failure."""
    first = next((pool_of(sign.worker) for sign in signs if sign.worker), "")
    pools = defaultdict(list)
    for sign in signs:
        pools[pool_of(sign.worker) if sign.worker else first].append(sign)
    return list(pools.values())


def _later(one: Sign, other: Sign) -> Sign:
    return one if one.time > other.time else other
