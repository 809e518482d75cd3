"""Keeps other processes of our own user, such as the server, out of our memory and our files."""

import ctypes

PR_SET_DUMPABLE = 4  # <linux/prctl.h>


def forbid() -> None:
    """Closes /proc/PID/root, mem and environ to all who lack CAP_SYS_PTRACE, until an exec."""
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, *map(ctypes.c_ulong, (0, 0, 0, 0)))
