"""What TGI's launcher, router and shards log."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import LogFormat, Message
from sidecar.model.signs import Says

_SIGNALED = "process was signaled to shutdown with signal"

MESSAGES = (
    Message("text_generation_launcher", Says.STARTING, r"Args \{"),
    Message("Starting shard", Says.LOADING),
    Message("text_generation_router", Says.READY, r"Connected\b(?! to)"),
    Message("text_generation_router", Says.PROGRESS, r": Success\b"),
    Message("signal received, starting graceful shutdown", Says.STOPPING),
    Message("Terminating webserver", Says.STOPPING),
    Message("Shutting down shards", Says.ROUTINE),
    Message("Waiting for shard to be ready", Says.WAITING),
    Message("Input validation error", Says.ROUTINE),
    Message("text_generation_router", Says.ROUTINE, r"`inputs`.* must (?:be|have) "),
    Message("Killing webserver", Kind.SHUTDOWN_DROPS_REQUESTS, certain=False),
    Message("no permits available", Kind.LOAD_SHEDDING),
    Message("Model is overloaded", Kind.LOAD_SHEDDING),
    Message("Not enough memory to handle", Kind.GPU_OOM),
    Message("Out of available cache blocks", Kind.KV_CACHE_PRESSURE),
    Message("NotEnoughCUDADevices", Kind.GPU_UNAVAILABLE),
    Message("not enough cuda devices", Kind.GPU_UNAVAILABLE),
    Message("is only available on GPU", Kind.GPU_UNAVAILABLE),
    Message(
        _SIGNALED,
        Says.WORKER_DIED,
        r"with signal (?P<signal>\d+).*rank=(?P<index>\d+)",
        worker="shard:{index}",
    ),
    Message(_SIGNALED, Says.WORKER_DIED, r"with signal (?P<signal>\d+)"),
    Message("Shard complete standard error output", Says.AFTERMATH),
    Message(" crashed", Says.WORKER_DIED, r"Shard (?P<index>\d+) crashed", worker="shard:{index}"),
    Message("Webserver Crashed", Says.AFTERMATH, during=Says.STARTING),
    Message("Webserver Crashed", Says.WORKER_DIED, worker="router:0"),
    Message(" failed to start", Says.AFTERMATH, r"Shard \d+ failed", after=Says.WORKER_DIED),
    Message(" failed to start", Kind.MODEL_LOAD_FAILURE, r"Shard \d+ failed to start"),
    Message("Error when initializing model", Kind.MODEL_LOAD_FAILURE),
    Message("Download encountered an error", Kind.MODEL_LOAD_FAILURE),
    Message("Method Warmup encountered an error", Kind.MODEL_LOAD_FAILURE),
    Message("Warmup(Generation(", Kind.MODEL_LOAD_FAILURE),
    Message("Unable to warmup the Python model shards", Kind.MODEL_LOAD_FAILURE),
    Message("Error: ArgumentValidation", Kind.MODEL_LOAD_FAILURE),
    Message("Error: ShardCannotStart", Says.AFTERMATH),
    Message("Error: ShardFailed", Says.AFTERMATH),
    Message("Error: WebserverFailed", Says.AFTERMATH),
    Message("Error: DownloadError", Says.AFTERMATH),
    Message("Server error: transport error", Says.WORKER_UNREACHABLE),
    Message("Server error: error trying to connect", Says.WORKER_UNREACHABLE),
    Message(" encountered an error", Kind.HANDLER_ERROR, r"Method \w+ encountered an error"),
    Message("Request failed during generation", Kind.HANDLER_ERROR),
    Message("Entry response channel error", Kind.CLIENT_DISCONNECT, certain=False),
    Message("Failed to send event. Receiver dropped", Kind.CLIENT_DISCONNECT, certain=False),
)

LOG = LogFormat(
    marks=(
        *("text_generation_launcher", "text_generation_router", "text_generation_client"),
        *("text_generation_server", "text-generation-server", "shard-manager", "ShardCannotStart"),
    ),
    messages=MESSAGES,
)
