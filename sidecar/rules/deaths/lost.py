"""`worker-lost`: capacity that is gone and is not coming back."""

from collections.abc import Iterator

from sidecar.model.findings import WHO, Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.processes import Respawn, WorkerStarted, pool_of
from sidecar.model.signs import Says
from sidecar.model.words import counted, duration
from sidecar.rules.base import Again
from sidecar.rules.deaths import planned
from sidecar.rules.deaths.crash import server_is_down
from sidecar.rules.deaths.scene import Death, Scene

# A server that never replaces a worker may be about to stop altogether, which says more.
NEVER_WAIT = 2.0
RESTART = (
    "Restart the server to get the capacity back. To have that done for you, point its health "
    "check at the sidecar's /healthz/server."
)


def after(
    death: Death, scene: Scene, *, fault: bool, within: float | None = None
) -> Iterator[Draft | Again]:
    fact, timeline = death.exit, scene.timeline
    if fact is None or death.is_main or fact.respawn is Respawn.ON_DEMAND:
        return
    if scene.replacement(death) is not None or scene.server_end(death):
        return
    alive = planned.alive_in_pool(fact.worker, timeline)
    wanted = planned.wanted_workers(fact.worker, timeline)
    short = wanted is not None and wanted.number is not None and alive < wanted.number
    if not fault:
        # A clean exit is a scale-down or a stop, unless the server still wants that worker.
        unwanted = fact.respawn is Respawn.ALWAYS or not (short or fact.respawn is Respawn.NEVER)
        if unwanted or planned.announced(death, scene) or _stopping(death, scene):
            return
    elif _succeeded(death, scene) or (wanted and wanted.time > death.time and not short):
        return
    never = fault and fact.respawn is Respawn.NEVER
    wait = NEVER_WAIT if never else within or fact.respawn_within
    if timeline.now < death.time + wait:
        yield Again(death.time + wait)
        return
    left = f"{counted(alive, 'worker')} of its kind {'is' if alive == 1 else 'are'} left"
    why = "this server does not replace it" if never else f"nothing replaced it in {duration(wait)}"
    # A draining server also has workers gone and not replaced, so a clean exit proves less.
    sure = (fault and death.status_known) or (scene.counter_read(death) is not None and never)
    yield Draft(
        subject=f"lost:{death.subject}",
        kind=Kind.WORKER_LOST,
        confidence=Confidence.CERTAIN if sure or short else Confidence.SUSPECTED,
        severity=Severity.CRITICAL,
        first_seen=death.time,
        last_seen=death.time,
        worker=death.worker,
        summary=f"{WHO} {death.manner} and was not replaced: {left}.",
        as_effect=f"{WHO} was not replaced: {left}",
        evidence=(Evidence.at(death.time + wait, "process", why), *death.evidence()),
        fix=(RESTART,),
        next_check=None if sure or short else "Check whether it was scaled down or is stopping.",
        ongoing=True,
        failing=True,
        values={"alive": str(alive)},
    )


def server_left(main: Death, cause: Death, scene: Scene) -> Draft:
    """The main process's end as an effect of a worker's death, whatever status it gave."""
    down = server_is_down(main, scene)
    return Draft(
        subject=main.subject,
        kind=Kind.WORKER_LOST,
        confidence=Confidence.CERTAIN,
        severity=Severity.WARNING,
        first_seen=cause.time,
        last_seen=main.time,
        worker=cause.worker,
        summary=f"The whole server {main.manner} after {WHO} died.",
        as_effect=f"the whole server then {main.manner}",
        evidence=main.evidence(),
        fix=("Give the server a restart policy that also covers status 0: restart: always.",),
        ongoing=down,
        failing=down,
    )


def _stopping(death: Death, scene: Scene) -> bool:
    return bool(scene.signs(Says.STOPPING, death.time - planned.DRAIN_SECONDS))


def _succeeded(death: Death, scene: Scene) -> bool:
    """Whether the pool has since gained a worker under another index."""
    pool = pool_of(death.worker or "")
    later = scene.timeline.all(WorkerStarted, since=death.time)
    return any(start.replaces is None and pool_of(start.worker) == pool for start in later)
