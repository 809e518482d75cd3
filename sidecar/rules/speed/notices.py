"""Worth knowing, and no fault: `slow-start` and `idle-spin`."""

from collections.abc import Iterator

from sidecar.model import flow
from sidecar.model.activity import Transfer
from sidecar.model.findings import WHO, Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.processes import Server, WorkerSample
from sidecar.model.stacks import StackRequest
from sidecar.model.threads import ThreadUse
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import Pending
from sidecar.model.usage import cores_used
from sidecar.model.words import cores, duration, size
from sidecar.rules.base import Verdict, rule
from sidecar.rules.progress import effort
from sidecar.rules.progress.phase import (
    has_no_port_yet,
    has_served,
    says_it_is_starting,
    starting_thread,
    was_seen_to_start,
)
from sidecar.rules.signs.wording import WORDINGS
from sidecar.rules.starting import is_starting

SLOW_START = 60.0
LONGEST_LOAD = 1800.0
WINDOW = 30.0
MOVING_BYTES = 1 << 20  # a second
COMPUTING_CORES = 0.5
SPINNING_CORES = 0.8
_COMPILERS = ("cc1", "nvcc", "ptxas", "cicc", "ninja", "gcc", "g++", "clang", "compile_worker")


@rule(every=10)
def slow_start(timeline: Timeline) -> Iterator[Verdict]:
    server, now = timeline.latest(Server), timeline.now
    if server is None or server.started is None or now - server.started < SLOW_START:
        return
    # A server on a unix socket never opens a port, so it must also be seen to load.
    loading = now - server.started < LONGEST_LOAD and effort.loading(timeline, now)
    starting = says_it_is_starting(timeline, now) or (loading and has_no_port_yet(timeline, now))
    # gunicorn listens before it loads, and says nothing. Only a stack tells that from serving.
    unserved = loading and not starting and not has_served(timeline, server.started, now)
    if unserved and timeline.policy.live and was_seen_to_start(timeline, server.started, now):
        dumps = effort.last_dumps(timeline, server.time, now)
        starting = any(map(starting_thread, dumps))
        if starting or not dumps:
            yield StackRequest(workers=(), reason=Kind.SLOW_START)
    if starting and (where := _where(timeline)):
        yield Draft(
            subject=f"slow-start:{server.started:.0f}",
            kind=Kind.SLOW_START,
            confidence=Confidence.CERTAIN,
            severity=Severity.INFO,
            first_seen=server.started,
            last_seen=now,
            summary=f"The server has been starting for {duration(now - server.started)}, "
            f"and is {where}.",
            evidence=(
                Evidence.at(now, "process", f"in the last {duration(WINDOW)} it was {where}"),
            ),
            fix=(WORDINGS[Kind.SLOW_START].fix,),
            ongoing=True,
        )


def _where(timeline: Timeline) -> str | None:
    """None when nothing moves, which is for `worker-hang` to judge."""
    moves = timeline.between(Transfer, timeline.now - WINDOW, timeline.now)
    read = sum(each.from_disk for each in moves) / WINDOW
    written = sum(each.to_disk for each in moves) / WINDOW
    moved = sum(each.bytes for each in moves) / WINDOW
    uses = {
        s.worker: cores_used(timeline, s.worker, WINDOW) for s in timeline.present(WorkerSample)
    }
    if any(used and name in worker for worker, used in uses.items() for name in _COMPILERS):
        return "compiling"
    if written >= max(read, MOVING_BYTES):
        return f"writing {size(written)} a second to disk, as when it downloads over the network"
    if read >= MOVING_BYTES:
        return f"reading {size(read)} a second from disk"
    if (total := sum(uses.values())) >= COMPUTING_CORES:
        return f"computing on {cores(total)}: importing, compiling or warming up"
    if moved >= MOVING_BYTES / 16:
        return f"reading {size(moved)} a second from cache or a network file system"
    return None


@rule(every=10)
def idle_spin(timeline: Timeline) -> Iterator[Draft]:
    now = timeline.now
    open_, gone = flow.backlog(timeline, now - WINDOW), flow.ended(timeline, now - WINDOW, now)
    if open_ is None or open_[0] or (gone and gone.completed + gone.otherwise):
        return
    if any(look.count for look in timeline.all(Pending, now - WINDOW)):
        return
    for sample in timeline.present(WorkerSample):
        if sample.time < now - WINDOW / 3:
            continue
        ends = (now - WINDOW * thirds / 3 for thirds in range(3))
        used = min(cores_used(timeline, sample.worker, WINDOW / 3, end) for end in ends)
        spins = used >= SPINNING_CORES or _always_runnable(sample.worker, timeline)
        if spins and not is_starting(timeline, sample.worker, now - WINDOW):
            seen = f"at least {cores(used)} for {duration(WINDOW)}, with no request seen"
            wording = WORDINGS[Kind.IDLE_SPIN]
            yield Draft(
                subject=f"idle-spin:{sample.worker}",
                kind=Kind.IDLE_SPIN,
                confidence=Confidence.SUSPECTED,
                severity=Severity.INFO,
                first_seen=now - WINDOW,
                last_seen=now,
                worker=sample.worker,
                summary=f"{WHO} burns {cores(used)} with nothing in flight.",
                evidence=(Evidence.at(now, "process", seen),),
                fix=(wording.fix,),
                next_check="See whether it has background work, or serves a unix socket.",
                ongoing=True,
            )


def _always_runnable(worker: str, timeline: Timeline) -> bool:
    """On a crowded machine, or under a quota, a spinning thread spends its time in line."""
    looks = timeline.between(ThreadUse, timeline.now - WINDOW, timeline.now, worker)
    covered = sum(look.span for look in looks) >= 0.9 * WINDOW
    return covered and all(look.runnable >= SPINNING_CORES for look in looks)
