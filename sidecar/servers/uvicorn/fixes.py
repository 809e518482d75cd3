"""uvicorn's remedies. They also serve a server that embeds it and has none of its own."""

from collections.abc import Iterator

from sidecar.model.advice import Case, Fix
from sidecar.model.kinds import Kind
from sidecar.servers.fixes import MEMORY_KINDS, fewer_threads, less_memory


def _own(kind: Kind, text: str) -> Fix:
    """A remedy that names a flag, which a server that embeds uvicorn does not take."""
    return Fix(kind, text, server="uvicorn")


def _memory(case: Case) -> Iterator[str]:
    if (case.number("--workers") or 1) > 1:
        yield case.fill("Lower --workers{now:--workers}: each loads its own copy of the model.")


_AT_ONCE = "Bound the requests in memory at once with --limit-concurrency{now:--limit-concurrency}."
_THREADS = (
    "Set OMP_NUM_THREADS{now:OMP_NUM_THREADS} so that it times --workers{now:--workers} fits the "
    "cores that the server may use."
)

FIXES = (
    *less_memory(_memory),
    *(_own(kind, _AT_ONCE) for kind in MEMORY_KINDS),
    *fewer_threads(_THREADS, server="uvicorn"),
    _own(
        Kind.MEMORY_GROWTH,
        "Until the leak is mended, recycle workers with --limit-max-requests"
        "{now:--limit-max-requests}. That needs --workers of 2 or more: a lone one just exits.",
    ),
    _own(
        Kind.LOAD_SHEDDING,
        "Raise --limit-concurrency{now:--limit-concurrency}, which counts idle keep-alive "
        "connections too, or --workers{now:--workers}.",
    ),
    _own(
        Kind.OVERLOAD,
        "Raise --workers{now:--workers}, up to the number of cores, if memory allows. "
        "--limit-concurrency{now:--limit-concurrency} refuses the excess at once with 503.",
    ),
    _own(
        Kind.WORKER_TIMEOUT,
        "Raise --timeout-worker-healthcheck{now:--timeout-worker-healthcheck}, which needs uvicorn "
        "0.37 or later: a worker that holds the GIL, or imports, for that long is killed.",
    ),
    _own(
        Kind.WORKER_HANG,
        "uvicorn has no request time-out and never replaces a hung worker: give the call a "
        "time-out of its own, and restart the server.",
    ),
    _own(
        Kind.KEEPALIVE_RACE,
        "Raise --timeout-keep-alive{now:--timeout-keep-alive} above the idle time of callers and "
        "proxies: --timeout-keep-alive 75.",
    ),
    _own(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "Set --timeout-graceful-shutdown{now:--timeout-graceful-shutdown} above the slowest "
        "request, and the platform's grace period above that.",
    ),
    _own(
        Kind.MODEL_RELOAD_STALL,
        "Raise --limit-max-requests{now:--limit-max-requests}, so that workers reload less often.",
    ),
    _own(
        Kind.MODEL_LOAD_FAILURE,
        "Run the same command with --workers 1 to see the error of the import or the lifespan "
        "once and in full.",
    ),
    Fix(
        Kind.KEEPALIVE_MID_REQUEST,
        "Use uvicorn 0.27.1 or later: pip install 'uvicorn>=0.27.1'. Before it, the keep-alive "
        "timer can fire during a request that passes through BaseHTTPMiddleware.",
    ),
    _own(
        Kind.EVENT_LOOP_BLOCKED,
        "Declare the handler with plain `def`, so that it runs in a thread, or wrap the call in "
        "`await asyncio.to_thread(...)`.",
    ),
)
