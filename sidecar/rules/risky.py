"""`risky-setting`: a present value that the server's profile knows for a trap."""

from collections.abc import Iterator, Sequence

from sidecar.model.advice import Trap, within
from sidecar.model.findings import Draft, Evidence
from sidecar.model.kinds import Confidence, Kind, Severity
from sidecar.model.processes import Server
from sidecar.model.settings import Setting
from sidecar.model.timeline import Timeline


def risky_settings(timeline: Timeline, traps: Sequence[Trap]) -> Iterator[Draft]:
    """The engine calls this, as it alone knows the profile, whenever a setting changes."""
    server = timeline.latest(Server)
    if server is None or not traps:
        return
    for setting in timeline.present(Setting):
        for trap in traps:
            applies = trap.setting == setting.name and within(
                server.version, trap.since, trap.before
            )
            if applies and (risk := trap.risk(setting)):
                topic = f"{setting.name}:{setting.scope or ''}"
                yield Draft(
                    subject=f"setting:{topic}",
                    topic=topic,
                    kind=Kind.RISKY_SETTING,
                    confidence=Confidence.CERTAIN,
                    severity=Severity.INFO,
                    first_seen=setting.time,
                    last_seen=setting.time,
                    summary=risk,
                    evidence=(
                        Evidence.at(setting.time, "settings", f"{setting.name}: {setting.told}"),
                    ),
                    fix=(trap.fix(setting) if callable(trap.fix) else trap.fix,),
                    ongoing=server.running,
                )
