"""Rates from the samples in a timeline."""

from sidecar.model.processes import WorkerSample
from sidecar.model.timeline import Timeline

SAMPLE_GAP = 1.5


def cores_used(timeline: Timeline, worker: str, window: float, end: float | None = None) -> float:
    """A worker's mean use of CPU in the `window` seconds up to `end`, or up to now."""
    end = timeline.now if end is None else end
    last = timeline.at(WorkerSample, end, worker)
    if last is None or last.time <= end - window:
        return 0.0
    first = timeline.at(WorkerSample, end - window, worker)
    first = first or timeline.history(WorkerSample, worker)[0]
    # A busy worker's samples lie within an interval of the window's ends; an idle one has none.
    start = first.time if 0 <= end - window - first.time < SAMPLE_GAP else end - window
    finish = last.time if end - last.time < SAMPLE_GAP else end
    return (last.cpu - first.cpu) / max(finish - start, window / 2)
