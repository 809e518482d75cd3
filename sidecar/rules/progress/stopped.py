"""A hang that needs no guess: the process has been stopped."""

from dataclasses import replace

from sidecar.model.findings import WHO, Draft, Evidence
from sidecar.model.kinds import Confidence
from sidecar.model.processes import WorkerSample, pool_of
from sidecar.model.timeline import Timeline
from sidecar.model.words import duration
from sidecar.rules.progress import effort
from sidecar.rules.progress.draft import hang_draft
from sidecar.rules.progress.waiting import longest_wait

STARVED_SECONDS = 5.0  # work that has waited this long is not being taken by another worker
STOPPED = ("T", "t")


def stopped_process(timeline: Timeline, at: float) -> Draft | None:
    workers = effort.alive(timeline, at)
    for sample in (each for each in workers if each.state in STOPPED):
        since = sample.time
        for earlier in reversed(timeline.between(WorkerSample, 0.0, at, sample.worker)):
            if earlier.state not in STOPPED:
                break
            since = earlier.time
        if at - since < timeline.policy.hang_after:
            continue
        wait = longest_wait(timeline, at)
        by = "a debugger" if sample.state == "t" else "a signal such as SIGSTOP"
        draft = hang_draft(
            timeline,
            since,
            at,
            f"{WHO} has been stopped for {duration(at - since)} by {by}, and serves nothing.",
            Evidence.at(since, "process", f"pid {sample.pid} entered state {sample.state}"),
            *([wait.evidence] if wait else []),
            fix=(f"Resume it with `kill -CONT {sample.pid}`, and find what stopped it.",),
        )
        pool = (each for each in workers if pool_of(each.worker) == pool_of(sample.worker))
        starved = wait is not None and at - wait.since >= STARVED_SECONDS
        return replace(
            draft,
            worker=sample.worker,
            confidence=Confidence.CERTAIN,
            next_check=None,
            failing=starved and all(each.state in STOPPED for each in pool),
        )
    return None
