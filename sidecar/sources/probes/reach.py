"""Where a route may be polled: on a port that the server holds, in our own network namespace."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil

from sidecar.model.polling import Route
from sidecar.sources.probes.client import Endpoint

TCP_LISTEN = "0A"  # <net/tcp_states.h>, as /proc/net/tcp prints it


def shares_our_network(pid: int) -> bool:
    """Raises `OSError` when we may not look."""
    return os.path.samefile(f"/proc/{pid}/ns/net", "/proc/thread-self/ns/net")


def port_of(route: Route, settings: Mapping[str, str]) -> int | None:
    value = settings.get(route.port_setting or "", "")
    if value.startswith("unix:"):
        return None
    match = re.search(r"(?:^|:)(\d{1,5})/?$", value.strip(), re.ASCII)
    return int(match[1]) if match else route.port


def endpoint_of(
    route: Route, settings: Mapping[str, str], listeners: Sequence[tuple[str, int]]
) -> Endpoint | None:
    port = port_of(route, settings)
    hosts = [_reachable(host, held) for host, held in listeners if held == port]
    if port is None or not hosts:
        return None
    tls = settings.get(route.port_setting or "", "").lower().startswith("https:")
    return Endpoint(min(hosts, key=lambda host: ":" in host), port, tls)


def _reachable(host: str, port: int) -> str:
    address = ip_address(host)
    address = getattr(address, "ipv4_mapped", None) or address
    if not address.is_unspecified:
        return str(address)
    # `::` takes IPv4 too, unless it is IPv6 only. Then that port may be someone else's.
    return "::1" if address.version == 6 and not _dual_stack(port) else "127.0.0.1"


def _dual_stack(port: int) -> bool:
    with open("/proc/thread-self/net/tcp") as table:
        next(table)
        for line in table:
            _, local, _, state, _ = line.split(None, 4)
            if state != TCP_LISTEN:  # listeners come first
                break
            if local.endswith(f":{port:04X}"):
                return False
    return True


def own_pids(pids: Iterable[int]) -> dict[int, int]:
    """Our pid for each living process, by the pid that it has in its own namespace."""
    found = {}
    for pid in pids:
        with suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_bytes()
            inner = re.search(rb"^NSpid:.*?(\d+)$", status, re.MULTILINE)
            if b"\nState:\tZ" not in status:
                found[int(inner[1]) if inner else pid] = pid
    return found


def runs_beneath(main: int, own_pid: int) -> bool:
    """Looks afresh, for a process too young for us to have seen. In doubt, it runs."""
    try:
        family = psutil.Process(main).children(recursive=True)
    except psutil.Error:
        return True
    return own_pid in own_pids([main, *(process.pid for process in family)])
