"""`probe-kill`: the server was ended from outside, after it had stopped answering health checks."""

from collections.abc import Iterator

from sidecar.model.activity import LoopStall
from sidecar.model.containers import ContainerRun, Eviction, PodEnding, ProbeEvent
from sidecar.model.findings import TIMES, Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.probes import Health
from sidecar.model.processes import MAIN, Exit, WorkerStarted, role_of
from sidecar.model.resources import OomKill
from sidecar.model.signs import Says, Sign
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import Outcome, Request, is_housekeeping
from sidecar.model.words import SIGNAL_NUMBERS, counted, duration, signal_name
from sidecar.rules.base import rule
from sidecar.rules.deaths.planned import was_ordered
from sidecar.rules.deaths.scene import Death, Scene
from sidecar.rules.placed import HEALTH_CHECK
from sidecar.rules.progress import effort
from sidecar.rules.progress.waiting import unanswered_polls

FROM_OUTSIDE = frozenset(SIGNAL_NUMBERS[name] for name in ("SIGINT", "SIGKILL", "SIGTERM"))
OBEYED = frozenset({0, *(128 + number for number in FROM_OUTSIDE)})  # exit codes after those
MISSES = 2  # one slow answer kills nothing
SILENT_SECONDS = 5.0  # of a blocked loop, in which no health route could have answered
LATELY = 10.0  # a server often gets one answer out as it is being stopped
LONGEST_STOP = 120.0  # from the order to stop until the exit
OOM_SECONDS = 5.0


@rule(on=[Exit, OomKill, ContainerRun, Eviction, PodEnding, ProbeEvent])
def probe_kill(timeline: Timeline) -> Iterator[Draft]:
    scene = Scene(timeline)
    for death in scene.deaths:
        end = death.exit
        if not (end and death.is_main and _from_outside(timeline, death)):
            continue
        if was_ordered(death, scene):
            continue  # the kubelet has said why it stopped the server
        # What a server fails to answer while it drains is no reason for its stop.
        stop = _stop_began(timeline, end)
        silence = (
            _our_polls(timeline, stop) or _their_probes(timeline, stop) or _loop(timeline, stop)
        )
        if silence is None or silence[0] < end.started:
            continue
        since, seen = silence
        how = f" by {signal_name(end.signal)}" if end.signal else ""
        yield Draft(
            subject=f"probe-kill:{end.subject}",
            kind=Kind.PROBE_KILL,
            confidence=Confidence.SUSPECTED,
            severity=Severity.CRITICAL,
            first_seen=stop,
            last_seen=end.time,
            summary=f"The server was terminated{TIMES} after it had answered no health check for "
            f"{duration(stop - since)}: a liveness probe probably killed it.",
            evidence=(Evidence.at(end.time, "process", f"pid {end.pid} was ended{how}"), seen),
            fix=(
                "Keep health checks answering under load: move blocking work off the event loop.",
                f"Let the probe outlast the slowest request: raise {HEALTH_CHECK.word(timeline)}.",
            ),
            next_check="`kubectl describe pod POD` says `failed liveness probe` if that was the "
            "cause; `docker inspect CONTAINER` has the last health checks.",
        )


def _stop_began(timeline: Timeline, end: Exit) -> float:
    """By the log, or by the first worker to leave for good: a supervisor keeps the port open."""
    earliest = max(end.started, end.time - LONGEST_STOP)
    told = [sign.began for sign in timeline.between(Sign, earliest, end.time, Says.STOPPING)]
    replaced = {start.replaces for start in timeline.all(WorkerStarted, since=earliest)}
    exits = timeline.between(Exit, earliest, end.time, False)
    return min([end.time, *told, *(each.time for each in exits if each.subject not in replaced)])


def _from_outside(timeline: Timeline, end: Death) -> bool:
    if end.run and end.run.oom:
        return False
    if timeline.between(OomKill, end.time - OOM_SECONDS, end.time + OOM_SECONDS):
        return False
    return not end.status_known or end.signal in FROM_OUTSIDE or end.code in OBEYED


def _our_polls(timeline: Timeline, stop: float) -> tuple[float, Evidence] | None:
    polls = max((unanswered_polls(timeline, at) for at in (stop, stop - LATELY / 2)), key=len)
    if len(polls) < MISSES:
        return None
    text = f"{counted(len(polls), 'poll')} of {polls[0].route} in a row timed out"
    return polls[0].time - polls[0].seconds, Evidence.at(polls[-1].time, "probe", text)


def _their_probes(timeline: Timeline, stop: float) -> tuple[float, Evidence] | None:
    """The tap sees the real prober give up, also on a route that we do not know."""
    missed = [
        request
        for outcome in (Outcome.CLIENT_LEFT, Outcome.DEADLINE_PASSED)
        for request in timeline.between(Request, stop - LONGEST_STOP / 2, stop, outcome)
        if is_housekeeping(request.route) and "metrics" not in str(request.route)
    ]
    if len(missed) < MISSES or missed[-1].time < stop - LONGEST_STOP / 3:
        return None
    last = missed[-1]
    text = f"{counted(len(missed), 'check')} of {last.route} gave up after {duration(last.seconds)}"
    return missed[0].started, Evidence.at(last.time, last.source, text)


def _loop(timeline: Timeline, stop: float) -> tuple[float, Evidence] | None:
    """With no health route known and no tap: the server's only loop was held up without a break."""
    workers = effort.alive(timeline, stop - 1)
    serving = [each for each in workers if role_of(each.worker) != MAIN] or workers
    if len(serving) != 1:
        return None
    since = stop
    for stall in reversed(timeline.between(LoopStall, 0.0, stop, serving[0].worker)):
        if since - stall.time > 2.5 or not stall.asleep:  # one sample missed is no break
            break
        since = stall.time
    answered = any(poll.status and poll.time <= stop for poll in timeline.all(Health, since + 1))
    if answered or stop - since < SILENT_SECONDS:
        return None
    text = f"its event loop had been blocked for {duration(stop - since)}"
    return since, Evidence.at(stop, "loops", text)
