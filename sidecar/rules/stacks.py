"""Takes stacks before a kill, and puts the code that they show into other rules' findings."""

from collections.abc import Iterator
from dataclasses import replace
from math import log2

from sidecar.model.findings import Draft, Evidence
from sidecar.model.kinds import Kind
from sidecar.model.processes import pool_of
from sidecar.model.resources import Memory
from sidecar.model.stacks import StackDump, StackRequest
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import pending
from sidecar.model.words import cores, counted, duration, who
from sidecar.rules.base import annotates, rule
from sidecar.rules.progress import effort
from sidecar.rules.progress.stuck import Suspect, likeliest, stack_evidence

JUMP_SECONDS = 2.5
JUMP = 0.1  # of the limit, and
JUMPS_LEFT = 4  # this many more like it would reach the limit
NEAR = 0.8  # of the limit; each halving of the room that is left is a new occasion
RISING = 0.002  # of the limit
BEFORE_THE_END = 60.0  # an older stack says little about a kill
HOT_SHARE = 0.25


@rule(on=[Memory])
def stacks_before_a_kill(timeline: Timeline) -> Iterator[StackRequest]:
    now = timeline.now
    memory, earlier = timeline.latest(Memory), timeline.at(Memory, now - JUMP_SECONDS)
    if memory is None or earlier is None or not memory.limit:
        return
    gained, fill = memory.anonymous - earlier.anonymous, memory.anonymous / memory.limit
    room = memory.limit - memory.anonymous
    jumped = gained >= JUMP * memory.limit and room <= JUMPS_LEFT * gained
    # A server that sits just under its limit is left alone.
    before = timeline.at(Memory, now - BEFORE_THE_END) or earlier
    rising = max(gained, memory.anonymous - before.anonymous) > RISING * memory.limit
    if not jumped and not (fill >= NEAR and rising):
        return
    workers = effort.alive(timeline, now)
    if workers:
        grower = max(workers, key=lambda w: effort.change(timeline, w, now - JUMP_SECONDS, now)[1])
        occasion = f"{log2(max(1 - fill, RISING)):.0f}" if fill >= NEAR else "jump"
        yield StackRequest(workers=(grower.worker,), reason=Kind.OOM_KILL, occasion=occasion)


def _dumps_of(draft: Draft, timeline: Timeline, start: float, end: float) -> list[StackDump]:
    """Those of the finding's own workers if there are any, oldest first."""
    dumps = [dump for dump in timeline.all(StackDump, start) if dump.time <= end]
    pool = draft.worker and pool_of(draft.worker)
    return [dump for dump in dumps if pool_of(dump.worker) == pool] or dumps


def _adding(draft: Draft, dump: StackDump, evidence: Evidence, clause: str = "") -> Draft:
    return replace(
        draft,
        summary=f"{draft.summary.removesuffix('.')}; {clause}." if clause else draft.summary,
        evidence=(*draft.evidence, evidence),
        dumps=tuple(dict.fromkeys((*draft.dumps, dump.id))),
    )


@annotates(Kind.OOM_KILL, Kind.WORKER_TIMEOUT, Kind.PROBE_KILL, on=[StackDump])
def last_stack(draft: Draft, timeline: Timeline) -> Draft:
    end = draft.last_seen
    dumps = _dumps_of(draft, timeline, end - BEFORE_THE_END, end)
    for dump in reversed(dumps):
        if suspect := likeliest([dump], computing=True) or _own_work(dump):
            seen = stack_evidence(dump, suspect.thread)
            text = f"the last stack, {duration(end - dump.time)} before the end: {seen.text}"
            subject = "it" if dump.worker == draft.worker else who(dump.worker)
            clause = f"{subject} was last seen in {suspect.thread.place}"
            return _adding(draft, dump, replace(seen, text=text), clause)
    return replace(draft, dumps=(*draft.dumps, dumps[-1].id)) if dumps else draft


def _own_work(dump: StackDump) -> Suspect | None:
    own = (thread for thread in dump.working if thread.place and thread.place.own)
    return next((Suspect(dump, thread, dump.time) for thread in own), None)


@annotates(Kind.OOM_KILL)
def requests_in_flight(draft: Draft, timeline: Timeline) -> Draft:
    # The kill closes their connections a moment before we hear of it.
    looks = (pending(timeline, draft.last_seen - before) for before in (0.0, 0.5, 1.0))
    open_ = max(filter(None, looks), key=lambda each: each.count, default=None)
    if open_ is None or not open_.count:
        return draft
    text = f"{counted(open_.count, 'request')} in flight at the kill"
    if routes := sorted({each.route for each in open_.oldest if each.route}):
        text += f", to {', '.join(routes)}"
    if open_.oldest:
        oldest = min(each.started for each in open_.oldest)
        text += f"; the oldest had run for {duration(draft.last_seen - oldest)}"
    return replace(draft, evidence=(*draft.evidence, Evidence.at(open_.time, open_.source, text)))


@annotates(
    Kind.CPU_ABOVE_QUOTA,
    Kind.CPU_THROTTLING,
    Kind.CPU_OVERSUBSCRIBED,
    Kind.IDLE_SPIN,
    Kind.SLOWDOWN,
    on=[StackDump],
)
def hot_function(draft: Draft, timeline: Timeline) -> Draft:
    dumps = _dumps_of(draft, timeline, draft.first_seen, draft.last_seen + BEFORE_THE_END / 4)
    latest = {dump.worker: dump for dump in dumps if dump.profile and dump.hot}
    spots = [(dump, spot) for dump in latest.values() for spot in dump.hot]
    if not spots:
        return draft
    dump, spot = max(spots, key=lambda pair: (pair[1].cpu or 0.0, pair[1].share))
    used = f", using {cores(spot.cpu)}" if spot.cpu else ""
    text = f"a profile of {who(dump.worker)} has {spot.share:.0%} of its samples in {spot.frame}"
    clause = f"the hot function is {spot.frame}" if spot.cpu or spot.share >= HOT_SHARE else ""
    return _adding(draft, dump, Evidence.at(dump.time, "stacks", text + used), clause)


@annotates(Kind.CLIENT_TIMEOUT, Kind.REQUEST_TIMEOUT, Kind.MEMORY_GROWTH, on=[StackDump])
def code_at_work(draft: Draft, timeline: Timeline) -> Draft:
    dumps = _dumps_of(draft, timeline, draft.first_seen, draft.last_seen + BEFORE_THE_END / 4)
    for dump in reversed(dumps):
        suspect = likeliest([dump])
        if suspect and suspect.thread.handler:
            clause = f"requests were in {suspect.thread.place}"
            return _adding(draft, dump, stack_evidence(dump, suspect.thread), clause)
    return draft
