"""Ray Serve's own remedies: arguments of `@serve.deployment`, or keys of its config file."""

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.servers.fixes import fewer_threads

_REPLICAS = "num_replicas{now:num_replicas}"
_ONGOING = "max_ongoing_requests{now:max_ongoing_requests}"
_MEMORY = (
    f"Lower {_ONGOING} or {_REPLICAS}, and declare each replica's need as memory in "
    "ray_actor_options. Ray itself kills at "
    "RAY_memory_usage_threshold{now:RAY_memory_usage_threshold} "
    "of the limit, and its object store takes 30% unless --object-store-memory is set."
)
_THREADS = (
    "Ray sets OMP_NUM_THREADS to num_cpus in ray_actor_options: keep their sum within the cores."
)
_BLOCKING = "Move blocking work out of async def handlers, with asyncio.to_thread."
_REPLACED = (
    "The controller starts another replica. The old one's last words are in session_latest/logs/."
)

FIXES = (
    Fix(Kind.OOM_KILL, _MEMORY),
    Fix(Kind.MEMORY_PRESSURE, _MEMORY),
    Fix(Kind.MEMORY_GROWTH, "Bound the queue: max_queued_requests{now:max_queued_requests}."),
    Fix(
        Kind.SHM_EXHAUSTED,
        "The object store is in /dev/shm: enlarge it, or lower --object-store-memory.",
    ),
    Fix(Kind.PID_LIMIT, "Ray starts a process for each of the host's cores: give it --num-cpus."),
    Fix(Kind.DISK_FULL, "Logs and spilled objects go under RAY_TMPDIR: put it on a larger volume."),
    *fewer_threads(_THREADS),
    Fix(Kind.WORKER_CRASH, _REPLACED),
    Fix(Kind.WORKER_LOST, "Run ray status: a new replica needs free CPUs or GPUs to be scheduled."),
    Fix(
        Kind.WORKER_HANG,
        "Set http_options.request_timeout_s, and give the deployment a check_health().",
    ),
    Fix(Kind.EVENT_LOOP_BLOCKED, _BLOCKING),
    Fix(Kind.WORKER_TIMEOUT, _BLOCKING),
    Fix(
        Kind.WORKER_TIMEOUT,
        "If a call really holds the GIL that long, raise "
        "health_check_timeout_s{now:health_check_timeout_s}.",
    ),
    Fix(
        Kind.WORKER_TIMEOUT,
        "On a busy node a proxy may miss RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S (5) as it starts.",
    ),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "Mend the deployment's __init__ or its runtime_env. serve run gives up after a few tries "
        "and exits with status 0, so a restart-on-failure policy does not notice.",
    ),
    Fix(Kind.PROBE_KILL, "Add a startupProbe on /-/healthz: the cluster starts before the proxy."),
    Fix(
        Kind.SLOW_START,
        "Run ray status to see what a replica waits for; bake runtime_env into the image.",
    ),
    Fix(Kind.MODEL_RELOAD_STALL, "Raise min_replicas or downscale_delay_s in autoscaling_config."),
    Fix(
        Kind.OVERLOAD,
        f"Raise {_REPLICAS}; if the replicas are idle while requests wait, {_ONGOING}.",
    ),
    Fix(
        Kind.SLOWDOWN,
        "ray_serve_deployment_processing_latency_ms shows which deployment is slower.",
    ),
    Fix(
        Kind.LOAD_SHEDDING,
        f"Raise {_REPLICAS}, or let more wait: max_queued_requests{{now:max_queued_requests}}.",
    ),
    Fix(
        Kind.REQUEST_TIMEOUT,
        f"Raise http_options.request_timeout_s{{now:request_timeout_s}}, or {_REPLICAS}.",
    ),
    Fix(
        Kind.CLIENT_TIMEOUT,
        "http_options.request_timeout_s{now:request_timeout_s} cancels a request too.",
    ),
    Fix(
        Kind.KEEPALIVE_RACE,
        "Set http_options.keep_alive_timeout_s{now:keep_alive_timeout_s} above the idle time-out "
        "of the proxy or client in front.",
    ),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "Keep graceful_shutdown_timeout_s{now:graceful_shutdown_timeout_s} above the longest "
        "request. serve run stops its proxy first, so take it out of service before the signal.",
    ),
    Fix(
        Kind.GPU_OOM,
        "Raise num_gpus in ray_actor_options, so that fewer replicas share a GPU, or lower "
        f"{_ONGOING}. With vLLM inside, lower max_model_len in engine_kwargs.",
    ),
    Fix(
        Kind.GPU_HELD, "Declare num_gpus in ray_actor_options for every deployment that uses a GPU."
    ),
    Fix(
        Kind.GPU_FAULT,
        "Raise from check_health() after a CUDA error, so that the replica is replaced.",
    ),
    Fix(
        Kind.GPU_UNAVAILABLE,
        "Ray hides the GPUs from a replica with no num_gpus in ray_actor_options.",
    ),
    Fix(
        Kind.CPU_FALLBACK,
        "Ray hides the GPUs from a replica with no num_gpus in ray_actor_options.",
    ),
)
