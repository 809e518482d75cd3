"""Servers with nothing wrong, each the nearest look-alike of some fault."""

import os
import signal
import time
from functools import partial

from tests.lab import gunicorn, uvicorn
from tests.scorecard.actions import HANG_AFTER, calls, leave_open, rare, statuses, timed
from tests.scorecard.scenario import scenario


@scenario(on=partial(gunicorn, 3, args=["--max-requests", 10]), within=15)
def recycled_reloaded_and_scaled_down(server, trial):
    with calls(server, "/predict", {}):
        for signum in (signal.SIGHUP, signal.SIGTTOU):
            time.sleep(7)
            os.kill(server.pid, signum)
        yield


@scenario(on=gunicorn, within=8)
def drained_and_stopped(server, trial):
    leave_open(server, "/predict", {"seconds": 5})
    time.sleep(2)
    assert server.stop(signal.SIGTERM) == 0
    yield


@scenario(on=uvicorn, options=("--hang-after", 4), within=5)
def long_computation(server, trial):
    trial.cgroup.limit_cpu(2)
    assert server.request("/predict", {"cpu": 10}, timeout=120).status == 200
    yield


@scenario(on=uvicorn, options=HANG_AFTER, within=25)
def sleep_in_a_plain_handler(server, trial):
    with calls(server, "/predict", {"seconds": 1.5}, clients=2) as replies:
        yield
    assert statuses(replies) == {200}


@scenario(on=uvicorn, within=35)
def model_loaded_near_the_limit(server, trial):
    trial.cgroup.leave_headroom(360)
    assert server.request("/predict", {"keep_mb": 300}).status == 200
    with calls(server, "/predict", {}):
        yield


@scenario(on=rare, within=20)
def page_cache_fills_the_limit(server, trial):
    trial.cgroup.leave_headroom(50)
    with calls(server, "/store", pause=2):
        yield


@scenario(on=timed)
def busy_at_capacity(server, trial):
    with calls(server, "/queued", clients=8, pause=0):
        yield


@scenario(on=gunicorn, options=("--cpu-quota", 1), within=25)
def busy_within_its_quota(server, trial):
    trial.cgroup.limit_cpu(1)
    with calls(server, "/predict", {"cpu": 0.05}):
        yield
