"""Running counts of one route, from which both the totals and each second's share are read."""

from bisect import bisect_left
from collections import Counter

from sidecar.model.traffic import LATENCY_BOUNDS, Exemplar, Outcome, RouteCounts, RouteTotals
from sidecar.sources.wire.exchange import Exchange, traceparent_of

MAX_STATUSES = 24  # of one route; a real one has a handful


class RouteCounter:
    __slots__ = (
        "_bytes", "_ended", "_exemplars", "_latest", "_seconds", "_slowest", "_statuses",
        "_total_seconds", "buckets", "others", "protocol", "route",
    )  # fmt: skip

    def __init__(self, protocol: str, route: str) -> None:
        self.protocol, self.route = protocol, route
        self.buckets = [0] * (len(LATENCY_BOUNDS) + 1)
        self._exemplars: list[Exemplar | None] = [None] * len(self.buckets)
        self._ended: Counter[tuple[Outcome, int | None]] = Counter()
        self._total_seconds = 0.0
        self._start_window()

    def _start_window(self) -> None:
        self.others: Counter[Outcome] = Counter()  # those not answered
        self._statuses: dict[int | None, int] = {}
        self._latest: dict[int, tuple[Exchange, float]] = {}
        self._seconds = self._slowest = 0.0
        self._bytes = 0

    def answered(self, exchange: Exchange, time: float) -> None:
        seconds = time - exchange.started
        self._statuses[exchange.status] = self._statuses.get(exchange.status, 0) + 1
        self._seconds += seconds
        self._bytes += exchange.reply_bytes + exchange.request_bytes
        if seconds > self._slowest:
            self._slowest = seconds
        bucket = bisect_left(LATENCY_BOUNDS, seconds)
        self.buckets[bucket] += 1
        if exchange.traceparent:
            self._latest[bucket] = exchange, time

    def close_window(self) -> RouteCounts | None:
        answered = sum(self._statuses.values())
        if not answered and not self.others:
            return None
        for status, count in self._statuses.items():
            known = (Outcome.ANSWERED, status) in self._ended or len(self._ended) < MAX_STATUSES
            self._ended[Outcome.ANSWERED, status if known else None] += count
        self._ended.update({(outcome, None): count for outcome, count in self.others.items()})
        self._total_seconds += self._seconds
        for bucket, (exchange, time) in self._latest.items():
            if traceparent := traceparent_of(exchange):
                self._exemplars[bucket] = Exemplar(traceparent[3:35], time - exchange.started, time)
        counts = RouteCounts(
            outcomes=dict(self.others + Counter({Outcome.ANSWERED: answered})),
            statuses={status: n for status, n in self._statuses.items() if status is not None},
            seconds=self._seconds if answered else None,
            slowest=self._slowest if answered else None,
            body_bytes=self._bytes if answered else None,
        )
        self._start_window()
        return counts

    def totals(self) -> RouteTotals:
        return RouteTotals(
            protocol=self.protocol,
            route=self.route,
            ended=tuple((outcome, status, n) for (outcome, status), n in self._ended.items()),
            buckets=tuple(self.buckets),
            seconds=self._total_seconds,
            exemplars=tuple(self._exemplars),
        )
