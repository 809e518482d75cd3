"""What 1,000 replicas cost a real Prometheus: `python -m benchmarks.fleet [REPLICAS [SECONDS]]`.

Each simulated replica serves the page of one real sidecar, with its counters moving.
"""

import gzip
import re
import statistics
import sys
import threading
import time
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil

from benchmarks.figure import cpu_seconds
from tests.lab import ROOT, Sidecar, gunicorn, wait_until
from tests.lab.monitoring import Alertmanager, Prometheus, queries
from tests.lab.process import new_folder

SCRAPE_SECONDS = 15
ONE_IN = 50  # replicas has a finding
VARIABLES = {"$job": "models", "$__rate_interval": "1m", "$__interval": "15s", "$__range": "1h"}
COUNTER = re.compile(r"^(\w+_(?:total|bucket|sum|count)(?:\{.*\})?) (\S+)$", re.MULTILINE)


def real_pages():
    """Of gunicorn with four workers and three routes: healthy, and after a crash."""
    with gunicorn(4, asgi=True) as server, Sidecar(server, log=True) as sidecar:
        wait_until(lambda: sidecar.metric("sidecar_tap_coverage_ratio") == 1)
        for route in ("/predict", "/blocking", "/wait") * 10:
            server.request(route, {"seconds": 0})
        wait_until(lambda: (sidecar.metric("sidecar_requests_total") or 0) >= 30)
        healthy = sidecar.get("/metrics").text
        server.request("/predict", {"signal": 11})
        wait_until(lambda: sidecar.metric("sidecar_finding_active"))
        return healthy, sidecar.get("/metrics").text


def replicas(pages):
    began = time.time()

    @lru_cache(maxsize=4)
    def page(troubled, second):
        text = COUNTER.sub(lambda m: f"{m[1]} {float(m[2]) * second}", pages[troubled])
        return gzip.compress(text.encode())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = page(int(self.path[1:]) % ONE_IN == 0, int(time.time() - began) + 1)
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 1024
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def time_panels(prometheus):
    now, times = time.time(), {}
    for where, query in queries():
        if where.startswith("fleet: "):
            for name, value in VARIABLES.items():
                query = query.replace(name, value)
            began = time.perf_counter()
            prometheus.api("query_range", query=query, start=now - 3600, end=now, step=15)
            times[where] = times.get(where, 0) + time.perf_counter() - began
    return times


def main(count=1000, seconds=120):
    pages = real_pages()
    series = sum(not line.startswith("#") for line in pages[0].splitlines())
    print(f"One replica: {series} series, {len(pages[0]):,} bytes a scrape.")
    server = replicas(pages)
    address = f"127.0.0.1:{server.server_port}"
    targets = [
        {"targets": [address], "labels": {"instance": f"pod-{n}", "__metrics_path__": f"/{n}"}}
        for n in range(count)
    ]
    rules, every = ROOT / "alerts/rules.yml", f"{SCRAPE_SECONDS}s"
    with (
        Alertmanager(quiet_alertmanager()) as alertmanager,
        Prometheus([], rules, alertmanager, every, static_configs=targets) as prometheus,
    ):
        everyone = f"count(up == 1) == {count}"
        wait_until(
            lambda: prometheus.api("query", query=everyone)["result"], everyone, 300, every=3
        )
        spent, evaluations = cpu_seconds(prometheus.pid), []
        for _ in range(seconds // SCRAPE_SECONDS):
            time.sleep(SCRAPE_SECONDS)
            evaluations.append(sum(g["evaluationTime"] for g in prometheus.api("rules")["groups"]))
        cores = (cpu_seconds(prometheus.pid) - spent) / seconds
        stored = prometheus.api("status/tsdb")["headStats"]["numSeries"]
        memory = psutil.Process(prometheus.pid).memory_info().rss / 2**20
        print(f"{count:,} replicas: {stored:,} series, {memory:.0f} MiB, {cores:.3f} cores.")
        print(f"All rules: {statistics.median(evaluations) * 1000:.0f} ms a round.")
        for where, took in sorted(time_panels(prometheus).items(), key=lambda each: -each[1]):
            print(f"{took * 1000:6.0f} ms  {where}")
    print(f"Load average: {psutil.getloadavg()[0]:.1f}")
    server.shutdown()


def quiet_alertmanager():
    path = new_folder() / "alertmanager.yml"
    path.write_text("{route: {receiver: nobody}, receivers: [{name: nobody}]}")
    return path


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
