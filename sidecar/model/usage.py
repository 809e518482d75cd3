"""Rates from the samples in a timeline."""

from sidecar.model.processes import WorkerSample
from sidecar.model.timeline import Timeline


def cores_used(timeline: Timeline, worker: str, window: float, end: float | None = None) -> float:
    """A worker's mean use of CPU in the `window` seconds up to `end`, or up to now."""
    end = timeline.now if end is None else end
    last = timeline.at(WorkerSample, end, worker)
    if last is None or last.time <= end - window:
        return 0.0
    first = timeline.at(WorkerSample, end - window, worker)
    first = first or timeline.history(WorkerSample, worker)[0]
    # Samples come an interval apart, so the two may span a little more than the window.
    return (last.cpu - first.cpu) / max(window, min(last.time - first.time, window * 1.25))
