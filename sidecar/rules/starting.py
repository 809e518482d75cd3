"""Tells a start-up's burst of CPU from work on requests."""

from sidecar.model.processes import WorkerStarted
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import pending
from sidecar.model.usage import cores_used
from sidecar.rules.progress.phase import has_served, says_it_is_starting

UNPROVEN_SECONDS = 60.0  # how long a worker that has never rested is taken to be loading
REST_SECONDS = 2.0
RESTING_CORES = 0.05


def is_starting(timeline: Timeline, worker: str, at: float) -> bool:
    """Whether the work that began at `at` is, or may be, the worker's own start."""
    start, now = timeline.latest(WorkerStarted, worker), timeline.now
    if start is None:
        return False
    if start.started > at or says_it_is_starting(timeline, now):
        return True
    if has_served(timeline, start.started, at + REST_SECONDS):
        return False
    if now - start.started > UNPROVEN_SECONDS:
        return False
    # With no sight of replies, requests that come and go show that it serves.
    before, after = pending(timeline, at), pending(timeline)
    if before and after and before.oldest and after.oldest:
        return after.oldest[0].started <= at
    moments = range(int(start.time + REST_SECONDS) + 1, int(at) + 1)
    return not any(
        cores_used(timeline, worker, REST_SECONDS, moment) < RESTING_CORES for moment in moments
    )
