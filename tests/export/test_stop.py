from dataclasses import replace

import pytest

from sidecar.export.stop import calls_for_stop
from sidecar.model.findings import Effect, Evidence, Finding, date_of
from sidecar.model.kinds import Confidence, Severity

STARTED = 2e9
KILL = Finding(
    id="1", kind="oom-kill", confidence=Confidence.CERTAIN, severity=Severity.CRITICAL, active=True,
    count=1, first_seen=None, last_seen=date_of(STARTED + 5), worker=None, summary="",
    evidence=(Evidence(None, "cgroup", ""),), effects=(Effect("worker-lost", 1, ""),),
)  # fmt: skip


@pytest.mark.parametrize("kind", ["oom-kill", "worker-lost"])
def test_a_finding_or_its_effect_stops_the_server(kind):
    assert calls_for_stop(KILL, (kind,), STARTED)


@pytest.mark.parametrize(
    "but",
    [
        {"kind": "worker-crash"},
        {"evidence": (Evidence(None, "log", ""), Evidence(None, "span", ""))},
        {"last_seen": date_of(STARTED - 5)},
        {"active": False},
        {"severity": Severity.INFO},
    ],
    ids=["another kind", "text alone", "the last instance", "over", "info"],
)
def test_what_does_not(but):
    assert not calls_for_stop(replace(KILL, **but), ("oom-kill",), STARTED)
