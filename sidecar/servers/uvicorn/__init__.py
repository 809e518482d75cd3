"""uvicorn: one process, or with --workers or --reload a parent of spawned workers."""

from collections.abc import Sequence

from sidecar.model.profile import HELPER, Process, Profile, Role, program
from sidecar.servers.uvicorn.fixes import FIXES
from sidecar.servers.uvicorn.log import LOG
from sidecar.servers.uvicorn.settings import TRAPS, read_settings, script_of


def recognise(process: Process, family: Sequence[Process]) -> bool:
    if program(process.argv) == "fastapi":
        return "run" in process.argv or "dev" in process.argv
    return program(process.argv) == "uvicorn" or "uvicorn.run(" in _script(process)


def _script(process: Process) -> str:
    path = script_of(process)
    return (process.read(path) or "") if path else ""


def identify(process: Process) -> Role | None:
    command = " ".join(process.argv)
    if "multiprocessing.resource_tracker" in command:
        return HELPER
    parent = process.parent
    if "multiprocessing.spawn" not in command or parent is None or not recognise(parent, ()):
        return None
    # The parent waits out a ping that is in flight before it replaces a worker.
    return Role("worker", respawn_within=15.0, load_failure_codes=(3,))


PROFILE = Profile(
    name="uvicorn",
    title="uvicorn",
    recognise=recognise,
    identify=identify,
    distributions=("uvicorn",),
    log=LOG,
    settings=read_settings,
    fixes=FIXES,
    traps=TRAPS,
)
