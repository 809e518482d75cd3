"""The sidecar's CPU for each request that its tap follows.

python -m benchmarks.tap [--requests 20000]     (as root)

A real `sidecar watch` stands beside uvicorn, then a grpcio server, while four clients send small
requests, each with its own traceparent, as fast as they can. The figure is the CPU of the whole
sidecar process, less what it uses in as long a time with no traffic.
"""

import argparse
import contextlib
import io
import socket
import sys
import time
from pathlib import Path

import grpc

from tests.lab import Process, Sidecar, burst, free_port, uvicorn, wait_until
from tests.wire.live import APPS, traceparent

TARGET_MICROSECONDS = {"HTTP/1.1": 20, "gRPC": 50}
CLIENTS = 4
SETTLE_SECONDS = 20  # a young server is looked at more closely, which is not the tap's cost
IDLE_SECONDS = 10
REQUEST = (
    "POST /predict HTTP/1.1\r\nHost: model\r\nUser-Agent: python-httpx/0.28.1\r\nAccept: */*\r\n"
    "Content-Type: application/json\r\ntraceparent: {}\r\nContent-Length: 200\r\n\r\n" + "0" * 200
)


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def measure(server, client, count):
    with Sidecar(server, "--tap-budget", "1") as sidecar:
        wait_until(lambda: sidecar.metric("sidecar_tap_coverage_ratio") == 1, "the tap")
        burst(CLIENTS, lambda: client(100))
        time.sleep(SETTLE_SECONDS)
        before = cpu_seconds(sidecar.pid)
        time.sleep(IDLE_SECONDS)
        idle = (cpu_seconds(sidecar.pid) - before) / IDLE_SECONDS
        before, began = cpu_seconds(sidecar.pid), time.monotonic()
        burst(CLIENTS, lambda: client(count // CLIENTS))
        rate = count / (time.monotonic() - began)
        time.sleep(1.5)
        used = cpu_seconds(sidecar.pid) - before - idle * (time.monotonic() - began)
        seen = sidecar.metric("sidecar_requests_total", outcome="answered") - CLIENTS * 100
        assert seen == count, f"the tap saw {seen} of {count} requests"
        return used / count * 1e6, rate


def http(count):
    def client(requests):
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            for _ in range(requests):
                connection.sendall(REQUEST.format(traceparent()).encode())
                while not connection.recv(1000).endswith(b'"ok"'):
                    pass

    with uvicorn(app=APPS / "streams.py", args=["--no-access-log", "--lifespan=off"]) as server:
        return measure(server, client, count)


def rpc(count):
    def client(calls):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
            predict = channel.unary_unary("/lab.Model/Predict")
            for _ in range(calls):
                predict(b"0" * 200, timeout=30, metadata=[("traceparent", traceparent())])

    port = free_port()
    with Process([sys.executable, APPS / "grpc_server.py", port]) as server:
        server.wait_for_log("serving")
        return measure(server, client, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=20_000)
    count = parser.parse_args().requests // CLIENTS * CLIENTS
    missed = False
    for (name, target), run in zip(TARGET_MICROSECONDS.items(), (http, rpc), strict=True):
        with contextlib.redirect_stdout(io.StringIO()):  # the servers' output
            cost, rate = run(count)
        missed |= cost > target
        print(f"{name:9} {cost:5.1f} µs a request (target {target}) at {rate:,.0f} a second")
    return missed


if __name__ == "__main__":
    sys.exit(main())
