"""Listening TCP sockets in a process's network namespace."""

import socket
import struct
from contextlib import suppress

_TCP_LISTEN = "0A"  # <net/tcp_states.h>


def listening(pid: int) -> dict[int, tuple[str, int]]:
    """Addresses by socket inode."""
    found = {}
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}", buffering=1024) as rows:
            rows.readline()
            for row in rows:
                field = row.split()
                if field[3] != _TCP_LISTEN:
                    break  # listeners come first, and thousands of connections may follow
                host, port = field[1].split(":")
                words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
                packed = struct.pack(f"={len(words)}I", *words)
                found[int(field[9])] = socket.inet_ntop(family, packed), int(port, 16)
    return found
