"""LitServe, 0.2: the user's script, its forks that serve HTTP, and spawned inference workers."""

from collections.abc import Iterator, Mapping

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.model.messages import LogFormat, Message
from sidecar.model.options import Option
from sidecar.model.polling import Polling, Route
from sidecar.model.processes import Respawn
from sidecar.model.profile import Process, Profile, Role
from sidecar.model.settings import Means, Setting
from sidecar.model.signs import Says
from sidecar.model.words import SIGNAL_NUMBERS
from sidecar.servers.fixes import pool_sizing
from sidecar.servers.scripts import file_using, is_child_of_main, is_fork, is_spawned
from sidecar.servers.source_code import Code

# Keyword arguments of LitServer, of its run(), and of the LitAPI, whose class may have any name.
SERVER_OPTIONS = (
    Option("workers_per_device", "1"),
    Option("timeout", "30", means=Means.REQUEST_TIMEOUT),
    Option("restart_workers", "false"),
    Option("accelerator", "auto"),
    Option("healthcheck_path", "/health"),
)
RUN_OPTIONS = (Option("port", "8000"), Option("num_api_servers"))
API_OPTIONS = (Option("max_batch_size"), Option("batch_timeout"))


def settings(main: Process, workers: Mapping[str, Process]) -> Iterator[Setting]:
    path = file_using(main, "litserve", "LitServer")
    if not path or not (code := Code.read(main, path)):
        return
    classes = [getattr(node, "name", "") for node in code.tree.body]
    for options, callees in (
        (SERVER_OPTIONS, ["LitServer"]),
        (RUN_OPTIONS, ["run"]),
        (API_OPTIONS, ["LitServer", "__init__", *classes]),
    ):
        calls = list(code.calls(*callees))
        for option in options:
            yield from option.settle(*(code.argument(call, option.name) for call in calls))


LOG = LogFormat(
    marks=("litserve", "LitServe", "LitAPI", "inference-worker"),
    messages=(
        Message("Swagger UI is available at", Says.READY),
        Message("Shutting down LitServe...", Says.STOPPING),
        Message("died; shutting down", Says.WORKER_DIED),
        Message("is dead. Restarting it", Says.WORKER_DIED),
        Message("Did not terminate gracefully", Says.AFTERMATH),
        Message("Error setting up worker", Kind.MODEL_LOAD_FAILURE),
        Message("One or more workers failed to start", Kind.MODEL_LOAD_FAILURE),
        Message("was waiting in the queue for too long", Kind.REQUEST_TIMEOUT),
        Message("LitAPI ran into an error while processing", Kind.HANDLER_ERROR),
        Message("Error while handling request:", Kind.HANDLER_ERROR),
        Message("Error handling streaming request:", Kind.HANDLER_ERROR),
        Message("Error during batch token generation", Kind.HANDLER_ERROR),
        Message("Error in response_queue_to_buffer", Says.AFTERMATH),
        Message("Request evicted for the uid", Kind.CLIENT_DISCONNECT, certain=False),
    ),
    chores=("/", "/info"),
)

_WORKERS = "LitServer's workers_per_device{now:workers_per_device}"
_BATCH = "max_batch_size{now:max_batch_size}"
_RESTART = (
    "Pass restart_workers=True to LitServer{now:restart_workers}: without it one dead worker stops "
    "the server, which hangs for 30 s first."
)

FIXES = (
    *pool_sizing(workers=_WORKERS, holds="the model", batch=_BATCH, batch_wait="batch_timeout"),
    Fix(Kind.WORKER_CRASH, _RESTART),
    Fix(Kind.WORKER_LOST, _RESTART),
    Fix(
        Kind.WORKER_HANG,
        "Restart it: timeout limits only the wait in the queue, and /health stays 200.",
    ),
    Fix(Kind.WORKER_TIMEOUT, "LitServe has no setting for this: shorten the call that blocks."),
    Fix(
        Kind.EVENT_LOOP_BLOCKED,
        "With enable_async=True predict must not block; or raise run()'s num_api_servers.",
    ),
    Fix(Kind.MODEL_LOAD_FAILURE, "Mend the LitAPI's setup(), which runs in each worker."),
    Fix(
        Kind.PROBE_KILL,
        "Nothing answers until every setup() is done: add a startupProbe on /health.",
    ),
    Fix(
        Kind.REQUEST_TIMEOUT,
        f"These waited in the queue: raise {_WORKERS} or {_BATCH}, or let them wait longer with "
        "LitServer's timeout{now:timeout}.",
    ),
    Fix(
        Kind.KEEPALIVE_RACE,
        "Pass run() a timeout_keep_alive above the idle time-out of the proxy in front.",
    ),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "LitServe drains on SIGINT but not on SIGTERM: set STOPSIGNAL SIGINT.",
    ),
    Fix(
        Kind.CPU_FALLBACK,
        'Pass accelerator="cuda"{now:accelerator}, and move the model to setup()\'s device.',
    ),
)


def identify(process: Process) -> Role | None:
    if not is_child_of_main(process):
        return None
    if is_spawned(process):
        return Role("inference")
    # The queue manager and the HTTP servers, which look alike and are never replaced.
    return Role("frontend", respawn=Respawn.NEVER) if is_fork(process) else None


PROFILE = Profile(
    name="litserve",
    title="LitServe",
    versions=("0.2", "0.2"),
    recognise=lambda process, family: bool(file_using(process, "litserve", "LitServer")),
    identify=identify,
    distributions=("litserve",),
    embeds=("uvicorn",),
    settings=settings,
    log=LOG,
    polling=Polling(
        health=Route(
            "/health", 8000, "port", when=lambda given: given.get("healthcheck_path") == "/health"
        )
    ),
    fixes=FIXES,
    stop_signal=SIGNAL_NUMBERS["SIGINT"],  # SIGTERM leaves its children serving
)
