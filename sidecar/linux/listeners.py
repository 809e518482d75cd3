"""Listening TCP sockets in a process's network namespace."""

import socket
import struct
from contextlib import closing, suppress

from sidecar.linux.netns import namespace_of
from sidecar.linux.sock_diag import TCP_LISTEN, SocketTable

_FAMILIES = {4: socket.AF_INET, 16: socket.AF_INET6}


def listening(pid: int) -> dict[int, tuple[str, int]]:
    """Addresses by socket inode."""
    if namespace_of(pid) == namespace_of("thread-self"):
        with suppress(OSError), closing(SocketTable(pid)) as table:
            return {
                each.inode: (
                    socket.inet_ntop(_FAMILIES[len(each.address)], each.address),
                    each.port,
                )
                for each in table.read(TCP_LISTEN)
            }
    return _from_proc(pid)


def _from_proc(pid: int) -> dict[int, tuple[str, int]]:
    """Works from another namespace too, but the kernel walks its whole table of connections."""
    found = {}
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}", buffering=1024) as rows:
            rows.readline()
            for row in rows:
                field = row.split()
                if int(field[3], 16) != TCP_LISTEN:
                    break  # listeners come first, and thousands of connections may follow
                host, port = field[1].split(":")
                words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
                packed = struct.pack(f"={len(words)}I", *words)
                found[int(field[9])] = socket.inet_ntop(family, packed), int(port, 16)
    return found
