"""Where the watching thread writes and every other thread reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, TypeVar

from sidecar.engine.engine import Engine, Step
from sidecar.model.fact import Fact
from sidecar.model.profile import Profile
from sidecar.model.timeline import Timeline

F = TypeVar("F", bound=Fact)


class Board:
    """The engine behind a lock that is held only for computing, never across I/O.

    Subscribers are called on the watching thread, outside the lock, and must not block.
    """

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._engine = Engine(Timeline(), profiles)
        self._lock = Lock()
        self._fact_subscribers: dict[type[Fact], list[Callable[[Any], None]]] = {}
        self._step_subscribers: list[Callable[[Step], None]] = []

    def on_fact(self, of: type[F], subscriber: Callable[[F], None]) -> None:
        """Hears every fact of a type, after the rules have seen it."""
        self._fact_subscribers.setdefault(of, []).append(subscriber)

    def on_step(self, subscriber: Callable[[Step], None]) -> None:
        """Hears each step that changed an incident or asked for stacks."""
        self._step_subscribers.append(subscriber)

    @contextmanager
    def read(self) -> Iterator[Engine]:
        """Take what you need and leave: `engine.timeline.copy()` can be kept."""
        with self._lock:
            yield self._engine

    def advance(self, facts: Iterable[Fact], now: float) -> float:
        """Adds facts and runs the rules. Returns when a rule is next due."""
        heard = []
        with self._lock:
            timeline = self._engine.timeline
            for fact in facts:
                timeline.add(fact)
                if type(fact) in self._fact_subscribers:
                    heard.append(fact)
            timeline.now = max(timeline.now, now)
            step = self._engine.step()
            due = self._engine.next_due
        for fact in heard:
            for hear_fact in self._fact_subscribers[type(fact)]:
                hear_fact(fact)
        if step.changes or step.stack_requests:
            for hear_step in self._step_subscribers:
                hear_step(step)
        return due
