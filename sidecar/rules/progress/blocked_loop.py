"""`event-loop-blocked`: a synchronous call keeps holding up the loop that serves requests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from sidecar.model.activity import LoopStall
from sidecar.model.fact import SourceState
from sidecar.model.findings import WHO, Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.probes import Health
from sidecar.model.processes import WorkerSample
from sidecar.model.stacks import StackDump, StackRequest, ThreadStack
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import Pending, Traffic, pending
from sidecar.model.words import duration
from sidecar.rules.base import Verdict, rule
from sidecar.rules.progress.phase import says_it_is_starting
from sidecar.rules.progress.stopped import STOPPED
from sidecar.rules.progress.stuck import stack_evidence

WAITING_CALL = 0.15  # seconds; no loop should sleep or wait for this long
COMPUTING_CALL = 0.5  # some servers compute on their loop by design, so more is allowed
BRISK = 4.0  # answers a second: at this rate a long stay in one function is many short calls
SLOW_POLL = 1.0  # what a Kubernetes probe allows
RECENT = 6.0  # a stall this recent is still going on
EPISODE_GAP = 60.0  # sightings further apart than this are not one trouble that keeps happening
STALLS_WITHOUT_STACKS, WITHIN = 4, 12.0  # seconds: the loop sleeps for a third of its time

FIX = (
    "Move the call off the loop: `await asyncio.to_thread(...)`, an async client, or a plain `def` "
    "handler where the framework runs those in a thread."
)


@rule(on=[LoopStall, StackDump], every=4.0)
def blocked_loop(timeline: Timeline) -> Iterator[Verdict]:
    now = timeline.now
    for stall in timeline.present(LoopStall):
        if now - stall.time < 1:
            occasion = "asleep" if stall.asleep else "computing"
            yield StackRequest(
                workers=(stall.worker,), reason=Kind.EVENT_LOOP_BLOCKED, occasion=occasion
            )
    for worker in dict.fromkeys([*timeline.histories(StackDump), *timeline.histories(LoopStall)]):
        stalls = timeline.history(LoopStall, worker)
        sightings = [
            (dump, thread)
            for dump in timeline.history(StackDump, worker)
            if (thread := _held_loop(timeline, dump))
        ]
        # A loop in a thread of its own shows in no stall, only in a dump taken for another reason.
        if sightings and not stalls and now - sightings[-1][0].time < EPISODE_GAP:
            yield StackRequest(workers=(str(worker),), reason=Kind.EVENT_LOOP_BLOCKED)
        if draft := _seen(timeline, sightings, stalls) or _unseen(timeline, stalls):
            yield draft


def _held_loop(timeline: Timeline, dump: StackDump) -> ThreadStack | None:
    sample = timeline.at(WorkerSample, dump.time + dump.seconds, dump.worker)
    if sample and sample.state in STOPPED:
        return None
    for thread in dump.working:
        if not thread.loop or thread.starting:
            continue
        # Other requests can use so much CPU that only the kernel's word shows this call asleep.
        near = timeline.between(LoopStall, dump.time - RECENT, dump.time + RECENT, dump.worker)
        waits = thread.waits or any(stall.asleep for stall in near)
        if waits and thread.held >= WAITING_CALL and not _wants_the_gil(dump):
            return thread
        if thread.held >= COMPUTING_CALL and not _brisk(timeline, dump):
            return thread
    return None


def _wants_the_gil(dump: StackDump) -> bool:
    """A loop also stands still, in any function, while other threads compute."""
    return any(thread.computing and not thread.loop for thread in dump.working)


def _brisk(timeline: Timeline, dump: StackDump) -> bool:
    if _slow_poll(timeline, dump.time - RECENT, dump.time + RECENT):
        return False
    start, end = dump.time, dump.time + dump.seconds
    for source in timeline.histories(Traffic):
        counts = timeline.between(Traffic, start, end, source)
        answers = [sum(sum(r.statuses.values()) for r in each.routes.values()) for each in counts]
        if answers and min(answers) >= BRISK and len(answers) >= int(dump.seconds):
            return True
    # With only the socket table: several callers at each look, and none has waited long.
    looks = timeline.between(Pending, start, end, "sockets")
    return len(looks) > 1 and all(
        look.oldest[1:] and look.time - look.oldest[0].started < COMPUTING_CALL for look in looks
    )


def _slow_poll(timeline: Timeline, start: float, end: float) -> Health | None:
    polls = (poll for poll in timeline.all(Health, start) if poll.time <= end)
    slow = (poll for poll in polls if poll.seconds >= SLOW_POLL and not poll.refused)
    return max(slow, key=lambda poll: poll.seconds, default=None)


def _episode(times: Sequence[float]) -> float:
    """When the last unbroken run of these times began."""
    gaps = (later for earlier, later in pairwise(times) if later - earlier > EPISODE_GAP)
    return max(gaps, default=times[0])


def _seen(
    timeline: Timeline,
    sightings: Sequence[tuple[StackDump, ThreadStack]],
    stalls: Sequence[LoopStall],
) -> Draft | None:
    if len(sightings) < 2:
        return None
    dump, thread = sightings[-1]
    times = sorted([*(each.time for each, _ in sightings), *(stall.time for stall in stalls)])
    first = _episode([time for time in times if time <= dump.time])
    if sightings[-2][0].time < first:
        return None
    last = dump.time + dump.seconds
    # Stalls carry it on between dumps, but not past one that found the loop free.
    cleared = timeline.between(StackDump, last, timeline.now, dump.worker)
    for stall in stalls:
        if last < stall.time <= last + EPISODE_GAP and len(cleared) < 2:
            last = stall.time
    held = duration(max(each.held for _, each in sightings[-2:]))
    draft = _draft(timeline, dump.worker, first, last)
    return replace(
        draft,
        confidence=Confidence.CERTAIN,
        summary=f"The event loop of {WHO} is blocked by {thread.where}, for {held} or more at a "
        "time, and every other request waits.",
        evidence=(stack_evidence(dump, thread), *draft.evidence),
        dumps=(dump.id,),
    )


def _unseen(timeline: Timeline, stalls: Sequence[LoopStall]) -> Draft | None:
    """Without stacks, only a loop that sleeps while callers wait is plainly blocked."""
    blind = timeline.latest(SourceState, ("stacks", ""))
    if not (blind and blind.reason):
        return None
    times = [stall.time for stall in stalls if stall.asleep and _wanted(timeline, stall.time)]
    runs = zip(times, times[STALLS_WITHOUT_STACKS - 1 :], strict=False)
    times = [last for first, last in runs if last - first <= WITHIN]
    if not times:
        return None
    if says_it_is_starting(timeline, times[-1]):
        return None
    draft = _draft(timeline, stalls[0].worker, _episode(times), times[-1])
    text = "its loop's thread keeps sleeping outside the loop's poll while requests wait"
    return replace(
        draft,
        evidence=(Evidence.at(times[-1], "loops", text), *draft.evidence),
        next_check="Let the sidecar read stacks (see its blind spots), or set "
        "PYTHONASYNCIODEBUG=1, which logs each slow callback.",
    )


def _wanted(timeline: Timeline, at: float) -> bool:
    waiting = pending(timeline, at + 1) or pending(timeline, at)
    return waiting is not None and bool(waiting.count or waiting.accept_queue)


def _draft(timeline: Timeline, worker: str, first: float, last: float) -> Draft:
    evidence = []
    if poll := _slow_poll(timeline, first, last):
        took = "timed out after" if poll.status is None else "took"
        text = f"{poll.route} {took} {duration(poll.seconds)}"
        evidence.append(Evidence.at(poll.time, "probe", text))
    return Draft(
        subject=f"loop:{worker}",
        kind=Kind.EVENT_LOOP_BLOCKED,
        confidence=Confidence.SUSPECTED,
        severity=Severity.WARNING,
        first_seen=first,
        last_seen=last,
        ongoing=timeline.now - last < RECENT,
        worker=worker,
        summary=f"A synchronous call keeps blocking the event loop of {WHO}.",
        evidence=tuple(evidence),
        fix=(FIX,),
    )
