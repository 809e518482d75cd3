"""From a timeline to a diagnosis. The same engine serves watching, a log and a bundle."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sidecar.engine.incidents import Incidents
from sidecar.engine.lasting import Lasting
from sidecar.engine.restarts import Restarts
from sidecar.model.advice import Case
from sidecar.model.fact import Fact, Policy, SourceState
from sidecar.model.findings import Benign, BlindSpot, Change, Diagnosis, Draft, ServerInfo
from sidecar.model.incident import REPEAT_SECONDS, Incident
from sidecar.model.kinds import Confidence, Status
from sidecar.model.processes import Server
from sidecar.model.profile import Profile, with_embedded
from sidecar.model.settings import Setting
from sidecar.model.stacks import StackRequest
from sidecar.model.timeline import Timeline
from sidecar.rules import annotators, rules
from sidecar.rules.base import Again, Rule
from sidecar.rules.chain import Cause, chain
from sidecar.rules.pod.context import cpu_request_notes
from sidecar.rules.previous_run import restart_notes
from sidecar.rules.risky import risky_settings
from sidecar.rules.vitals import Vitals, checked, vitals

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Step:
    changes: Sequence[Change]
    stack_requests: Sequence[StackRequest]


@dataclass(slots=True)
class _Slot:
    rule: Rule
    due: float = float("-inf")
    said: Sequence[Draft | Benign] = ()
    lasting: Lasting = field(default_factory=Lasting)


class Engine:
    def __init__(self, timeline: Timeline, profiles: Sequence[Profile]) -> None:
        self.timeline = timeline
        self.incidents = Incidents()
        self.restarts = Restarts()
        self._profiles = profiles
        self._vitals: Vitals | None = None  # worked out when asked for, once a step
        self._slots = [_Slot(rule) for rule in rules()]
        self._annotators = annotators()
        self._rewording = {Server, Setting, Policy}.union(*(each.on for each in self._annotators))

    @property
    def next_due(self) -> float:
        return min(slot.due for slot in self._slots)

    def step(self) -> Step:
        """Runs the rules that are due at `timeline.now`."""
        timeline = self.timeline
        changed, timeline.changed, self._vitals = timeline.changed, set(), None
        stale = not changed.isdisjoint(self._rewording)
        requests: list[StackRequest] = []
        for slot in self._slots:
            if timeline.now >= slot.due or not changed.isdisjoint(slot.rule.on):
                before = slot.said
                requests += self._run(slot)
                stale = stale or slot.said != before
        if stale:
            self._conclude()
        self.restarts.count(timeline, changed)
        return Step(self.incidents.advance(timeline.now, timeline.policy.hold), requests)

    def diagnosis(self, since: float = float("-inf")) -> Diagnosis:
        """Active findings, and others that were active at or after `since`."""
        shown = [
            each for each in self.incidents if each.finding.active or each.last_active >= since
        ]
        server, status, figures = self.timeline.latest(Server), self.status(), self.vitals()
        return Diagnosis(
            status=status,
            vitals=figures.known,
            unknown_vitals=figures.unknown,
            checked=checked(self.timeline) if status is Status.HEALTHY else (),
            server=ServerInfo(server.kind, server.version) if server else None,
            findings=tuple(each.finding for each in sorted(shown, key=_worst_first)),
            blind_spots=tuple(
                dict.fromkeys(
                    BlindSpot(state.source, state.reason, state.enable)
                    for state in self.timeline.present(SourceState)
                    if state.reason
                )
            ),
            notes=(*restart_notes(self.timeline, since), *cpu_request_notes(self.timeline)),
        )

    def vitals(self) -> Vitals:
        if self._vitals is None:
            self._vitals = vitals(self.timeline)
        return self._vitals

    def status(self) -> Status:
        alarming = [
            each for each in self.incidents if each.finding.active and each.finding.alarming
        ]
        if any(each.failing and self._believed(each) for each in alarming):
            return Status.FAILING
        if alarming:
            return Status.DEGRADED
        server = self.timeline.latest(Server)
        return Status.HEALTHY if server and server.running else Status.UNKNOWN

    def _believed(self, incident: Incident) -> bool:
        return incident.finding.unforgeable or not self.timeline.policy.live

    def _run(self, slot: _Slot) -> list[StackRequest]:
        timeline, every = self.timeline, slot.rule.every
        try:
            verdicts = slot.rule(timeline)
        except Exception as error:  # one rule's bug must not silence the others
            name = slot.rule.judge.__name__
            if timeline.latest(SourceState, ("rules", name)) is None:
                log.exception("rule %s failed", name)
            reason = f"the rule {name} failed: {error!r}"
            enable = "report this as a bug, with the file from `sidecar bundle`"
            timeline.add(
                SourceState(
                    time=timeline.now, source="rules", topic=name, reason=reason, enable=enable
                )
            )
            verdicts = list(slot.said)
        # Rules with one period run together, which spares wake-ups.
        periodic = (timeline.now // every + 1) * every if every else float("inf")
        waits = (each.time for each in verdicts if isinstance(each, Again))
        slot.due = min([periodic, *(time for time in waits if time > timeline.now)])
        for memory in verdicts:
            if isinstance(memory, Fact):
                timeline.add(memory)
        said = [each for each in verdicts if isinstance(each, Draft | Benign)]
        slot.said = slot.lasting.extend(said)
        return [each for each in verdicts if isinstance(each, StackRequest)]

    def _conclude(self) -> None:
        timeline, policy = self.timeline, self.timeline.policy
        said = [verdict for slot in self._slots for verdict in slot.said]
        traps = [trap for profile in self._own_profiles() for trap in profile.traps]
        said += risky_settings(timeline, traps)
        benign = {each.subject for each in said if isinstance(each, Benign)}
        horizon = timeline.now - REPEAT_SECONDS if policy.live else float("-inf")
        drafts = [
            each
            for each in said
            if isinstance(each, Draft) and (each.ongoing or each.last_seen >= horizon)
        ]
        causes = chain(drafts)
        self.restarts.explain(causes, benign)
        # A muted cause takes its effects with it.
        wanted = [self._word(cause) for cause in causes if cause.draft.kind not in policy.ignore]
        self.incidents.update(wanted, benign, timeline.now)

    def _own_profiles(self) -> Sequence[Profile]:
        server = self.timeline.latest(Server)
        return with_embedded(server.kind, self._profiles) if server else ()

    def _word(self, cause: Cause) -> Cause:
        draft = cause.draft
        for annotator in self._annotators:
            if draft.kind in annotator.kinds:
                draft = annotator.annotate(draft, self.timeline)
        case, own = Case(draft, self.timeline), []
        # An embedded server's settings are not the user's to change if the outer has its own.
        for profile in self._own_profiles():
            if own := [text for fix in profile.fixes for text in fix.word(case)]:
                break
        fixes = tuple(dict.fromkeys([*draft.first_fix, *own, *draft.fix]))
        return replace(cause, draft=replace(draft, fix=fixes))


def _worst_first(incident: Incident) -> tuple[bool, bool, int, bool, float]:
    finding = incident.finding
    return (
        not finding.active,
        not incident.failing,
        -finding.severity.rank,
        finding.confidence is not Confidence.CERTAIN,
        finding.first_seen.timestamp() if finding.first_seen else 0.0,
    )


def judge(timeline: Timeline, profiles: Sequence[Profile]) -> Diagnosis:
    """The verdict on a finished timeline, in which every finding counts as active."""
    engine = Engine(timeline, profiles)
    engine.step()
    return engine.diagnosis()
