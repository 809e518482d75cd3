"""vLLM's own remedies."""

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.servers.fixes import fewer_threads

_SHARE = "--gpu-memory-utilization{now:--gpu-memory-utilization}"
_SEQUENCES = "--max-num-seqs{now:--max-num-seqs}"
_LENGTH = "--max-model-len{now:--max-model-len}"
_BATCH = "--max-num-batched-tokens{now:--max-num-batched-tokens}"
_RANKS = "--tensor-parallel-size{now:--tensor-parallel-size}"
_CPU_CACHE = "VLLM_CPU_KVCACHE_SPACE{now:VLLM_CPU_KVCACHE_SPACE}"
_RESTART = (
    "vLLM replaces no process, and may exit with status 0 after a fatal error: "
    "restart it always (compose: restart: unless-stopped), not only on failure."
)
_HOST_MEMORY = (
    f"Lower {_LENGTH} or {_SEQUENCES}. Host memory also holds --cpu-offload-gb, "
    f"--mm-processor-cache-gb and, with no GPU, the whole KV cache: {_CPU_CACHE}, in GiB."
)
_STALL = (
    f"With more than one GPU in {_RANKS}, start with NCCL_DEBUG=INFO to see where the ranks wait, "
    "and try --disable-custom-all-reduce, NCCL_P2P_DISABLE=1 and --enforce-eager, one at a time."
)
_THREADS = (
    "Set OMP_NUM_THREADS{now:OMP_NUM_THREADS} to the cores that each worker may use; on the CPU "
    "build, name them in VLLM_CPU_OMP_THREADS_BIND{now:VLLM_CPU_OMP_THREADS_BIND}."
)
_KEEP_ALIVE = (
    "Set VLLM_HTTP_TIMEOUT_KEEP_ALIVE{now:VLLM_HTTP_TIMEOUT_KEEP_ALIVE} above the idle time-out "
    "of the proxy or client in front."
)

FIXES = (
    Fix(Kind.OOM_KILL, _HOST_MEMORY),
    Fix(Kind.MEMORY_PRESSURE, _HOST_MEMORY),
    Fix(Kind.MEMORY_GROWTH, "Rule out the cache of images and audio: --mm-processor-cache-gb 0."),
    Fix(Kind.SHM_EXHAUSTED, f"The ranks of {_RANKS} talk through /dev/shm: give it 2 GiB or more."),
    Fix(Kind.PID_LIMIT, "Start fewer threads: OMP_NUM_THREADS=1, TOKENIZERS_PARALLELISM=false."),
    Fix(Kind.DISK_FULL, "Put --download-dir (or HF_HOME) and VLLM_CACHE_ROOT on a larger volume."),
    *fewer_threads(_THREADS),
    Fix(Kind.IDLE_SPIN, "Set VLLM_SLEEP_WHEN_IDLE=1.", since="0.9.1", before="0.18"),
    Fix(Kind.WORKER_CRASH, _RESTART),
    Fix(Kind.WORKER_LOST, _RESTART),
    Fix(Kind.WORKER_HANG, "Restart vLLM: /health stays 200 while its engine is stuck."),
    Fix(Kind.WORKER_HANG, _STALL),
    Fix(Kind.WORKER_TIMEOUT, _STALL),
    Fix(
        Kind.WORKER_TIMEOUT,
        "If one step really takes that long, raise "
        "VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS{now:VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS}.",
        since="0.9",
    ),
    Fix(
        Kind.WORKER_TIMEOUT,
        "On the V0 engine the limit is "
        "VLLM_ENGINE_ITERATION_TIMEOUT_S{now:VLLM_ENGINE_ITERATION_TIMEOUT_S}.",
        before="0.11",
    ),
    Fix(Kind.EVENT_LOOP_BLOCKED, "Tokenise in more processes: --api-server-count.", since="0.9.1"),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "The cause is the first error, above 'See root cause above'. Check the model's name, "
        "HF_TOKEN, --trust-remote-code, --dtype, and that this vLLM knows its architecture.",
    ),
    Fix(
        Kind.PROBE_KILL,
        "/health opens only after loading and compiling, which take minutes: "
        "add a startupProbe on it with periodSeconds: 10 and failureThreshold: 90.",
    ),
    Fix(
        Kind.SLOW_START,
        "Keep HF_HOME and VLLM_CACHE_ROOT on a volume, so that weights and compiled graphs outlive "
        "a restart. --enforce-eager skips compiling, at some cost in speed.",
    ),
    Fix(
        Kind.OVERLOAD,
        f"If the KV cache has room, raise {_SEQUENCES} or {_BATCH}; else add replicas or raise "
        "--data-parallel-size{now:--data-parallel-size}.",
    ),
    Fix(Kind.OVERLOAD, "Refuse the excess at once with --max-num-queued-reqs.", since="0.35"),
    Fix(Kind.SLOWDOWN, f"Long prompts delay other requests' tokens less with a lower {_BATCH}."),
    Fix(
        Kind.LOAD_SHEDDING,
        "Add replicas, or let more wait: --max-num-queued-reqs{now:--max-num-queued-reqs} "
        "and --max-num-queued-tokens.",
        since="0.35",
    ),
    Fix(Kind.CLIENT_TIMEOUT, 'Have callers stream ("stream": true) or lower their max_tokens.'),
    Fix(Kind.KEEPALIVE_RACE, _KEEP_ALIVE, since="0.9.1"),
    Fix(Kind.KEEPALIVE_RACE, "Have callers drop idle connections within 5 s.", before="0.9.1"),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "Set --shutdown-timeout{now:--shutdown-timeout} to the longest request.",
        since="0.18",
    ),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "SIGTERM stops the engine before the requests end: wait for them in a preStop hook.",
        before="0.18",
    ),
    Fix(
        Kind.GPU_OOM,
        f"If the KV cache did not fit at start, lower {_LENGTH} or raise {_SHARE}. If CUDA ran "
        f"out, lower that share, {_SEQUENCES} or {_BATCH}. If the weights do not fit, use a "
        f"quantised model or raise {_RANKS}.",
    ),
    Fix(
        Kind.GPU_HELD,
        f"End any VLLM::EngineCore left by an earlier run. To share the GPU, lower {_SHARE}.",
    ),
    Fix(
        Kind.GPU_FAULT, "To find the faulty kernel, use --enforce-eager and CUDA_LAUNCH_BLOCKING=1."
    ),
    Fix(
        Kind.GPU_UNAVAILABLE, f"vLLM needs as many visible GPUs as {_RANKS} times the other ranks."
    ),
    Fix(Kind.CPU_FALLBACK, "Install vLLM's CUDA build, and set --cpu-offload-gb to 0."),
    Fix(
        Kind.KV_CACHE_PRESSURE,
        f"Give the cache more room with {_SHARE} (with no GPU, {_CPU_CACHE}) or "
        f"--kv-cache-dtype fp8, or run fewer at once: lower {_SEQUENCES} or {_LENGTH}.",
    ),
)
