"""The short cuts that spare the kernel a walk of its table of connections."""

import os
import socket
from types import SimpleNamespace

from sidecar.config import Options
from sidecar.linux import listeners, sock_diag
from sidecar.model.traffic import Pending
from sidecar.sources.sockets import SocketSource
from tests.lab import private_network


def test_netlink_and_proc_list_the_same_listeners():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        inode = os.fstat(listener.fileno()).st_ino
        assert listeners.listening(os.getpid())[inode] == listener.getsockname()
        assert listeners._from_proc(os.getpid())[inode] == listener.getsockname()


def test_an_unused_server_is_not_listed_again_until_a_caller_comes(monkeypatch):
    reads, facts, read = [], [], sock_diag.SocketTable.read
    monkeypatch.setattr(
        sock_diag.SocketTable, "read", lambda *a, **k: reads.append(a) or read(*a, **k)
    )
    with private_network(), socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        target = SimpleNamespace(main=SimpleNamespace(pid=os.getpid()), listeners=(address,))
        source = SocketSource(
            SimpleNamespace(options=Options(), target=target, emit=facts.append, now=lambda: 1.0)
        )
        source.sample()
        source.sample()
        assert len(reads) == 1
        with socket.create_connection(address) as caller:
            caller.sendall(b"GET / HTTP/1.1\r\nHost: model\r\nAccept: */*\r\n\r\n")
            source.sample()
        source.close()
    assert [each.count for each in facts if isinstance(each, Pending)] == [0, 1]
