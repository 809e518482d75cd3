"""Keeps the tap's CPU within its budget, by following fewer connections."""

from sidecar.linux.bpf import SHARES, share_of

SAVED_SECONDS = 10.0  # of unspent budget that a burst may use, so that it is still seen whole
MARGIN = 0.8


class Budget:
    def __init__(self, cores: float) -> None:
        self._cores = cores
        self._credit = cores * SAVED_SECONDS
        self.shares, self.first = SHARES, 0

    @property
    def coverage(self) -> float:
        return self.shares / SHARES

    def admits(self, peer_port: int) -> bool:
        return share_of(peer_port, self.first) < self.shares

    def spend(self, cpu: float, seconds: float, *, overrun: bool) -> bool:
        """Returns whether the filter must change. `overrun`: the ring dropped packets."""
        before = self.shares, self.first
        allowed = self._cores * seconds
        self._credit = min(self._credit + allowed - cpu, self._cores * SAVED_SECONDS)
        if overrun or (self._credit < 0 and cpu > allowed):
            if self.shares == 1:  # one connection alone is too much: follow others instead
                self.first = (self.first + 1) % SHARES
            fits = min(MARGIN * allowed / cpu, 0.5 if overrun else 1) if cpu else 0.5
            self.shares = max(1, int(self.shares * fits))
        elif self._credit > 0 and cpu < allowed / 2:
            self.shares = min(SHARES, self.shares * 3 // 2 + 1)
        return (self.shares, self.first) != before
