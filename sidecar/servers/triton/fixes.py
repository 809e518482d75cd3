"""Triton's own remedies. Most are in a model's config.pbtxt."""

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.servers.fixes import fewer_threads

_COUNT = "instance_group.count{now:count}"
_BATCH = "max_batch_size{now:max_batch_size}"
_QUEUE = "dynamic_batching.default_queue_policy"
_SMALLER = f"Lower {_BATCH} or {_COUNT} in config.pbtxt: each instance holds a copy of the model."
_RECOVER = (
    "Restart Triton, or with --model-control-mode explicit{now:--model-control-mode} unload and "
    "load the model: the health routes stay 200, and the instance keeps taking its share."
)
_THREADS = (
    f"Keep {_COUNT} times each instance's threads within its cores: OMP_NUM_THREADS for Python, or "
    "in config.pbtxt the parameter intra_op_thread_count (ONNX) or INTRA_OP_THREAD_COUNT (PyTorch)."
)

FIXES = (
    Fix(Kind.OOM_KILL, _SMALLER),
    Fix(Kind.MEMORY_PRESSURE, _SMALLER),
    Fix(
        Kind.MEMORY_GROWTH,
        f"Bound the queue with {_QUEUE}.max_queue_size{{now:max_queue_size}}. If it grows as "
        "models are loaded and unloaded, start Triton with tcmalloc in LD_PRELOAD.",
    ),
    Fix(
        Kind.SHM_EXHAUSTED,
        f"Each Python instance passes its tensors through /dev/shm: enlarge it, or lower {_COUNT}, "
        f"{_BATCH} or --backend-config python,shm-default-byte-size.",
    ),
    *fewer_threads(_THREADS),
    Fix(Kind.PID_LIMIT, f"Lower {_COUNT}, --http-thread-count or OMP_NUM_THREADS."),
    Fix(Kind.WORKER_CRASH, _RECOVER),
    Fix(Kind.WORKER_LOST, _RECOVER),
    Fix(
        Kind.WORKER_HANG,
        "Restart Triton: nothing limits execute(), and the health routes stay 200.",
    ),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "Mend what the model's UNAVAILABLE line names. To serve the other models meanwhile, start "
        "with --exit-on-error=false --strict-readiness=false.",
    ),
    Fix(
        Kind.PROBE_KILL, "The ports open only after loading: add a startupProbe on /v2/health/live."
    ),
    Fix(
        Kind.SLOW_START,
        "Raise --model-load-thread-count, or load only what is needed: --load-model.",
    ),
    Fix(
        Kind.MODEL_RELOAD_STALL,
        "Use --model-control-mode explicit{now:--model-control-mode} rather than poll, and add "
        "model_warmup to config.pbtxt.",
    ),
    Fix(
        Kind.OVERLOAD,
        f"In config.pbtxt raise {_COUNT}, or use dynamic_batching with a larger {_BATCH}.",
    ),
    Fix(
        Kind.LOAD_SHEDDING,
        f"Raise {_COUNT}, or let more wait: {_QUEUE}.max_queue_size{{now:max_queue_size}}.",
    ),
    Fix(
        Kind.REQUEST_TIMEOUT,
        f"Raise {_COUNT}, or let requests wait longer: "
        f"{_QUEUE}.default_timeout_microseconds{{now:default_timeout_microseconds}}.",
    ),
    Fix(
        Kind.CLIENT_DISCONNECT,
        "A Python model stops early only if it checks request.is_cancelled().",
    ),
    Fix(
        Kind.GRPC_LIMIT,
        "For too_many_pings, lower --grpc-http2-min-recv-ping-interval-without-data or set "
        "--grpc-keepalive-permit-without-calls=true. Triton's own limit on messages is 2 GiB.",
    ),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "Keep --exit-timeout-secs{now:--exit-timeout-secs} above the longest request, and sleep in "
        "a preStop hook: SIGTERM resets new connections at once.",
    ),
    Fix(Kind.GPU_OOM, _SMALLER),
    Fix(Kind.GPU_HELD, "Give the model a free GPU with instance_group.gpus in config.pbtxt."),
    Fix(Kind.GPU_UNAVAILABLE, "To run without a GPU, set instance_group.kind to KIND_CPU."),
    Fix(
        Kind.CPU_FALLBACK,
        "Set instance_group.kind to KIND_GPU: KIND_AUTO takes the CPU in silence.",
    ),
)
