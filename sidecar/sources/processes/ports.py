"""Which listening sockets are the server's."""

from collections.abc import Iterable, Sequence

from sidecar.linux import listeners, procfs


class Ports:
    def __init__(self, wanted: Sequence[int]) -> None:
        self._wanted = wanted
        self._ours: dict[int, bool] = {}  # by inode, so that each listener is looked for once
        self.denied = False

    def forget(self) -> None:
        self._ours.clear()

    def read(self, main: int, pids: Iterable[int]) -> tuple[tuple[str, int], ...]:
        table = listeners.listening(main)
        if self._wanted:
            bound = {address for address in table.values() if address[1] in self._wanted}
            unbound = set(self._wanted) - {port for _, port in bound}
            return tuple(sorted(bound | {("127.0.0.1", port) for port in unbound}))
        if table.keys() - self._ours.keys():
            held = self._held(pids)
            self._ours = {inode: inode in held for inode in table}
        return tuple(sorted({table[inode] for inode in table if self._ours[inode]}))

    def _held(self, pids: Iterable[int]) -> set[int]:
        held, denied = set(), False
        for pid in pids:
            try:
                held |= procfs.socket_inodes(pid)
            except PermissionError:
                denied = True
            except OSError:
                continue
        self.denied = denied and not held
        return held
