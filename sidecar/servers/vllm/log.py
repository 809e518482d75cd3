"""What vLLM logs, with the V0 engine (to 0.10) and the V1 engine."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import UNNAMED, LogFormat, Message, Speaker, Traceback
from sidecar.model.signs import Says

_STATS = "Avg generation throughput"

LIFE = (
    Message("vLLM API server version", Says.VERSION, r"server version (?P<version>\d\S*)"),
    Message("vLLM server version", Says.VERSION, r"server version (?P<version>\d[^\s,]*)"),
    Message("LLM engine (v", Says.VERSION, r"LLM engine \(v(?P<version>\d[^)]*)\)"),
    Message("vLLM API server version", Says.STARTING),
    Message("vLLM server version", Says.STARTING),
    Message("LLM engine (v", Says.LOADING, r"Initializing an? "),
    Message("Starting to load model", Says.LOADING),
    Message("Loading safetensors checkpoint shards", Says.LOADING),
    Message("Waiting for output from MQLLMEngine", Says.WAITING, during=Says.STARTING),
    Message("core engine proc(s) to", Says.WAITING),
    Message("Waiting for creating a placement group", Says.WAITING),
    Message("Starting vLLM API server", Says.READY),
    Message("Starting vLLM server on", Says.READY),
    Message("[shutdown] API server: shutdown triggered", Says.STOPPING),
    Message("Shutting down FastAPI HTTP server", Says.STOPPING),
    # Its handler of SIGTERM raises this only until the API is up.
    Message("KeyboardInterrupt: terminated", Kind.PROBE_KILL, certain=False, worker=UNNAMED),
    Message("KeyboardInterrupt: MQLLMEngine terminated", Says.ROUTINE),
    Message("Found ulimit of", Says.ROUTINE),
    Message("Engine is gracefully shutting down", Says.STOPPING),
)

STATISTICS = (
    Message(
        _STATS,
        Says.MEASURES,
        r"prompt throughput: (?P<prompt_tokens_per_second>[\d.]+) tokens/s, "
        r"Avg generation throughput: (?P<tokens_per_second>[\d.]+) tokens/s, "
        r"Running: (?P<running>\d+) reqs, (?:Swapped: \d+ reqs, )?"
        r"(?:Waiting|Pending): (?P<waiting>\d+) reqs, "
        r".*?KV cache usage: (?P<kv_cache_used_percent>[\d.]+)%",
    ),
    # Preemption is not logged, and requests also wait for --max-num-seqs.
    Message(
        _STATS,
        Kind.KV_CACHE_PRESSURE,
        r"generation throughput: (?!0\.0 ).*(?:Waiting|Pending): [1-9].*?KV cache usage: "
        r"(?:9[5-9]|100)\.",
        certain=False,
        worker=UNNAMED,
    ),
    Message(_STATS, Says.PROGRESS, r"throughput: (?!0\.0 )"),
)

MEMORY = (
    Message("on startup is less than desired GPU memory", Kind.GPU_HELD, certain=False),
    Message("on startup is less than the engine's", Kind.GPU_HELD, certain=False),
    Message("Error in memory profiling. Initial free memory", Kind.GPU_HELD, certain=False),
    Message("No available memory for the cache blocks", Kind.GPU_OOM),
    Message("is larger than the available KV cache", Kind.GPU_OOM),
    Message("tokens that can be stored in KV cache", Kind.GPU_OOM),
    Message("CUDA out of memory occurred when warming up", Kind.GPU_OOM),
    Message("because there is not enough KV cache space", Kind.KV_CACHE_PRESSURE),
    Message("not enough kv cache blocks to run the entire", Kind.KV_CACHE_PRESSURE),
    Message("Aborted due to the lack of CPU swap space", Kind.KV_CACHE_PRESSURE),
    Message("Failed to infer device type", Kind.GPU_UNAVAILABLE),
    Message("vLLM is running on UnspecifiedPlatform", Kind.GPU_UNAVAILABLE, certain=False),
    Message("exceeds the total number of available GPUs", Kind.GPU_UNAVAILABLE),
    Message("is larger than the number of available GPUs", Kind.GPU_UNAVAILABLE),
    Message("Current node has no GPU available", Kind.GPU_UNAVAILABLE),
    Message("Cannot provide a placement group", Kind.GPU_UNAVAILABLE, certain=False),
)

_SILENT_PEER = "No available shared memory broadcast block found"

STALLS = (
    Message("RPC call to", Kind.WORKER_TIMEOUT, r"RPC call to \w+ timed out", worker=UNNAMED),
    Message("Engine iteration timed out", Kind.WORKER_TIMEOUT, worker=UNNAMED),
    Message("No heartbeat received from MQLLMEngine", Kind.WORKER_TIMEOUT, worker=UNNAMED),
    Message("RayChannelTimeoutError", Kind.WORKER_TIMEOUT, worker=UNNAMED),
    Message("Health check timed out after", Kind.WORKER_HANG, certain=False, worker=UNNAMED),
    Message(_SILENT_PEER, Says.WAITING, during=Says.STARTING),
    Message(_SILENT_PEER, Kind.WORKER_HANG, certain=False, worker=UNNAMED, undone_by=Says.PROGRESS),
)

DEATHS = (
    # The engine ends after any worker's death or error, which is then the one to name.
    *(
        Message(literal, Says.AFTERMATH, after=cause)
        for literal in ("Engine core proc", "engine core exited unexpectedly")
        for cause in (Says.WORKER_DIED, Kind.WORKER_CRASH, Kind.WORKER_TIMEOUT)
    ),
    Message(
        "Engine core proc",
        Says.WORKER_DIED,
        r"EngineCore_(?:DP)?(?P<index>\d+) died",
        worker="engine:{index}",
    ),
    Message("Engine core proc", Says.WORKER_DIED, r"died unexpectedly", worker="engine:0"),
    Message("engine core exited unexpectedly", Says.WORKER_DIED, worker="engine:0"),
    Message(
        "Worker proc VllmWorker",
        Says.WORKER_DIED,
        r"VllmWorker-(?P<index>\d+) died unexpectedly(?: \(exit code: (?P<code>-?\d+))?",
        worker="worker:{index}",
    ),
    Message(
        "died, exit code:",
        Says.WORKER_DIED,
        r"pid (?P<pid>\d+) died, exit code: (?P<code>-?\d+)",
        worker=UNNAMED,
    ),
    Message(
        ") died with exit code",
        Says.WORKER_DIED,
        r"PID: (?P<pid>\d+)\) died with exit code (?P<code>-?\d+)",
        worker=UNNAMED,
    ),
    Message("Engine process (pid", Says.WORKER_DIED, r"\(pid (?P<pid>\d+)\) died", worker=UNNAMED),
    Message("Failed core proc(s): {'", Says.WORKER_DIED, r"': -(?P<signal>\d+)", worker="engine:0"),
    Message("EngineCore failed to start", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message("WorkerProc failed to start", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message("WorkerProc initialization failed", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message("Engine core initialization failed", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message("Engine process failed to start", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message("Timed out waiting for engine core processes", Kind.MODEL_LOAD_FAILURE, worker=UNNAMED),
    Message("fatal error", Says.AFTERMATH, r"EngineCore encountered", after=Says.WORKER_DIED),
    Message("EngineCore encountered a fatal error", Kind.WORKER_CRASH, worker=UNNAMED),
    Message("EngineCore hit an exception", Kind.WORKER_CRASH, worker=UNNAMED),
    Message("WorkerProc hit an exception", Kind.WORKER_CRASH, worker=UNNAMED),
    Message("Engine background task failed", Kind.WORKER_CRASH, worker=UNNAMED),
    Message("Exception in worker VllmWorkerProcess", Kind.WORKER_CRASH, worker=UNNAMED),
    Message("EngineDeadError", Says.WORKER_UNREACHABLE, worker=UNNAMED),
    Message("is already dead, terminating server", Says.WORKER_UNREACHABLE, worker=UNNAMED),
    Message("Engine loop has died", Says.WORKER_UNREACHABLE, worker=UNNAMED),
    Message("Engine loop is not running", Says.WORKER_UNREACHABLE, worker=UNNAMED),
    Message("Background loop has errored already", Says.WORKER_UNREACHABLE, worker=UNNAMED),
    Message("AsyncLLM output_handler failed", Says.AFTERMATH),
    Message("failed (engine dead)", Says.AFTERMATH),
    Message("[dump_input.py", Says.ROUTINE),
    Message("Dumping input data", Says.ROUTINE),
)

REQUESTS = (
    Message("The engine is currently busy and cannot accept", Kind.LOAD_SHEDDING, worker=UNNAMED),
    Message("reached its prefill token backlog limit", Kind.LOAD_SHEDDING, worker=UNNAMED),
    Message("aborting in-flight requests count=", Kind.SHUTDOWN_DROPS_REQUESTS, r"count=[1-9]"),
    # The caller's own mistakes, answered with 400.
    Message("Error in preprocessing prompt inputs", Says.ROUTINE),
    Message("This model's maximum context length is", Says.ROUTINE),
    Message("Error with model", Says.ROUTINE, r"does not exist"),
    Message("completion stream generator", Kind.HANDLER_ERROR, worker=UNNAMED),
    # A stop string aborts a request too, and logs the plural wording.
    Message("Aborted request ", Kind.CLIENT_DISCONNECT, certain=False, worker=UNNAMED),
    Message(
        " aborted.", Kind.CLIENT_DISCONNECT, r"Request \S+ aborted\.", certain=False, worker=UNNAMED
    ),
)

LOG = LogFormat(
    marks=(
        *("vLLM ", "/vllm/", "(APIServer pid=", "(EngineCore", "(VllmWorker", "(Worker_TP"),
        *("vllm.v1.", "vllm.engine.", "async_llm_engine.py", "MQLLMEngine", "AsyncLLM"),
        *(_STATS, "EngineDeadError", "shm_broadcast.py", "multiproc_executor.py"),
        *("gpu_executor.py:", "llm_engine.py:", "# GPU blocks: ", "vllm.entrypoints", "[core.py:"),
    ),
    messages=(*LIFE, *STATISTICS, *MEMORY, *STALLS, *DEATHS, *REQUESTS),
    tracebacks=(
        Traceback(
            r"in (?:build_async_engine_client\w*|create_engine_config|from_engine_args|load_model)",
            Kind.MODEL_LOAD_FAILURE,
        ),
    ),
    speakers=(
        Speaker(r"\(EngineCore_(?:DP)?(?P<index>\d+) pid=", "engine:{index}"),
        Speaker(r"\(EngineCore pid=", "engine:0"),
        Speaker(r"\((?:Worker_TP|VllmWorker (?:rank=|TP))(?P<index>\d+) pid=", "worker:{index}"),
        Speaker(r"\(Worker pid=", "worker:0"),
    ),
    chores=("/load", "/version", "/v1/models"),
)
