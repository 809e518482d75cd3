"""A FastAPI app that runs into a limit on request."""

import mmap
import os
import socket
import tempfile
import threading

from fastapi import FastAPI

app = FastAPI()
kept = []
MB = 1 << 20


@app.get("/health")
async def health():
    return "ok"


@app.get("/shm")
async def fill_shared_memory():
    with open("/dev/shm/tensor", "w+b") as file:
        file.truncate(32 * MB)
        mmap.mmap(file.fileno(), 0).write(b"x" * 32 * MB)


@app.get("/sockets")
async def leak_sockets():
    while True:
        kept.append(socket.socket())


@app.get("/threads")
async def leak_threads():
    for _ in range(100):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


@app.get("/disk")
async def fill_disk():
    with tempfile.NamedTemporaryFile(dir=os.environ["CACHE"], delete=False) as file:
        file.write(b"x" * 32 * MB)
