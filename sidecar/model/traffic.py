"""Facts about requests."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from sidecar.model.fact import Fact


class Outcome(StrEnum):
    ANSWERED = "answered"
    CLIENT_LEFT = "client-left"
    DEADLINE_PASSED = "deadline-passed"
    SERVER_CLOSED = "server-closed"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class Request(Fact):
    """One request that failed or was abandoned, at `time`. Healthy ones are only counted."""

    source: str  # "wire" or "span"
    protocol: str  # "http" or "grpc"
    outcome: Outcome
    started: float
    method: str | None = None
    route: str | None = None  # a template, or the gRPC method; never a query string
    status: int | None = None  # the HTTP or gRPC status, only if the server sent one
    reason: str | None = None  # why it was abandoned: "deadline", "cancel" or "disconnect"
    deadline: float | None = None  # seconds that the caller allowed
    streaming: bool = False  # part of the reply had been sent
    peer: str | None = None
    peer_port: int | None = None
    port: int | None = None
    traceparent: str | None = None

    @property
    def series(self) -> Hashable:
        return self.outcome


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteCounts:
    """The requests of one route that ended within one `Traffic` fact."""

    outcomes: Mapping[Outcome, int] = field(default_factory=dict)
    statuses: Mapping[int, int] = field(default_factory=dict)  # of those answered
    seconds: float | None = None  # summed latency of those answered
    slowest: float | None = None
    reply_bytes: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic(Fact):
    """Requests in the `span` seconds up to `time`, our own polls left out. None while idle."""

    keep = 300

    source: str  # "wire" or "log"
    span: float
    routes: Mapping[str, RouteCounts]
    arrived: int | None = None
    coverage: float = 1.0  # the share of connections that these counts cover

    @property
    def series(self) -> Hashable:
        return self.source


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenRequest:
    started: float
    last_progress: float  # when the server last sent any of the reply; else `started`
    route: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Pending(Fact):
    """Requests that are open now, never idle connections or WebSockets. Recorded on change."""

    keep = 300

    source: str  # "wire" or "sockets"
    count: int
    oldest: tuple[OpenRequest, ...] = ()  # a few, those silent longest first
    accept_queue: int = 0

    @property
    def series(self) -> Hashable:
        return self.source
