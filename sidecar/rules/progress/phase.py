"""Whether the server is still starting, which excuses much."""

from sidecar.model.probes import Health
from sidecar.model.processes import Server
from sidecar.model.signs import Says, Sign
from sidecar.model.stacks import StackDump, ThreadStack
from sidecar.model.timeline import Timeline
from sidecar.model.traffic import Traffic

NOT_READY = (400, 503)  # what health routes answer while a model loads
SEEN_WITHIN = 60.0


def has_served(timeline: Timeline, since: float, at: float) -> bool:
    if timeline.between(Sign, since, at, Says.READY):
        return True
    if any(poll.status == 200 and poll.time <= at for poll in timeline.all(Health, since)):
        return True
    return any(
        0 in route.statuses or 200 in route.statuses  # 0 is gRPC's OK
        for source in timeline.histories(Traffic)
        for traffic in timeline.between(Traffic, since, at, source)
        for route in traffic.routes.values()
    )


def says_it_is_starting(timeline: Timeline, at: float) -> bool:
    """By its health route or its log."""
    server = timeline.at(Server, at)
    if server is None or not server.running:
        return False
    began = server.started or server.time
    said = [timeline.at(Sign, at, says) for says in (Says.STARTING, Says.LOADING)]
    last = max((sign.time for sign in said if sign and sign.time >= began), default=None)
    if last is not None and (not server.ports or timeline.histories(Health)):
        return not has_served(timeline, last, at)
    polls = (timeline.at(Health, at, route) for route in timeline.histories(Health))
    unready = any(poll and (poll.refused or poll.status in NOT_READY) for poll in polls)
    return unready and not has_served(timeline, began, at)


def has_no_port_yet(timeline: Timeline, at: float) -> bool:
    """A server that is loading looks like this, but so does one that never listens."""
    server = timeline.at(Server, at)
    if server is None or not server.running or server.ports:
        return False
    return not has_served(timeline, server.started or server.time, at)


def was_seen_to_start(timeline: Timeline, started: float, at: float) -> bool:
    """Whether we watched a process from its youth. What it did before we came is unknown."""
    server = timeline.at(Server, min(started + SEEN_WITHIN, at))
    return server is not None and server.running


def starting_thread(dump: StackDump) -> ThreadStack | None:
    return next((thread for thread in dump.working if thread.starting), None)
