"""Servers and callers that several scenarios use."""

import threading
import time
from functools import partial

from tests.lab import gunicorn, steady, uvicorn
from tests.lab.servers import APPS

HANG_AFTER = ("--hang-after", 10)  # the default of 120 s would only make each trial longer
DROPS = ("connection-dropped",)
LEAVING = ("client-timeout", "client-disconnect")

one_worker = partial(gunicorn, 1)
rare = partial(gunicorn, 1, app=APPS / "rare.py", args=["--timeout", 300])
timed = partial(uvicorn, app=APPS / "speed.py")


def calls(server, path, body=None, *, clients=1, pause=0.2, **options):
    return steady(lambda: server.request(path, body, **options), clients, pause)


def leave_open(server, path, body):
    call = partial(server.request, path, body, timeout=120)
    threading.Thread(target=call, daemon=True).start()


def statuses(replies):
    return {reply.status for reply in replies}


def leak(server, mb_a_second):
    """By the clock, so that a busy machine does not change the rate."""
    last = time.monotonic()

    def call():
        nonlocal last
        before, last = last, time.monotonic()
        return server.request("/predict", {"keep_mb": (last - before) * mb_a_second})

    return steady(call, clients=1, pause=0.25)
