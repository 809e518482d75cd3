"""uvicorn: one process, or with --workers or --reload a parent of spawned workers."""

from collections.abc import Sequence

from sidecar.model.profile import HELPER, Process, Profile, Role, program


def recognise(process: Process, family: Sequence[Process]) -> bool:
    if program(process.argv) == "fastapi":
        return "run" in process.argv or "dev" in process.argv
    return program(process.argv) == "uvicorn"


def identify(process: Process) -> Role | None:
    command = " ".join(process.argv)
    if "multiprocessing.resource_tracker" in command:
        return HELPER
    parent = process.parent
    if "multiprocessing.spawn" not in command or parent is None or not recognise(parent, ()):
        return None
    # The parent waits out a ping that is in flight before it replaces a worker.
    return Role("worker", respawn_within=15.0)


PROFILE = Profile(
    name="uvicorn",
    title="uvicorn",
    recognise=recognise,
    identify=identify,
    distributions=("uvicorn",),
)
