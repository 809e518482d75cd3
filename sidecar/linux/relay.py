"""What the relay and its watcher tell each other, one datagram a message."""

import contextlib
import os

CHANNEL_FD = 3  # the watcher's end

# To the watcher.
DROPPED = b"dropped"  # with the number of lines that it was too slow for
ENDED = b"ended"  # with the server's wait status, and 1 if it had been asked to stop
DRAINED = b"drained"  # all of the server's output has been passed on
# To the relay.
STOPPING = b"stopping"

_VARIABLE = "SIDECAR_RELAY"


def watcher_environment(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {**environment, _VARIABLE.encode(): str(os.getpid()).encode()}


def under_relay() -> bool:
    return os.environ.get(_VARIABLE) == str(os.getppid())


def announce_stop() -> None:
    """Call before stopping the server for a finding: `run` then exits non-zero. Else a no-op."""
    if under_relay():
        with contextlib.suppress(OSError):
            os.write(CHANNEL_FD, STOPPING)


def original_environment() -> dict[bytes, bytes]:
    """As we were started, without the LC_CTYPE that Python adds in the C locale."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = (entry.partition(b"=") for entry in file.read().split(b"\0"))
    except PermissionError:  # the file of a process that is not dumpable belongs to root
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}
