"""How a profile declares the routes that are safe to poll, and what its metrics mean."""

from dataclasses import dataclass

from sidecar.model.probes import Measure


@dataclass(frozen=True, slots=True)
class Route:
    path: str
    port: int  # the server's default
    port_setting: str | None = None  # the setting that overrides it


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    measure: Measure
    labels: str | None = None  # a pattern that the text between the braces must contain
    scale: float = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Polling:
    health: Route | None = None
    metrics: Route | None = None
    measures: tuple[Metric, ...] = ()
