"""SGLang, 0.4 to 1.0: an HTTP process, a scheduler for each rank, and a detokenizer."""

import re
from collections.abc import Sequence

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.model.options import Option, is_on, read_options
from sidecar.model.polling import Metric, Polling, Route
from sidecar.model.probes import Measure
from sidecar.model.processes import Respawn
from sidecar.model.profile import HELPER, Process, Profile, Role, program
from sidecar.model.settings import Means
from sidecar.servers.flags import flags_in_yaml
from sidecar.servers.scripts import title
from sidecar.servers.sglang.log import LOG

OPTIONS = (
    Option("--port", "30000"),
    Option("--mem-fraction-static", "auto"),
    Option("--max-running-requests", "auto", means=Means.CONCURRENCY),
    Option("--max-queued-requests"),
    Option("--chunked-prefill-size", "auto"),
    Option("--schedule-conservativeness", "1.0"),
    Option("--context-length"),
    Option("--tp-size", "1", flags=("--tp", "--tensor-parallel-size")),
    Option("--dp-size", "1", flags=("--dp", "--data-parallel-size")),
    Option("--watchdog-timeout", "300", means=Means.WORKER_TIMEOUT),
    Option("--enable-metrics", switch=True),
    Option("SGLANG_REQ_WAITING_TIMEOUT", means=Means.REQUEST_TIMEOUT),
    Option("SGLANG_TIMEOUT_KEEP_ALIVE", "5", means=Means.KEEP_ALIVE),
)

# No health route is polled: /health runs the model, and /ready only repeats its last result.
POLLING = Polling(
    metrics=Route(
        "/metrics",
        30000,
        "--port",
        when=lambda settings: is_on(settings.get("--enable-metrics")),
        enable="start SGLang with --enable-metrics",
    ),
    measures=(
        Metric("sglang:num_running_reqs", Measure.RUNNING),
        Metric("sglang:num_queue_reqs", Measure.WAITING),
        Metric("sglang:num_requests_total", Measure.COMPLETED),
        Metric("sglang:realtime_tokens_total", Measure.PROGRESS),
        Metric("sglang:inter_token_latency_seconds_count", Measure.PROGRESS),
        Metric("sglang:generation_tokens_total", Measure.TOKENS),
        Metric("sglang:prompt_tokens_total", Measure.PROMPT_TOKENS),
        Metric("sglang:e2e_request_latency_seconds_sum", Measure.LATENCY_SUM),
        Metric("sglang:e2e_request_latency_seconds_count", Measure.LATENCY_COUNT),
        Metric("sglang:time_to_first_token_seconds_sum", Measure.FIRST_TOKEN_SUM),
        Metric("sglang:time_to_first_token_seconds_count", Measure.FIRST_TOKEN_COUNT),
        Metric("sglang:inter_token_latency_seconds_sum", Measure.PER_TOKEN_SUM),
        Metric("sglang:inter_token_latency_seconds_count", Measure.PER_TOKEN_COUNT),
        Metric("sglang:num_retracted_requests_total", Measure.PREEMPTIONS),
        Metric("sglang:token_usage", Measure.KV_CACHE_USED),
    ),
)

_SHARE = "--mem-fraction-static{now:--mem-fraction-static}"
_RUNNING = "--max-running-requests{now:--max-running-requests}"
_PREFILL = "--chunked-prefill-size{now:--chunked-prefill-size}"
_RANKS = "--tp-size{now:--tp-size}"
_RESTART = (
    "SGLang kills all its processes when one dies, so the first error in its log is the cause. "
    "Restart it by policy; --crash-dump-folder keeps the last requests for a replay."
)
_STALL = (
    f"With more than one GPU in {_RANKS}, start with NCCL_DEBUG=INFO, and try "
    "--disable-custom-all-reduce, --enable-p2p-check and --disable-cuda-graph, one at a time."
)

