"""What BentoML logs, from 1.0 to 1.4."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import UNNAMED, AccessLine, LogFormat, Message, Speaker, Traceback
from sidecar.model.signs import Says

_LOAD = Kind.MODEL_LOAD_FAILURE
_SHED = Kind.LOAD_SHEDDING
# The frames of a call to a runner or another service. A handler's own calls fail alike.
_INNER_CALL = (
    r"runner_handle.remote\.py|_bentoml_impl.client.|runner_client|in runner_handle_is_ready"
)
# A fragment may have lost its frames, and then only a handler's own would say otherwise.
_INNER_OR_UNSEEN = _INNER_CALL + r'|\A(?![\s\S]*File "(?![^"]*(?:-packages|/lib/python)))'
_GONE = (
    "ServerDisconnectedError",
    "ClientOSError",
    "ClientConnectorError",
    "ClientPayloadError",
    "UnixClientConnectorError",
    "httpx.RemoteProtocolError",
    "httpx.ReadError",
    "httpx.ConnectError",
)
_TIMED_OUT = ("TimeoutError", "httpx.ReadTimeout")
_REMOTE = "runner:{name}"

LOG = LogFormat(
    marks=(
        "BentoServer",
        "BentoML",
        "[api_server:",
        "[dev_api_server",
        "[runner:",
        "[entry_service:",
        "(scheme=http",
        "/bentoml/",
        "\\bentoml\\",
        "_bentoml_impl",
        "bentoml.exceptions",
        "[bentoml-cli]",
        "No active process found for watcher",
    ),
    speakers=(
        Speaker(r"\[runner:(?P<name>[^:\]]+):(?P<index>\d+)\]", "runner:{name}:{index}"),
        Speaker(
            r"\[(?:entry_)?service:(?P<name>[^:\]]+):(?P<index>\d+)\]", "service:{name}:{index}"
        ),
    ),
    messages=(
        Message("BentoServer from", Says.STARTING, r"Starting \w+ \w+ BentoServer"),
        Message(" initialized", Says.READY, r"\] Service \S+ initialized"),
        Message("Restarting...", Says.PLANNED_EXIT, r"[Ff]ile changed|[Cc]hanges? detected"),
        Message("Service Busy", _SHED, worker=UNNAMED),
        Message("process is overloaded", _SHED, worker=UNNAMED, within=_INNER_CALL),
        Message("process is overloaded", _SHED),
        Message("Too many requests", _SHED, worker=UNNAMED, within=_INNER_CALL),
        # Logged once a start, whether or not a request is ever refused.
        Message("max latency that is likely too low", Says.ROUTINE),
        # circus's periodic look at its workers has met a graceful stop.
        Message("already running arbiter_stop", Says.ROUTINE),
        Message("Not able to process the request in", Kind.REQUEST_TIMEOUT, worker=UNNAMED),
        # Some releases of 1.4 close their shared client with calls in flight. No process dies.
        *(
            Message(
                text, Kind.CONNECTION_DROPPED, certain=False, worker=UNNAMED, within=_INNER_CALL
            )
            for text in ("Can not write request body", "Connector is closed", "Session is closed")
        ),
        Message(
            "ServerDisconnectedError",
            Kind.CONNECTION_DROPPED,
            certain=False,
            worker=UNNAMED,
            after=Kind.CONNECTION_DROPPED,
        ),
        Message(
            "Failed to connect to runner server", Says.WORKER_UNREACHABLE, None, False, UNNAMED
        ),
        *(
            Message(text, Says.WORKER_UNREACHABLE, None, False, UNNAMED, within=_INNER_OR_UNSEEN)
            for text in _GONE
        ),
        *(
            Message(text, Kind.REQUEST_TIMEOUT, None, False, UNNAMED, within=_INNER_CALL)
            for text in _TIMED_OUT
        ),
        Message("No active process found for watcher", Says.NO_WORKER, None, False, UNNAMED),
        Message("while instantiating runner", _LOAD, r"runner '(?P<name>[^']+)'", worker=_REMOTE),
        Message("Initializing service error", _LOAD),
        Message("Failed to instantiate Triton Inference Server client", _LOAD),
        Message("Failed to load bento or import service", _LOAD),
        Message("Failed to import service", _LOAD),
        Message("ImportServiceError", _LOAD),
        Message("`serve` failed: ", _LOAD),
        Message("Failed loading Bento from directory", _LOAD),
        Message("no Models with name", _LOAD),
        Message("is not found in BentoML store", _LOAD),
        Message("Server is not ready after", _LOAD, certain=False, worker=UNNAMED),
        Message("Failed to allocate", Kind.GPU_UNAVAILABLE, r"allocate \S+ GPUs for", False),
        Message("No known supported resource available", Kind.CPU_FALLBACK, certain=False),
        Message("Exception on runner", Kind.HANDLER_ERROR),
        Message(
            "exception occurred in remote runner",
            Kind.HANDLER_ERROR,
            r"remote runner (?P<name>[^\s:]+)",
            worker=_REMOTE,
        ),
        # These are answered with a 4xx: the caller's mistake.
        *(
            Message(f"bentoml.exceptions.{name}", Says.ROUTINE, within=r"Exception on /")
            for name in ("BadInput", "InvalidArgument", "NotFound", "UnprocessableEntity")
        ),
        Message(
            "ValidationError", Says.ROUTINE, within=r"in (?:from_http_request|parse_request)\n"
        ),
        Message("Exception on /", Kind.HANDLER_ERROR, worker=UNNAMED, within=_INNER_CALL),
        Message("Exception on /", Kind.HANDLER_ERROR),
        Message("Error caught in API function", Kind.HANDLER_ERROR),
        Message("Error processing batch requests", Kind.HANDLER_ERROR),
        Message("Task(", Kind.HANDLER_ERROR, r"Task\(\S+\) \S+ failed"),
    ),
    tracebacks=(
        Traceback(r"in (?:init_local|create_instance|import_service|_init_local)\n", _LOAD),
        Traceback(r"in (?:api_endpoint|inner|infer_batch|infer_single)\n", Kind.HANDLER_ERROR),
    ),
    access=(
        AccessLine(
            " (scheme=",
            # Calls between its processes go over a unix socket, and show "_" for the peer.
            r" \(scheme=(?:(?<=(?P<inner>_) \(scheme=))?\w++,method=(?P<method>\w*+),"
            r"path=(?P<path>[^,\n]*+)[^)\n]*+\) \(status=(?P<status>\d++)[^)\n]*+\)"
            r"(?: (?P<ms>[\d.]++)ms)?",
            reasons=(
                Message("(status=503,type=application/vnd.bentoml.error", _SHED),
                Message("(status=429", _SHED),
                Message("(status=504", Kind.REQUEST_TIMEOUT, r"_ \(scheme"),
                Message("(status=504", Kind.REQUEST_TIMEOUT, worker=UNNAMED),
            ),
        ),
    ),
)
