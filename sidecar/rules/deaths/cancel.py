"""`cancel-kills-worker`, live: what the server says of the bug, joined to the exit that we saw."""

from collections.abc import Iterator

from sidecar.model.findings import TIMES, WHO, Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.processes import Server, WorkerStarted, pool_of
from sidecar.model.signs import Sign
from sidecar.rules.deaths.scene import Death, Scene, quoted
from sidecar.rules.signs.wording import WORDINGS

# The worker leaves as soon as the frontend drops its socket, but for Python's own shutdown.
SAID_WITHIN = 5.0
# Where the server survives the bug, it has started another worker after 1 s.
LOST_AFTER = 4.0

_SUMMARY = f"A caller abandoned a gRPC call, and the reply to the closed call ended {WHO}{TIMES}."


def signs_of(death: Death, scene: Scene) -> list[Sign]:
    """The worker is not killed but left without a frontend, so it exits by itself."""
    if death.exit is None or death.is_main or death.signal is not None:
        return []
    pool = pool_of(death.exit.worker)
    return [
        sign
        for sign in scene.signs(Kind.CANCEL_KILLS_WORKER, start=death.time - SAID_WITHIN)
        if pool_of(sign.worker or pool) == pool
        and (
            sign.pid == death.pid
            if sign.source == "probe"
            else sign.began <= death.time + SAID_WITHIN
        )
    ]


def ended(death: Death, signs: list[Sign]) -> Draft:
    said = {sign.source: quoted(sign) for sign in sorted(signs, key=lambda sign: sign.certain)}
    return Draft(
        subject=death.subject,
        kind=Kind.CANCEL_KILLS_WORKER,
        confidence=Confidence.CERTAIN,
        severity=Severity.CRITICAL,
        first_seen=death.time,
        last_seen=death.time,
        worker=death.worker,
        summary=_SUMMARY,
        evidence=(*death.evidence(), *said.values()),
        fix=(WORDINGS[Kind.CANCEL_KILLS_WORKER].fix,),
    )


def lost_before_we_came(scene: Scene) -> Iterator[Draft]:
    """The server still lists a worker whose end we did not see."""
    timeline, server = scene.timeline, scene.timeline.latest(Server)
    if server is None or server.started is None or not server.running:
        return
    seen = {death.pid for death in scene.deaths if death.exit}
    for sign in scene.signs(Kind.CANCEL_KILLS_WORKER, start=server.started):
        if sign.source != "probe" or sign.pid in seen:
            continue
        starts = timeline.all(WorkerStarted, since=sign.time)
        if any(pool_of(each.worker) == sign.worker and each.started > sign.time for each in starts):
            continue
        yield Draft(
            subject=f"lost:listed:{sign.pid}",
            kind=Kind.WORKER_LOST,
            confidence=Confidence.CERTAIN,
            severity=Severity.CRITICAL,
            first_seen=sign.time,
            last_seen=sign.time,
            worker=sign.worker,
            summary=f"{WHO} has gone and was not replaced.",
            evidence=(Evidence.at(sign.time, "process", f"no process has pid {sign.pid}"),),
            fix=("Restart the server to get the capacity back.",),
            ongoing=True,
            failing=True,
        )
