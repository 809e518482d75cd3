"""Whether a container or a kill is the log's. One of another container or time proves nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import time as wall_clock
from typing import Self

from sidecar.cli.explain.evidence import Evidence
from sidecar.cli.explain.kernel import Kill
from sidecar.model.containers import ContainerRun, LastLine
from sidecar.model.fact import Fact
from sidecar.model.findings import date_of
from sidecar.model.messages import COMMON
from sidecar.model.processes import Server
from sidecar.model.signs import Says, Sign
from sidecar.model.timeline import Timeline
from sidecar.redact import quote
from sidecar.rules.deaths.planned import SIGKILL, was_planned
from sidecar.rules.deaths.scene import FOLLOWS_WITHIN, LOG_DELAY, Scene
from sidecar.servers import profiles
from sidecar.sources.pod.account import Account

RESTART_SECONDS = 330.0  # Kubernetes waits up to 5 min between one run and the next
_ANYWHERE = (COMMON, "gunicorn", "uvicorn", "kserve")  # these run inside or around others
# The kernel gives 15 characters of a program's name, or of its main thread's.
_COULD_SERVE = re.compile(
    r"python|pt_main|corn|java|serve|worker|engine|ray|llama|torch|text-gen|tensorflow|granian"
    r"|bento|vllm|sglang|triton",
    re.IGNORECASE,
)
_CONTAINER_ID = re.compile(r"[0-9a-f]{64}")
_ON_THE_HOST = re.compile(r"/?$|/user\.slice|/system\.slice/(?!docker|libpod|crio|containerd)")


@dataclass(frozen=True, slots=True)
class Suspicion:
    """What a timeline shows that an OOM kill would explain, and the time that it covers."""

    deaths: Sequence[tuple[float, int | None]]  # time and pid
    times: Sequence[float]

    @classmethod
    def of(cls, timeline: Timeline, log_times: Sequence[float]) -> Self:
        scene = Scene(timeline)
        deaths = [
            (death.time, death.pid)
            for death in scene.deaths
            if death.code is None and death.signal in (None, SIGKILL)
            if not was_planned(death, scene)
        ]
        for says in (Says.WORKER_UNREACHABLE, Says.NO_WORKER):
            deaths += [(sign.began, None) for sign in scene.signs(says)]
        times = [*log_times, *(run.time for run in scene.runs), *(time for time, _ in deaths)]
        return cls(sorted(deaths, key=lambda death: death[0]), [t for t in times if date_of(t)])

    def covers(self, start: float, end: float) -> bool:
        times = self.times
        return start - RESTART_SECONDS <= max(times) and min(times) <= end + RESTART_SECONDS


def server_named_by(account: Account) -> list[str]:
    words = re.sub(r"[-_]", "", account.hints.lower())
    return sorted((p.name for p in profiles() if p.name in words), key=_ANYWHERE.__contains__)


def container_of_the_log(evidence: Evidence, timeline: Timeline) -> Account | None:
    server, names = timeline.latest(Server), evidence.log_names
    kind = server.kind if server else COMMON
    prefixed = re.findall(r"^\[pod/([^/\s]+)/([^\]\s]+)\]", names, re.MULTILINE)
    fitting = []
    for account in evidence.accounts:
        about, own = account.container, server_named_by(account)
        other_server = kind not in (*own, *_ANYWHERE) and own and own[0] not in _ANYWHERE
        other_pod = prefixed and about.pod and (about.pod, about.name) not in prefixed
        if not (other_server or other_pod or (account.bystander and not own)):
            fitting.append(account)
    for name in ("pod", "name"):
        named = [each for each in fitting if _mentions(names, getattr(each.container, name))]
        fitting = named or fitting
    if len(fitting) > 1:
        moments = Suspicion.of(timeline, ()).times or evidence.log_times[-1:]
        gaps = [
            (abs(run.time - moment), index)
            for index, account in enumerate(fitting)
            for run in account.runs
            for moment in moments
        ]
        return fitting[min(gaps)[1]] if gaps and min(gaps)[0] <= FOLLOWS_WITHIN else None
    return fitting[0] if fitting else None


def facts_beside_the_log(
    account: Account, evidence: Evidence, timeline: Timeline
) -> tuple[list[Fact], list[str]]:
    facts = list(account.facts)
    notes: list[str] = []
    suspicion = Suspicion.of(timeline, evidence.log_times)
    last = max(account.runs, key=lambda run: run.time, default=None)
    end = max(suspicion.times, default=timeline.now)
    if last and not (suspicion.times and date_of(last.time)):
        if not _ends_in_trouble(suspicion, timeline):
            return facts, notes
        shift = (end if last.ended else 0) - last.time
        facts = [_moved(fact, shift) for fact in facts]
        notes.append(
            "The log or the status has no dates, so the log is taken to be that of the container's "
            "last run. `kubectl logs --previous --timestamps` or `docker logs -t` would prove it."
        )
    elif suspicion.deaths:
        for run in account.runs:
            if run.oom and run.ended and not suspicion.covers(run.started or run.time, run.time):
                facts.remove(run)
                notes.append(f"Outside the time of the log, so no proof for it: {run.text}.")
    if evidence.last_line:
        _, line, name = evidence.last_line
        facts.append(LastLine(time=end, text=quote(line), where=name))
    return facts, notes


def kill_as_sign(kill: Kill, suspicion: Suspicion, account: Account | None) -> Sign | None:
    """None for a kill that is another program's, or of another time."""
    time = kill.time(max(suspicion.times, default=wall_clock()) + RESTART_SECONDS)
    dated = time is not None and bool(suspicion.times)
    near = [
        (at, pid) for at, pid in suspicion.deaths if not dated or abs(at - (time or 0)) <= LOG_DELAY
    ]
    ours = account is not None and account.holds(kill.cgroup)
    if same := [(at, pid) for at, pid in near if pid in kill.pids]:
        return kill.sign(*same[-1])
    elsewhere = (
        account and account.ids_complete and any(account.ids) and _CONTAINER_ID.search(kill.cgroup)
    )
    if not ours and (elsewhere or not _COULD_SERVE.search(kill.process)):
        return None
    if kill.cgroup and _ON_THE_HOST.match(kill.cgroup):  # where a log's pids are the kernel's
        near = [] if account else [(at, pid) for at, pid in near if pid is None]
    if near and (dated or (ours and len(near) == 1)):
        return kill.sign(min((at for at, _ in near), key=lambda at: abs(at - (time or 0))))
    if not ours and suspicion.deaths:
        return None
    if time is not None and dated:
        return kill.sign(time) if ours or suspicion.covers(time, time) else None
    return kill.sign(time or 0.0, certain=ours)


def _mentions(text: str, name: str) -> bool:
    return bool(name and re.search(rf"(?<![a-z0-9-]){re.escape(name)}(?![a-z0-9])", text))


def _ends_in_trouble(suspicion: Suspicion, timeline: Timeline) -> bool:
    """The log of a run that was ended does not go on to a recovery."""
    recoveries = (Says.READY, Says.WORKER_STARTED, Says.STARTING)
    troubles = [
        sign.time
        for sign in timeline.all(Sign)
        if not isinstance(sign.says, Says) or sign.says in (Says.STOPPING, Says.WORKER_DIED)
    ]
    last = max([*troubles, *(time for time, _ in suspicion.deaths)], default=None)
    since = (timeline.latest(Sign, says) for says in recoveries)
    return last is not None and not any(sign and sign.time > last for sign in since)


def _moved(fact: Fact, shift: float) -> Fact:
    if isinstance(fact, ContainerRun) and fact.started:
        fact = replace(fact, started=fact.started + shift)
    return replace(fact, time=fact.time + shift)
