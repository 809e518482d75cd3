"""The vitals of the diagnosis, each from the best source there is. Absent where none gives it."""

from collections.abc import Callable

from sidecar.engine.engine import Engine
from sidecar.export.metrics.family import Family, Series

_VITALS = (
    ("arrivals", "arrivals_per_second", "Requests that arrive."),
    ("completions", "completions_per_second", "Requests that the server finishes."),
    ("latency", "latency_seconds", "Mean time of a reply."),
    ("open_requests", "open_requests", "Requests that are running or waiting."),
    ("oldest_request", "oldest_request_seconds", "Age of the oldest open request."),
    ("busiest_worker", "busiest_worker_cores", "CPU use of the busiest worker."),
    ("tokens", "tokens_per_second", "Tokens that a language model generates."),
    ("time_to_first_token", "first_token_seconds", "Mean time to the first token."),
    ("time_per_token", "per_token_seconds", "Mean time of each further token."),
)


def _read(name: str) -> Callable[[Engine], list[Series]]:
    return lambda engine: [
        ((vital.source,), vital.value) for vital in engine.vitals().known if vital.name == name
    ]


FAMILIES = [
    Family(f"sidecar_vitals_{metric}", "gauge", text, ("source",), _read(name))
    for name, metric, text in _VITALS
]