FIXES = (
    Fix(Kind.OOM_KILL, "Each rank loads the weights through host memory, as does --hicache-ratio."),
    Fix(Kind.SHM_EXHAUSTED, f"The ranks of {_RANKS} talk through /dev/shm: give it 2 GiB or more."),
    Fix(Kind.IDLE_SPIN, "Start SGLang with --sleep-on-idle."),
    Fix(Kind.WORKER_CRASH, _RESTART),
    Fix(Kind.WORKER_LOST, _RESTART),
    Fix(Kind.WORKER_HANG, _STALL),
    Fix(Kind.WORKER_TIMEOUT, _STALL),
    Fix(
        Kind.WORKER_TIMEOUT,
        "If one batch really takes that long, raise --watchdog-timeout{now:--watchdog-timeout}.",
    ),
    Fix(Kind.EVENT_LOOP_BLOCKED, "Tokenise in more processes: --tokenizer-worker-num."),
    Fix(Kind.MODEL_LOAD_FAILURE, "Check --model-path, HF_TOKEN and --trust-remote-code."),
    Fix(Kind.PROBE_KILL, "/health runs the model: allow it 30 s, and add a long startupProbe."),
    Fix(Kind.SLOW_START, "Keep HF_HOME on a volume, and capture less: --cuda-graph-max-bs."),
    Fix(
        Kind.OVERLOAD,
        f"If the KV cache has room, raise {_RUNNING}; else add replicas or raise "
        "--dp-size{now:--dp-size}. --max-queued-requests refuses the excess at once.",
    ),
    Fix(Kind.SLOWDOWN, f"Long prompts delay other requests' tokens less with a lower {_PREFILL}."),
    Fix(
        Kind.LOAD_SHEDDING,
        "Add replicas, or let more wait: --max-queued-requests{now:--max-queued-requests}.",
    ),
    Fix(
        Kind.REQUEST_TIMEOUT,
        "Add replicas, or raise SGLANG_REQ_WAITING_TIMEOUT{now:SGLANG_REQ_WAITING_TIMEOUT} "
        "or SGLANG_REQ_RUNNING_TIMEOUT.",
    ),
    Fix(
        Kind.KEEPALIVE_RACE,
        "Set SGLANG_TIMEOUT_KEEP_ALIVE{now:SGLANG_TIMEOUT_KEEP_ALIVE} above the idle time-out "
        "of the proxy or client in front.",
    ),
    Fix(Kind.SHUTDOWN_DROPS_REQUESTS, "SGLang drains on SIGTERM: lengthen the grace period."),
    Fix(
        Kind.GPU_OOM,
        f"If the KV cache did not fit at start, raise {_SHARE} or {_RANKS}. If CUDA ran out, "
        f"lower that share, {_PREFILL}, {_RUNNING} or --cuda-graph-max-bs.",
    ),
    Fix(Kind.GPU_HELD, "End any sglang::scheduler left by an earlier run, or set --base-gpu-id."),
    Fix(Kind.GPU_FAULT, "To find the kernel, use --disable-cuda-graph and CUDA_LAUNCH_BLOCKING=1."),
    Fix(Kind.GPU_UNAVAILABLE, f"SGLang needs as many visible GPUs as {_RANKS} times --dp-size."),
    Fix(
        Kind.KV_CACHE_PRESSURE,
        f"Raise --schedule-conservativeness{{now:--schedule-conservativeness}} to 1.3, raise "
        f"{_SHARE}, or lower {_RUNNING}.",
    ),
)

_TITLE = re.compile(
    r"sglang::(scheduler|detokenizer|data_parallel_controller)(?:_(.+?))??(?:_TP(\d+))?$"
)


def recognise(process: Process, family: Sequence[Process]) -> bool:
    name = program(process.argv)
    return name == "sglang.launch_server" or (name == "sglang" and "serve" in process.argv)


def identify(process: Process) -> Role | None:
    if title(process).startswith("sglang::tokenizer_worker"):
        return Role("tokenizer")
    if not (match := _TITLE.match(title(process))):
        return None
    if process.parent and title(process.parent) == title(process):
        return HELPER
    role, ranks, index = match.groups()
    return Role(role.replace("_", "-"), ranks or "", int(index or 0), Respawn.NEVER)


PROFILE = Profile(
    name="sglang",
    title="SGLang",
    versions=("0.4", "1.0"),
    recognise=recognise,
    identify=identify,
    distributions=("sglang",),
    embeds=("uvicorn",),
    settings=lambda main, workers: read_options(main, OPTIONS, flags_in_yaml(main)),
    log=LOG,
    polling=POLLING,
    fixes=FIXES,
)
