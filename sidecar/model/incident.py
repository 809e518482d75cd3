"""An incident: a finding with its bookkeeping, and the forms in which it is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sidecar.model.findings import Finding
from sidecar.model.timeline import Timeline

# The samples behind an incident's wording leave the timeline, so after this the wording stays.
REWORD_SECONDS = 60.0
# Live, trouble that returns after this long is a new incident and not a repeat.
REPEAT_SECONDS = 3600.0


@dataclass(slots=True)
class Incident:
    finding: Finding
    appeared: float
    last_active: float
    counts: Mapping[str, int] = field(default_factory=dict)
    subjects: frozenset[str] = frozenset()
    topic: str = ""
    carried: int = 0  # repeats that have left the timeline
    ongoing: bool = False
    failing: bool = False
    announced: bool = False
    inherited: bool = False  # from an earlier run of the sidecar, and not seen again since


@dataclass(frozen=True, slots=True)
class Scene:
    """The timeline from which the rules drew an incident, and the incident as it then stood."""

    incident: Incident
    timeline: Timeline


@dataclass(frozen=True, slots=True)
class Recording:
    """What a bundle holds for the rules. A scene is None once the size limit has taken it."""

    timeline: Timeline
    incidents: Sequence[tuple[Incident, Scene | None]]
    notes: tuple[str, ...] = ()
