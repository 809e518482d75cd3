"""Bounded HTTP load, to loopback only."""

import contextlib
import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.lab.process import PATIENCE

LONGEST_LOAD_S = 180


@dataclass(frozen=True)
class Reply:
    status: int | str  # the HTTP status, or the error's name, such as "RemoteDisconnected"
    seconds: float
    text: str = ""
    headers: dict = field(default_factory=dict)

    def json(self):
        return json.loads(self.text)


def request(port, path, body=None, *, method=None, headers=None, timeout=None):
    """One request on a new connection: a POST if it has a body, which is JSON unless bytes."""
    headers = dict(headers or {})
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
        headers["Content-Type"] = "application/json"
    began = time.monotonic()
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout or 30 * PATIENCE)
    try:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
        names = {name.lower(): value for name, value in response.getheaders()}
        return Reply(response.status, time.monotonic() - began, text, names)
    except (OSError, http.client.HTTPException) as error:
        return Reply(type(error).__name__, time.monotonic() - began)
    finally:
        connection.close()


def burst(count, call):
    """The results of `count` calls made at once."""
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: call(), range(count)))


@contextlib.contextmanager
def steady(call, clients=2, pause=0.0):
    """Each client repeats `call` until the block ends. Yields the growing list of results."""
    results, done = [], threading.Event()
    deadline = time.monotonic() + LONGEST_LOAD_S * PATIENCE

    def client():
        while not done.wait(pause) and time.monotonic() < deadline:
            results.append(call())

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client) for _ in range(clients)]
        try:
            yield results
        finally:
            done.set()
    for future in running:
        future.result()


@contextlib.contextmanager
def paced(call, per_second):
    """Starts `call` at a fixed rate, whether or not earlier ones have returned."""
    done, began = threading.Event(), time.monotonic()

    def offer():
        for index in range(int(LONGEST_LOAD_S * per_second)):
            if done.wait(began + index / per_second - time.monotonic()):
                return
            pool.submit(call)

    with ThreadPoolExecutor(256) as pool:
        offering = pool.submit(offer)
        try:
            yield
        finally:
            done.set()
            offering.result()
