"""Reads the pids controller, whose files are alike in v1 and v2."""

from sidecar.linux.cgroups import Folders, KeptFiles


class PidsController:
    def __init__(self, folders: Folders, files: KeptFiles) -> None:
        self._levels = [
            [files.require(path / f"pids.{name}") for name in ("max", "current", "events")]
            for path in folders.paths
            if (path / "pids.max").exists()
        ]
        self._refusals: int | None = None

    def advance(self) -> tuple[int, int, int] | None:
        """Use and limit where there is least room, and the forks refused since the last call."""
        limited = [
            (current.number(), int(text), events)
            for maximum, current, events in self._levels
            if (text := maximum.read().strip()) != b"max"
        ]
        if not limited:
            self._refusals = 0
            return None
        used, limit, events = min(limited, key=lambda level: level[1] - level[0])
        # Some kernels count a refusal in the cgroup that forked, others in the one that refused.
        refusals = max(int(each.table()[b"max"]) for each in (events, self._levels[0][2]))
        before, self._refusals = self._refusals, refusals
        return used, max(limit, 1), 0 if before is None else max(0, refusals - before)
