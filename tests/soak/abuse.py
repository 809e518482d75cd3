"""All that is done to the soak's server, a second's worth at a time."""

import contextlib
import os
import random
import resource
import select
import signal
import socket
import string
from collections import Counter

CONNECTIONS = 10_000
OPENED_A_SECOND = 500
LINES_A_SECOND = 1000
BURST_LINES = 100_000  # at once, each round
ROTATE_BYTES = 32 << 20
CHURN_SECONDS = 4


def word():
    """Never the same twice, so that whatever is kept by route, error or function would grow."""
    return "".join(random.choices(string.ascii_lowercase, k=9))


def log_lines(count):
    lines = []
    while len(lines) < count:
        name = word()
        lines += [f'127.0.0.1:5000 - "GET /{name} HTTP/1.1" 200'] * 97
        lines += [f"[2026-01-01 00:00:00 +0000] [7] [INFO] request {name} took 3 ms"] * 100
        lines += [
            "Traceback (most recent call last):",
            f'  File "/app/{name}.py", line 1, in {name}',
            f"{name.title()}Error: {name}",
        ]
    return lines


class Abuse:
    def __init__(self, server):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.server, self.done = server, Counter()
        self._held, self._hangups, self._leaving = {}, select.epoll(), []

    def serve(self, second):
        (self.server.folder / "broken").unlink(missing_ok=True)
        self._flood(BURST_LINES if second == 10 else LINES_A_SECOND)
        if second % CHURN_SECONDS == 0:
            self._kill(self.server.pids(r"^\S+python\S* \S+gunicorn ")[3:], "workers killed")
        with contextlib.suppress(OSError):  # the server is not back yet
            self._hold_connections()
            self._fail_requests()

    def crash_loop(self, second):
        self._flood(LINES_A_SECOND)
        if second == 0:
            (self.server.folder / "broken").touch()
            self._kill(self.server.pids(r"^\S+python\S* \S+gunicorn "), "processes killed at once")

    def _kill(self, pids, what):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self.done[what] += 1

    def _flood(self, count):
        with self.server.log_path.open("a") as log:
            if log.tell() > ROTATE_BYTES:
                log.truncate(0)
            log.write("\n".join(lines := log_lines(count)) + "\n")
        self.done["log lines"] += len(lines)

    def _hold_connections(self):
        for descriptor, _ in self._hangups.poll(0, CONNECTIONS):
            self._held.pop(descriptor).close()
        for _ in range(min(OPENED_A_SECOND, CONNECTIONS - len(self._held))):
            connection = self._ask(f"/{word()}")
            self._held[connection.fileno()] = connection
            self._hangups.register(connection, select.EPOLLRDHUP)
        most = "connections open at once"
        self.done[most] = max(self.done[most], len(self._held))

    def _fail_requests(self):
        while self._leaving:
            self._leaving.pop().close()
        self._leaving += [self._ask(f"/{how}/{word()}") for how in ("fail", "slow", "slow")]

    def _ask(self, path):
        connection = socket.create_connection(("127.0.0.1", self.server.port), timeout=1)
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: soak\r\n\r\n".encode())
        self.done["requests"] += 1
        return connection
