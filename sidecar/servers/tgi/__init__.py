"""Text Generation Inference, 1.x to 3.3: a launcher, a router, and a shard for each GPU."""

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.model.options import Option, declared
from sidecar.model.polling import Inquiry, Metric, Polling, Route, told
from sidecar.model.probes import Measure
from sidecar.model.processes import Respawn
from sidecar.model.profile import HELPER, Process, Profile, Role, program
from sidecar.model.settings import Means
from sidecar.model.signs import Says
from sidecar.servers.scripts import is_fork
from sidecar.servers.tgi.log import LOG


def _option(name: str, default: str | None = None, means: Means | None = None) -> Option:
    """Each flag is also a variable of the same name."""
    return Option(name, default, env=(name[2:].replace("-", "_").upper(),), means=means)


SETTINGS = declared(
    Option("--port", "3000", flags=("-p",), env=("PORT",)),
    _option("--num-shard"),
    _option("--max-concurrent-requests", "128", Means.CONCURRENCY),
    _option("--max-batch-prefill-tokens"),
    _option("--max-batch-total-tokens"),
    _option("--max-total-tokens"),
    _option("--cuda-memory-fraction", "1.0"),
    _option("--graceful-termination-timeout", "90", Means.DRAIN),
)

# /health is not polled: it calls every shard, and after an error it runs the model.
POLLING = Polling(
    metrics=Route("/metrics", 3000, "--port", enable="they appear with the first request"),
    measures=(
        Metric("tgi_batch_current_size", Measure.RUNNING),
        Metric("tgi_queue_size", Measure.WAITING),
        Metric("tgi_request_success", Measure.COMPLETED),
        Metric("tgi_request_failure", Measure.FAILED, 'err="(?:generation|incomplete)"'),
        Metric("tgi_request_failure", Measure.SHED, 'err="overloaded"'),
        Metric("tgi_batch_inference_success", Measure.PROGRESS),
        Metric("tgi_request_duration_sum", Measure.LATENCY_SUM),
        Metric("tgi_request_duration_count", Measure.LATENCY_COUNT),
        Metric("tgi_request_input_length_sum", Measure.PROMPT_TOKENS),
        Metric("tgi_request_generated_tokens_sum", Measure.TOKENS),
        Metric("tgi_request_mean_time_per_token_duration_sum", Measure.PER_TOKEN_SUM),
        Metric("tgi_request_mean_time_per_token_duration_count", Measure.PER_TOKEN_COUNT),
    ),
    inquiries=(
        Inquiry(
            Route("/info", 3000, "--port"),
            lambda answer: [told(Says.VERSION, version=answer.json["version"])],
        ),
    ),
)

_PREFILL = "--max-batch-prefill-tokens{now:--max-batch-prefill-tokens}"
_TOTAL = "--max-total-tokens{now:--max-total-tokens}"
_SHARDS = "--num-shard{now:--num-shard}"
_ADMITTED = "--max-concurrent-requests{now:--max-concurrent-requests}"
_RESTART = "The launcher replaces nothing and exits when a shard dies: restart it by policy."
_STALL = f"With more than one GPU in {_SHARDS}, start with NCCL_DEBUG=INFO; try NCCL_P2P_DISABLE=1."

FIXES = (
    Fix(Kind.OOM_KILL, "Use safetensors weights: converting .bin files holds them in host memory."),
    Fix(
        Kind.SHM_EXHAUSTED, f"The shards of {_SHARDS} talk through /dev/shm: give it 1 GiB or more."
    ),
    Fix(Kind.DISK_FULL, "Mount a larger volume at /data, where the weights are downloaded."),
    Fix(Kind.WORKER_CRASH, _RESTART),
    Fix(Kind.WORKER_LOST, _RESTART),
    Fix(Kind.WORKER_HANG, _STALL),
    Fix(Kind.WORKER_TIMEOUT, _STALL),
    Fix(Kind.MODEL_LOAD_FAILURE, "Check --model-id, HF_TOKEN, --trust-remote-code and --quantize."),
    Fix(Kind.PROBE_KILL, "The port opens only after warm-up: add a long startupProbe on /health."),
    Fix(Kind.SLOW_START, "Keep /data on a volume, so that the weights are downloaded once."),
    Fix(Kind.OVERLOAD, f"Add replicas, or lower {_ADMITTED} so that the excess gets 429 at once."),
    Fix(
        Kind.LOAD_SHEDDING,
        f"Add replicas, or raise {_ADMITTED}, which counts waiting requests too.",
    ),
    Fix(Kind.CLIENT_TIMEOUT, "Have callers use /generate_stream or lower their max_new_tokens."),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "Keep --graceful-termination-timeout{now:--graceful-termination-timeout} above the longest "
        "request, and the grace period above that.",
    ),
    Fix(
        Kind.GPU_OOM,
        f"Lower {_PREFILL}, {_TOTAL} or --cuda-memory-fraction{{now:--cuda-memory-fraction}}. "
        f"If the weights do not fit, use --quantize or raise {_SHARDS}.",
    ),
    Fix(
        Kind.GPU_HELD, "To share the GPU, lower --cuda-memory-fraction{now:--cuda-memory-fraction}."
    ),
    Fix(
        Kind.GPU_FAULT, "To find the faulty kernel, use --cuda-graphs 0 and CUDA_LAUNCH_BLOCKING=1."
    ),
    Fix(Kind.GPU_UNAVAILABLE, f"TGI needs as many visible GPUs as {_SHARDS}."),
    Fix(Kind.KV_CACHE_PRESSURE, f"Lower {_TOTAL}, or use --kv-cache-dtype fp8_e4m3fn."),
)


def identify(process: Process) -> Role | None:
    name = program(process.argv)
    if name.startswith("text-generation-router"):
        return Role("router", index=0, respawn=Respawn.NEVER)
    if name != "text-generation-server":
        return None
    if "serve" not in process.argv or is_fork(process):
        return HELPER  # the download step, or a shard's fork
    rank = process.environ().get("RANK", "")
    return Role("shard", index=int(rank) if rank.isdecimal() else None, respawn=Respawn.NEVER)


PROFILE = Profile(
    name="tgi",
    title="Text Generation Inference",
    versions=("1.0", "3.3"),
    recognise=lambda process, family: program(process.argv) == "text-generation-launcher",
    identify=identify,
    settings=SETTINGS,
    log=LOG,
    polling=POLLING,
    fixes=FIXES,
)
