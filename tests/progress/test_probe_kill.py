import pytest

from sidecar.model.activity import LoopStall
from sidecar.model.processes import Exit
from sidecar.model.resources import OomKill
from sidecar.model.signs import Says, Sign
from sidecar.model.traffic import Outcome, Request
from tests.progress.scene import MAIN, Run, T, dump, exited, polls, samples, thread

DEAF = polls(range(0, 20, 5), 200) + polls(range(20, 40, 5), None)


def kinds(*facts):
    return [each.kind for each in Run(50, samples(39, MAIN), *facts).alarms]


@pytest.mark.parametrize("status", [{"signal": 15}, {"signal": 9}, {"code": 0}, {}])
def test_a_server_ended_after_its_health_went_silent(status):
    finding = Run(50, samples(39, MAIN), DEAF, exited(40, **status)).only("probe-kill")
    assert finding.confidence == "suspected"
    assert "for 22 s" in finding.summary


def test_the_real_probers_abandoned_checks_serve_where_we_know_no_route():
    def check(at, route):
        left = Outcome.CLIENT_LEFT
        return Request(
            time=T + at,
            source="wire",
            protocol="http",
            outcome=left,
            started=T + at - 1,
            route=route,
        )

    end = exited(40, signal=15)
    assert "probe-kill" in kinds([check(at, "/healthz") for at in (19, 29, 39)], end)
    assert "probe-kill" not in kinds([check(at, "/predict") for at in (19, 29, 39)], end)


def test_the_blocked_loop_is_its_precursor():
    stalls = [LoopStall(time=T + t, worker=MAIN, asleep=True) for t in range(20, 40)]
    dumps = [dump(at, thread(loop=True), worker=MAIN) for at in (21, 24)]
    finding = Run(50, samples(39, MAIN), stalls, dumps, exited(40, signal=9)).only("probe-kill")
    assert [each.kind for each in finding.precursors] == ["event-loop-blocked"]
    assert "predict" in finding.summary


@pytest.mark.parametrize(
    "facts",
    [
        polls(range(0, 40, 5), 200),
        polls(range(0, 20, 5), 200) + polls(range(20, 40, 5), None, refused=True),
        polls(range(0, 20, 5), 200) + polls(range(20, 40, 5), 503),
        [*DEAF, Sign(time=T + 17, says=Says.STOPPING)],
        polls(range(0, 35, 5), 200) + polls([35], None),
        polls([5, 10], None) + polls(range(15, 40, 5), 200),
    ],
    ids=["rollout", "port closed", "lame duck", "silent drain", "one miss", "recovered"],
)
def test_an_ordinary_stop_is_no_probe_kill(facts):
    assert kinds(facts, exited(40, signal=15)) == []


def test_polls_that_hang_after_the_workers_have_left_are_part_of_the_stop():
    def worker_left(at):
        return Exit(time=T + at, worker="worker:1", pid=77, started=T, code=0)

    assert "probe-kill" not in kinds(DEAF, worker_left(17), exited(40, code=0))
    assert "probe-kill" in kinds(DEAF, worker_left(39), exited(40, code=0))


def test_a_crash_or_an_oom_kill_is_not_from_outside():
    kill = OomKill(time=T + 40, before=0, after=1, limit=1 << 30, at_limit=True)
    assert "probe-kill" not in kinds(DEAF, exited(40, signal=11))
    assert "probe-kill" not in kinds(DEAF, exited(40, signal=9), kill)


def test_a_stalled_thread_is_no_silence_while_health_checks_are_answered():
    stalls = [LoopStall(time=T + t, worker=MAIN, asleep=True) for t in range(20, 40)]
    assert "probe-kill" not in kinds(stalls, polls(range(0, 40, 5), 200), exited(40, signal=15))
