"""The faults that every test app can be asked for, in a request's JSON body.

At start-up: FAIL_LOAD=1 raises, LOAD_S sleeps, WEIGHTS_MB holds memory.
"""

import hashlib
import os
import threading
import time

MB = 1 << 20
kept = []


def knob(name, default=0):
    return float(os.environ.get(name, default))


def load_model():
    if knob("FAIL_LOAD"):
        raise FileNotFoundError("weights.pt is missing")
    time.sleep(knob("LOAD_S"))
    kept.append(b"w" * int(knob("WEIGHTS_MB") * MB))


def act(mb=0, keep_mb=0, seconds=0, cpu=0, threads=1, fail=0, signal=0, exit=None, deadlock=0):
    """Holds `mb` for the call and `keep_mb` for good, burns `cpu` seconds on each thread, sleeps
    `seconds`, and then raises, kills itself, exits or deadlocks."""
    scratch = b"x" * (mb * MB)
    if keep_mb:
        kept.append(b"k" * int(keep_mb * MB))
    if cpu:
        burn(cpu, threads)
    time.sleep(seconds)
    if fail:
        raise ValueError("the model rejected the input")
    if signal:
        os.kill(os.getpid(), signal)
    if exit is not None:
        os._exit(exit)
    if deadlock:
        take_lock_twice()
    return len(scratch)


def burn(seconds, threads):
    """Like a library with a thread pool of its own: hashlib drops the GIL."""

    def work():
        until = time.thread_time() + seconds
        while time.thread_time() < until:
            hashlib.sha512(block).digest()

    block = b"x" * MB
    others = [threading.Thread(target=work) for _ in range(threads - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()


def take_lock_twice():
    lock = threading.Lock()
    with lock:
        lock.acquire()
