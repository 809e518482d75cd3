"""How a profile declares what its server's log means."""

from dataclasses import dataclass

from sidecar.model.kinds import Kind
from sidecar.model.signs import Says


@dataclass(frozen=True, slots=True)
class Message:
    """A line that holds `literal` and matches `pattern`. The literal is what makes it fast.

    Named groups fill the sign: `pid`, `worker`, and any others as its `values`. Where several
    messages match a line, the first declared wins, and a profile's come before the common ones.
    """

    literal: str
    says: Kind | Says
    pattern: str | None = None
    certain: bool = True  # False where a look-alike logs the same
    worker: str | None = None  # a template over the groups, such as "runner:{name}:{index}"


@dataclass(frozen=True, slots=True)
class AccessLine:
    """A finished request. Groups: `status`, and where given `method`, `path`, `ms`, `trace`."""

    literal: str
    pattern: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LogFormat:
    marks: tuple[str, ...] = ()  # literals that only this server prints
    messages: tuple[Message, ...] = ()
    access: tuple[AccessLine, ...] = ()
    files: tuple[str, ...] = ()  # globs of its own log files, from its working directory
