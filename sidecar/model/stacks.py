"""Stack dumps: what a rule asks for, and the fact that comes back."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from sidecar.model.fact import Fact


@dataclass(frozen=True, slots=True, kw_only=True)
class StackRequest:
    workers: tuple[str, ...]  # empty for all
    reason: str  # a kind, or "requested"
    profile: bool = False  # also sample for a few seconds, to see where the time goes


@dataclass(frozen=True, slots=True, kw_only=True)
class Frame:
    function: str
    file: str
    line: int
    own: bool = False  # the user's code, not a library's


@dataclass(frozen=True, slots=True, kw_only=True)
class ThreadStack:
    """One thread, or several with the same stack. Frames run from the innermost outwards."""

    names: tuple[str, ...]
    frames: tuple[Frame, ...]
    idle: bool = False  # a pool thread or an event loop with nothing to do
    moving: bool = False
    holds_gil: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class StackDump(Fact):
    keep = 8

    id: str
    worker: str
    pid: int
    reason: str
    threads: tuple[ThreadStack, ...]
    profile: Mapping[str, int] = field(default_factory=dict)  # folded stack: samples

    @property
    def series(self) -> Hashable:
        return self.worker
