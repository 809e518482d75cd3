"""Deaths that a log shows only through their callers: a broken call, or no worker to call."""

from collections.abc import Iterator, Sequence

from sidecar.model.findings import REQUESTS, TIMES, WHO, Draft
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.signs import Says, Sign
from sidecar.rules.deaths.crash import CHECK_OOM, FIX_IF_OOM
from sidecar.rules.deaths.lost import RESTART
from sidecar.rules.deaths.scene import LOG_DELAY, Scene, quoted

ONE_DEATH = 10.0  # calls that break within this of each other broke on the same death
OUTAGE = 60.0  # calls go on failing for as long as the replacement takes to load


def broken_calls(scene: Scene, oom_kills: Sequence[Draft]) -> Iterator[Draft]:
    told = [death.time for death in scene.deaths if not death.helper]
    told += [kill.first_seen for kill in oom_kills if kill.severity is not Severity.INFO]
    previous = float("-inf")
    for sign in scene.signs(Says.WORKER_UNREACHABLE):
        explained = any(-LOG_DELAY <= sign.began - time <= OUTAGE for time in told)
        # Where we watch the processes and none has died, the connection alone broke.
        if not explained and not scene.watched and sign.began - previous > ONE_DEATH:
            yield _inferred_death(sign, sign.time + ONE_DEATH, scene)
        previous = sign.time
        yield _dropped(sign)
    for sign in scene.signs(Says.NO_WORKER):
        if not scene.watched:
            yield _no_worker(sign, max((t for t in told if t <= sign.time), default=sign.began))


def _inferred_death(sign: Sign, end: float, scene: Scene) -> Draft:
    for later in scene.signs(Says.WORKER_UNREACHABLE, sign.time):
        if later.began <= end:
            end = max(end, later.time + ONE_DEATH)
    return Draft(
        subject=f"inferred-death:{sign.began:.6f}",
        kind=Kind.WORKER_CRASH,
        confidence=Confidence.SUSPECTED,
        severity=Severity.WARNING,
        first_seen=sign.began,
        last_seen=end - ONE_DEATH,
        worker=sign.worker,
        summary=f"{WHO} seems to have died{TIMES} in the middle of a call; an out-of-memory kill "
        "is the usual cause, but a log cannot prove it.",
        as_effect=f"{WHO} went away{TIMES}",
        evidence=(quoted(sign),),
        fix=(FIX_IF_OOM,),
        next_check=CHECK_OOM,
        values={"could_be_oom": "yes"},
    )


def _dropped(sign: Sign) -> Draft:
    error = sign.values.get("error", "").partition(":")[0].rpartition(".")[2]
    failed = f"{REQUESTS} failed with {error}" if error else f"{REQUESTS} lost its connection"
    return Draft(
        subject=f"unreachable:{sign.began:.6f}",
        kind=Kind.CONNECTION_DROPPED,
        confidence=Confidence.SUSPECTED,
        severity=Severity.WARNING,
        first_seen=sign.began,
        last_seen=sign.time,
        count=sign.count,
        summary=f"The connection to a worker broke under {REQUESTS}, though no process died.",
        as_effect=failed if error else f"the connection to it broke under {REQUESTS}",
        evidence=(quoted(sign),),
        fix=(
            "Keep the caller's idle connections for less time than the worker's keep-alive, and "
            "retry a call that fails before any reply.",
        ),
        next_check="If that worker runs in another container, look there for a restart.",
    )


def _no_worker(sign: Sign, since: float) -> Draft:
    return Draft(
        subject=f"no-worker:{sign.began:.6f}",
        kind=Kind.WORKER_LOST,
        confidence=Confidence.SUSPECTED,
        severity=Severity.CRITICAL,
        first_seen=since,
        last_seen=sign.time,
        worker=sign.worker,
        summary="The server had no worker left to serve; a log does not show why they died.",
        as_effect="no worker was left to serve",
        evidence=(quoted(sign),),
        fix=(FIX_IF_OOM, RESTART),
        next_check=CHECK_OOM,
    )
