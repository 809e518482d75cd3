"""BentoML under k6: the three ways to an EOF, which look alike to the caller."""

import os
import re
import signal
from contextlib import contextmanager

import pytest

from tests.lab import Process, bentoml, conda_program, wait_until
from tests.wire.live import APPS, await_metric, kinds, tapped

SLOW_BATCHES = {"runners": {"batching": {"max_latency_ms": 60_000}}}


@contextmanager
def k6(server, route, body="{}", *, users, rounds=1, pause=0.001, jitter=0):
    """Gives a list that holds, when the block has ended, the errors of requests with status 0."""
    url = f"http://127.0.0.1:{server.port}{route}"
    settings = {"URL": url, "BODY": body, "USERS": users, "ROUNDS": rounds}
    command = [
        conda_program("k6"),
        "run",
        "--quiet",
        "--no-usage-report",
        "--address=",
        APPS / "load.js",
    ]
    errors = []
    with Process(command, env={**settings, "PAUSE": pause, "JITTER": jitter}) as load:
        yield errors
        assert load.wait(120) == 0
        errors += re.findall(r"status=0=(.*)", load.log())


def provoke(*args, **options):
    """The first two are races, so a run may lose none."""

    def errors():
        with k6(*args, **options) as found:
            pass
        return found

    return wait_until(errors, "a request to fail", timeout=150)


def test_the_keep_alive_timer_fires_during_a_request():
    knobs = {"HTTP_MIDDLEWARE": 1, "ROW_S": 0.15}
    with (
        bentoml(config=SLOW_BATCHES, env=knobs) as server,
        tapped(server, log=True) as (sidecar, _),
    ):
        for _ in range(8):  # the dispatcher batches only once it has timed some calls
            server.request("/score", {})
        errors = provoke(server, "/score", '{"post_s": 0.005}', users=50, rounds=2)
        assert all("EOF" in error for error in errors)
        finding = sidecar.wait_for("keepalive-mid-request", confidence="certain", count=len(errors))
        assert "0.27.1" in finding["fix"][0]
        assert "wire" in {each["source"] for each in finding["evidence"]}
        assert kinds(sidecar) == ["keepalive-mid-request"]


@pytest.fixture(scope="module")
def server():
    with bentoml() as running:
        yield running


def test_the_server_closes_an_idle_connection_as_the_caller_reuses_it(server):
    with tapped(server, log=True) as (sidecar, _):
        errors = provoke(server, "/blocking", users=100, rounds=2, pause=4.99, jitter=0.02)
        finding = sidecar.wait_for("keepalive-race", confidence="certain", count=len(errors))
        assert "after 5 s" in finding["summary"]
        assert "under 5 s idle" in finding["fix"][0]
        assert kinds(sidecar) == ["keepalive-race"]


def test_a_workers_death_ends_all_its_requests(server):
    with tapped(server, log=True) as (sidecar, _):
        with k6(server, "/predict", '{"seconds": 30}', users=5) as errors:
            await_metric(sidecar, "sidecar_requests_in_flight", 5)
            os.kill(server.pid_of("http_api_server"), signal.SIGKILL)
        assert ["EOF" in error for error in errors] == [True] * 5

        def dropped_five(finding):
            return ("connection-dropped", 5) in [
                (e["kind"], e["count"]) for e in finding["effects"]
            ]

        assert sidecar.wait_for("worker-crash", dropped_five)["fix"]
        assert kinds(sidecar) == ["worker-crash"]
