"""python prefork.py PROCESSES PORT: a listening tree of single-threaded processes.

A few workers compute a little, so that there is something new to record at every sample.
"""

import os
import signal
import socket
import sys
import time

BUSY_WORKERS = 4


def work(busy):
    while busy:
        until = time.process_time() + 0.002
        while time.process_time() < until:
            pass
        time.sleep(0.1)
    signal.pause()


if __name__ == "__main__":
    processes, port = map(int, sys.argv[1:])
    listener = socket.create_server(("127.0.0.1", port))
    for index in range(processes - 1):
        if os.fork() == 0:
            work(index < BUSY_WORKERS)
    print("serving", flush=True)
    caller = listener.accept()
    signal.pause()
