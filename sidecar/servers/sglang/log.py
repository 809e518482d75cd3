"""What SGLang logs. Every rank prints the same, so events that they share name no worker."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import UNNAMED, LogFormat, Message, Speaker, Traceback
from sidecar.model.signs import Says

_SCHEDULER_RAISED = "Scheduler hit an exception"

MESSAGES = (
    Message("server_args=ServerArgs(", Says.STARTING),
    Message("Load weight begin", Says.LOADING),
    Message("The server is fired up and ready to roll", Says.READY),
    Message("Draining requests and shutting down", Says.STOPPING),
    Message("Gracefully exiting...", Says.ROUTINE),
    Message("Health check request received during shutdown", Says.ROUTINE),
    Message(
        "Decode batch",
        Says.MEASURES,
        r"#running-req: (?P<running>\d+),.*?token usage: (?P<kv_cache_used>[\d.]+),"
        r".*?gen throughput \(token/s\): (?P<tokens_per_second>[\d.]+), #queue-req: "
        r"(?P<waiting>\d+)",
    ),
    Message("Decode batch", Says.PROGRESS),
    Message("Prefill batch", Says.PROGRESS),
    # The first says "out of memory", and means the KV cache.
    Message("Decode out of memory happened", Kind.KV_CACHE_PRESSURE, worker=UNNAMED),
    Message("KV cache pool is full. Retract requests", Kind.KV_CACHE_PRESSURE, worker=UNNAMED),
    Message("Prefill out of memory. Try to lower", Kind.KV_CACHE_PRESSURE, worker=UNNAMED),
    Message("Decode out of memory. Try to lower", Kind.KV_CACHE_PRESSURE, worker=UNNAMED),
    Message("Out of memory. Try to lower your batch size", Kind.KV_CACHE_PRESSURE, worker=UNNAMED),
    Message("it fits the KV memory pool only once", Kind.KV_CACHE_PRESSURE, worker=UNNAMED),
    Message("Please try to increase --mem-fraction-static", Kind.GPU_OOM),
    Message("The memory capacity is unbalanced", Kind.GPU_HELD, certain=False, worker=UNNAMED),
    Message("No accelerator (CUDA", Kind.GPU_UNAVAILABLE),
    Message("Watchdog timeout (", Kind.WORKER_TIMEOUT),
    Message("watchdog timeout (", Kind.WORKER_HANG, r"soft=True"),
    Message("watchdog timeout (", Kind.WORKER_TIMEOUT),
    # Whichever process is stuck, and also behind a long prefill.
    Message(
        "couldn't get a response from detokenizer",
        Kind.WORKER_HANG,
        certain=False,
        worker=UNNAMED,
        undone_by=Says.PROGRESS,
    ),
    Message(
        ") crashed with exit code",
        Says.WORKER_DIED,
        r"\(pid=(?P<pid>\d+)\) crashed with exit code (?P<code>-?\d+)",
    ),
    Message(
        "Scheduler or DataParallelController",
        Says.WORKER_DIED,
        r"Controller (?P<pid>\d+) terminated with (?P<code>-?\d+)",
    ),
    Message(
        "Child process unexpectedly failed with",
        Says.WORKER_DIED,
        r"exit ?code[ =](?P<wait_status>\d+)\. pid=(?P<pid>\d+)",
    ),
    Message(
        "scheduler died during initialization (exit code: -",
        Says.WORKER_DIED,
        r"Rank (?P<index>\d+) .*exit code: (?P<code>-\d+)",
        worker="scheduler:{index}",
    ),
    Message("scheduler died during initialization", Kind.MODEL_LOAD_FAILURE),
    Message("scheduler is dead. Please check", Kind.MODEL_LOAD_FAILURE, certain=False),
    Message("] Exit code: -", Says.WORKER_DIED, r"Exit code: (?P<code>-\d+)"),
    Message("Capture cuda graph failed", Kind.MODEL_LOAD_FAILURE),
    Message("Initialization failed. warmup error", Kind.MODEL_LOAD_FAILURE),
    Message("Initialization failed. Please see the error", Kind.MODEL_LOAD_FAILURE),
    Message("other ranks that didn't finish loading", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message(
        _SCHEDULER_RAISED,
        Kind.MODEL_LOAD_FAILURE,
        worker=UNNAMED,
        within=r"scheduler = Scheduler\(|in load_model|in init_\w+",
    ),
    Message(_SCHEDULER_RAISED, Kind.WORKER_CRASH),
    Message("TpModelWorkerClient hit an exception", Kind.WORKER_CRASH),
    Message("DetokenizerManager hit an exception", Kind.WORKER_CRASH, worker="detokenizer:0"),
    Message("TokenizerManager hit an exception", Kind.WORKER_CRASH),
    Message("DataParallelController hit an exception", Kind.WORKER_CRASH),
    Message("It usually means one child failed", Says.WORKER_UNREACHABLE),
    Message("It usually means the child failed", Says.WORKER_UNREACHABLE),
    Message("Received SIGQUIT from a child process", Says.WORKER_UNREACHABLE),
    Message("Pyspy failed to dump", Says.AFTERMATH),
    Message("The request queue is full", Kind.LOAD_SHEDDING, worker=UNNAMED),
    Message("Request waiting timeout reached", Kind.REQUEST_TIMEOUT, worker=UNNAMED),
    Message("Request running timeout reached", Kind.REQUEST_TIMEOUT, worker=UNNAMED),
    Message("Request is disconnected from the client side", Kind.CLIENT_DISCONNECT, certain=False),
    Message("[http_server] Client disconnected", Kind.CLIENT_DISCONNECT, certain=False),
    Message("is longer than the model's context length", Says.ROUTINE),
)

LOG = LogFormat(
    marks=(
        *("/sglang/", "sglang.", "ServerArgs(", "#running-req:", "#retracted_reqs", " TP0] "),
        *(_SCHEDULER_RAISED, "response from detokenizer", "--mem-fraction-static"),
    ),
    messages=MESSAGES,
    tracebacks=(
        Traceback(
            r"(?:graph_runner|scheduler|tp_worker)\.py.*in __init__", Kind.MODEL_LOAD_FAILURE
        ),
        Traceback(r"in _?launch_subprocesses|in prepare_server_args", Kind.MODEL_LOAD_FAILURE),
    ),
    speakers=(Speaker(r"\d TP(?P<index>\d+)\] ", "scheduler:{index}"),),
    chores=("/health_generate", "/(?:get_)?(?:model|server)_info", "/v1/models"),
)
