"""What a request costs the server, once it is watched.

From one second to the next the machine's speed drifts by more than the effect. So an unwatched
twin, in a network of its own, takes every other request, and its rise is taken off the server's.
"""

import contextlib
import statistics
import time

from benchmarks.figure import SETTLE_SECONDS, at_most, cpu_seconds, paced
from benchmarks.tap import connect, http_server, post, tapping

RATE, PAIRS, ROUND_SECONDS = 1000, 30, 3


def microseconds(servers, connections, seconds):
    """Each server's CPU for a request."""
    count, before = RATE * seconds, [cpu_seconds(server.pid) for server in servers]
    for turn in paced(2 * count, 1 / (2 * RATE)):
        post(connections[turn % 2])
    after = [cpu_seconds(server.pid) for server in servers]
    return [(end - start) / count * 1e6 for start, end in zip(before, after, strict=True)]


def extra_cpu():
    def round_(watched):
        with tapping(server) if watched else contextlib.nullcontext():
            microseconds([server, twin], [to_server, to_twin], 1)  # to warm up
            return microseconds([server, twin], [to_server, to_twin], ROUND_SECONDS)

    with (
        http_server() as twin,
        connect(twin) as to_twin,
        http_server() as server,
        connect(server) as to_server,
    ):
        time.sleep(SETTLE_SECONDS)
        orders = [(True, False), (False, True)] * (PAIRS // 2)
        pairs = [{watched: round_(watched) for watched in order} for order in orders]
    plain, drift = ([pair[True][n] - pair[False][n] for pair in pairs] for n in (0, 1))
    extra = [rise - twins for rise, twins in zip(plain, drift, strict=True)]
    alone = statistics.median(pair[False][0] for pair in pairs)
    detail = (
        f"{spread(extra)}; with the twin's rise left in, {statistics.median(plain):.1f}, "
        f"{spread(plain)}; {alone:.0f} µs unwatched"
    )
    measure = "Server's extra CPU for each request, median"
    yield at_most(measure, statistics.median(extra), 5, "µs", detail)


def spread(values):
    low, _, high = statistics.quantiles(values, n=4)
    return f"quartiles {low:.1f} to {high:.1f}"
