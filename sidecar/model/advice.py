"""How a profile words a fix, from a finding and the server's present settings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sidecar.model.findings import Draft
from sidecar.model.kinds import Kind
from sidecar.model.processes import Server, pool_of
from sidecar.model.settings import Setting
from sidecar.model.timeline import Timeline


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


@dataclass(frozen=True, slots=True)
class Case:
    """What a fix may draw on."""

    draft: Draft
    timeline: Timeline

    @property
    def version(self) -> str | None:
        server = self.timeline.latest(Server)
        return server.version if server else None

    def setting(self, name: str) -> Setting | None:
        """The value for the finding's worker, else the one for the whole server."""
        scope = pool_of(self.draft.worker) if self.draft.worker else None
        own = self.timeline.latest(Setting, (name, scope))
        return own or self.timeline.latest(Setting, (name, None))

    def now(self, name: str) -> str:
        """Such as " (now 30, from --timeout)"; empty when the value is unknown."""
        setting = self.setting(name)
        return f" (now {setting.value}, from {setting.origin})" if setting else ""


@dataclass(frozen=True, slots=True)
class Fix:
    """A server's own remedy for a kind. In a text, `{now:NAME}` becomes `Case.now(NAME)`."""

    kind: Kind
    text: str | Callable[[Case], Iterable[str]]
    since: str | None = None  # the first version that it suits
    before: str | None = None  # the first that it does not; an unknown version suits every fix

    def word(self, case: Case) -> Iterable[str]:
        if case.draft.kind is not self.kind or not self._suits(case.version):
            return ()
        if callable(self.text):
            return self.text(case)
        return (re.sub(r"\{now:([^}]+)\}", lambda match: case.now(match[1]), self.text),)

    def _suits(self, version: str | None) -> bool:
        if version is None:
            return True
        key = version_key(version)
        too_old = self.since is not None and key < version_key(self.since)
        too_new = self.before is not None and key >= version_key(self.before)
        return not too_old and not too_new
