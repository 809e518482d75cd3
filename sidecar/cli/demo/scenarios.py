"""What `sidecar demo NAME` can show. A new one is a route in model.py and an entry here."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    kind: str  # its name, and the finding that it waits for
    story: str
    request: str
    timeout: float = 15.0  # of each caller
    clients: int = 0  # that repeat the request until the sidecar has seen enough
    pause: float = 0.0
    mebibytes: int | None = None
    cores: float | None = None
    options: tuple[str, ...] = ()  # of `sidecar watch`
    needs_tap: bool = False
    otherwise: str | None = None  # what to show where we may not make a cgroup


SCENARIOS = {
    scenario.kind: scenario
    for scenario in (
        Scenario(
            kind="oom-kill",
            story="A caller sends a batch that is far too large",
            request="POST /predict?images=1000",
            mebibytes=400,
            otherwise="worker-crash",
        ),
        Scenario(
            kind="worker-crash",
            story="A caller sends a corrupt image to native code",
            request="POST /decode?offset=8",
        ),
        Scenario(
            kind="worker-hang",
            story="Someone reloads the weights",
            request="POST /reload",
            timeout=600,
            clients=1,
            options=("--hang-after", "5"),
        ),
        Scenario(
            kind="event-loop-blocked",
            story="Callers use a route that waits for a feature store",
            request="POST /features",
            clients=1,
            pause=0.2,
        ),
        Scenario(
            kind="memory-growth",
            story="Callers use a route that caches its results",
            request="POST /cached",
            clients=1,
            pause=0.2,
            mebibytes=700,
        ),
        Scenario(
            kind="cpu-throttling",
            story="Callers ask for embeddings, as fast as they can",
            request="POST /embed",
            clients=2,
            cores=0.3,
            otherwise="cpu-above-quota",
        ),
        Scenario(
            kind="cpu-above-quota",
            story="Callers ask for embeddings, as fast as they can",
            request="POST /embed",
            clients=2,
            options=("--cpu-quota", "0.25"),
        ),
        Scenario(
            kind="client-timeout",
            story="Callers allow 2 s for a route that takes 3 s",
            request="POST /caption",
            timeout=2,
            clients=4,
            pause=0.1,
            needs_tap=True,
        ),
    )
}
