"""A WSGI app with the rarer faults. With LOAD=fails or LOAD=reads, it loads once `go` exists."""

import mmap
import os
import socket
import threading
import time
from pathlib import Path

import faults

MB = 1 << 20
WEIGHTS_MB = 96

if load := os.environ.get("LOAD"):
    while not Path("go").exists():
        time.sleep(0.1)
    if load == "fails":
        raise FileNotFoundError("weights.pt is missing")
    while True:
        with open("weights", "wb") as download:
            download.write(bytes(MB))
            os.fsync(download.fileno())
        time.sleep(0.3)


def store(_):
    with open("weights", "wb") as file:
        for _ in range(WEIGHTS_MB):
            file.write(bytes(MB))
            file.flush()
            os.fsync(file.fileno())


def mapped(_):
    with open("weights", "r+b") as file, mmap.mmap(file.fileno(), 0) as weights:
        sum(weights[::4096])


def spin(_):
    threading.Thread(target=faults.burn, args=(120, 1), daemon=True).start()


def drop(environ):
    time.sleep(0.5)
    environ["gunicorn.socket"].shutdown(socket.SHUT_RDWR)


ROUTES = {f"/{each.__name__}": each for each in (store, mapped, spin, drop)}


def app(environ, start_response):
    if route := ROUTES.get(environ["PATH_INFO"]):
        route(environ)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
