"""Slowed by the machine: `cpu-oversubscribed` and `memory-pressure`."""

from collections.abc import Iterator
from itertools import pairwise

from sidecar.model import flow
from sidecar.model.findings import WHO, Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.processes import WorkerSample, pool_of
from sidecar.model.resources import Memory
from sidecar.model.threads import ThreadUse
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import Pending
from sidecar.model.words import cores, counted, duration, size
from sidecar.rules.base import rule
from sidecar.rules.deaths.oom import raise_limit
from sidecar.rules.starting import is_starting

THREADS_A_CORE = 3.0  # a pool of twice the cores costs little
THREADS_A_REQUEST = 2.5  # one thread for each open request is load, not a compute pool
WAITING = 1.5  # times as long in line for a core as on one

PRESSURE_WINDOW = 12.0  # it must show in each third
PAGE = 4096
REREAD_BYTES = 4 << 20  # a second: less than this costs a disk no time
SWAP_FAULTS = 50  # a second


@rule(on=[ThreadUse], every=10)
def oversubscribed(timeline: Timeline) -> Iterator[Draft]:
    for history in timeline.histories(ThreadUse).values():
        looks, last = history[-2:], history[-1]
        began = looks[0].time - looks[0].span
        fresh = len(looks) == 2 and timeline.now - began < 4 * last.span
        crowded = fresh and all(_crowded(look, timeline) for look in looks)
        if crowded and not is_starting(timeline, last.worker, began):
            yield _oversubscribed(last, began, timeline)


def _crowded(use: ThreadUse, timeline: Timeline) -> bool:
    ran = sum(thread.cores for thread in use.busy)
    if not use.allowed or len(use.busy) < THREADS_A_CORE * use.allowed or not ran:
        return False
    requests = max(_most_open(use, timeline), 1)
    return use.runnable >= max((1 + WAITING) * ran, THREADS_A_REQUEST * requests)


def _most_open(use: ThreadUse, timeline: Timeline) -> int:
    looks = (flow.backlog(timeline, use.time - use.span * part / 4) for part in range(5))
    return max((look[0] for look in looks if look), default=0)


def _oversubscribed(use: ThreadUse, began: float, timeline: Timeline) -> Draft:
    ran, allowed = sum(thread.cores for thread in use.busy), use.allowed or 1
    pool = [each for each in timeline.present(WorkerSample) if each.alive]
    advised = max(1, allowed // max(1, sum(pool_of(s.worker) == pool_of(use.worker) for s in pool)))
    seen = (
        f"{counted(len(use.busy), 'busy thread')} waited for a core "
        f"{use.runnable / ran - 1:.1f} times as long as they ran"
    )
    sure = bool(timeline.histories(Pending))
    return Draft(
        subject=f"cpu-oversubscribed:{use.worker}",
        kind=Kind.CPU_OVERSUBSCRIBED,
        confidence=Confidence.CERTAIN if sure else Confidence.SUSPECTED,
        severity=Severity.WARNING,
        first_seen=began,
        last_seen=use.time,
        worker=use.worker,
        summary=f"{WHO} runs {len(use.busy)} compute threads on the {cores(allowed)} that it may "
        "use, and they mostly wait for each other.",
        as_effect=seen,
        evidence=(Evidence.at(use.time, "threads", seen),),
        fix=(
            f"Set OMP_NUM_THREADS={advised} and MKL_NUM_THREADS={advised}. If the code sets a "
            f"count, change that: torch.set_num_threads({advised}), or ONNX Runtime's "
            "intra_op_num_threads.",
        ),
        next_check=None if sure else "See whether that many requests were open at once.",
        ongoing=True,
        values={"threads": str(advised)},
    )


@rule(every=2)
def memory_pressure(timeline: Timeline) -> Iterator[Draft]:
    now, last = timeline.now, timeline.latest(Memory)
    if last is None or not (last.limit_hits or last.swapped):
        return
    times = (now - PRESSURE_WINDOW * thirds / 3 for thirds in (3, 2, 1, 0))
    marks = [mark for time in times if (mark := timeline.at(Memory, time))]
    if len(marks) < 4 or not all(_pressed(*pair) for pair in pairwise(marks)):
        return
    worker = _faulting(timeline)
    if worker and is_starting(timeline, worker, now - PRESSURE_WINDOW):
        return
    faults = (last.major_faults - marks[0].major_faults) / PRESSURE_WINDOW
    reread = (last.refaults - marks[0].refaults) * PAGE / PRESSURE_WINDOW
    if reread >= REREAD_BYTES:
        what = (
            f"{size(reread)} a second of files, such as mapped weights, is dropped and read again"
        )
    else:
        what = f"{size(last.swapped)} is in swap, and is read back {faults:,.0f} times a second"
    at_limit = last.limit is not None and last.limit_hits > marks[0].limit_hits
    place = f"its {size(last.limit or 0)} memory limit" if at_limit else "the machine's memory"
    hits = f"{last.limit_hits - marks[0].limit_hits:,} hits of the limit"
    seen = f"{hits} in {duration(PRESSURE_WINDOW)}, with {faults:,.0f} major faults a second"
    yield Draft(
        subject="memory-pressure",
        kind=Kind.MEMORY_PRESSURE,
        confidence=Confidence.CERTAIN,
        severity=Severity.WARNING,
        first_seen=now - PRESSURE_WINDOW,
        last_seen=now,
        worker=worker,
        summary=f"The server does not fit in {place}: nothing is killed, but {what}.",
        evidence=(Evidence.at(now, "cgroup", seen),),
        fix=(raise_limit(last.limit if at_limit else None, timeline),),
        ongoing=True,
    )


def _pressed(before: Memory, after: Memory) -> bool:
    """Page cache that fills the limit and is never wanted again costs nothing."""
    span = PRESSURE_WINDOW / 3
    reread = (after.refaults - before.refaults) * PAGE >= REREAD_BYTES * span
    swapping = after.swapped and after.major_faults - before.major_faults >= SWAP_FAULTS * span
    return bool(swapping) or (reread and after.limit_hits > before.limit_hits)


def _faulting(timeline: Timeline) -> str | None:
    def faults(sample: WorkerSample) -> tuple[int, int]:
        before = timeline.at(WorkerSample, timeline.now - PRESSURE_WINDOW, sample.worker)
        return sample.major_faults - (before.major_faults if before else 0), sample.rss

    worst = max((s for s in timeline.present(WorkerSample) if s.alive), key=faults, default=None)
    return worst.worker if worst else None
