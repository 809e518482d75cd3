"""What a scenario is, and the table of all of them."""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

SCENARIOS = {}


@dataclass(frozen=True)
class Scenario:
    name: str
    causes: tuple[str, ...]  # the findings that it must give; none if it is healthy
    start: Callable  # a starter of `tests.lab`
    provoke: Callable
    symptoms: tuple[str, ...] = ()  # true as well, so a weaker claim and never a wrong one
    within: float = 30  # seconds to wait for the verdict, or to watch a healthy server
    options: tuple = ()  # of `sidecar watch`
    mounts: bool = False  # its starter makes mounts, and then becomes the server's user


def scenario(*causes, on, **details):
    """For a generator of (server, trial), which yields while the sidecars make up their minds.

    It asserts that the fault really happened: a trial in which it did not is void.
    """

    def register(provoke):
        name = provoke.__name__.replace("_", "-")
        SCENARIOS[name] = Scenario(name, causes, on, contextmanager(provoke), **details)
        return provoke

    return register
