"""llama.cpp's `llama-server`: one process, or a router with a child for each model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.model.options import Option, is_on
from sidecar.model.polling import Metric, Polling, Route
from sidecar.model.probes import Measure
from sidecar.model.processes import Respawn
from sidecar.model.profile import Process, Profile, Role, flag, program
from sidecar.model.settings import Means, Setting
from sidecar.servers.fixes import fewer_threads
from sidecar.servers.llamacpp.log import LOG
from sidecar.servers.scripts import is_fork

OPTIONS = (
    Option("--port", "8080", env=("LLAMA_ARG_PORT",)),
    Option(
        "--model",
        flags=("-m", "-hf", "--hf-repo", "-mu", "--model-url"),
        env=("LLAMA_ARG_MODEL", "LLAMA_ARG_HF_REPO", "LLAMA_ARG_MODEL_URL"),
    ),
    Option("--parallel", "auto", ("-np",), ("LLAMA_ARG_N_PARALLEL",), Means.CONCURRENCY),
    Option("--threads", None, ("-t",), ("LLAMA_ARG_THREADS",), Means.THREADS),
    Option("--ctx-size", None, ("-c",), ("LLAMA_ARG_CTX_SIZE",)),
    Option("--ubatch-size", "512", ("-ub",), ("LLAMA_ARG_UBATCH",)),
    Option("--cache-ram", "8192", ("-cram",), ("LLAMA_ARG_CACHE_RAM",)),
    Option("--n-gpu-layers", None, ("-ngl", "--gpu-layers"), ("LLAMA_ARG_N_GPU_LAYERS",)),
    Option("--models-max", "4", env=("LLAMA_ARG_MODELS_MAX",)),
    Option("--sleep-idle-seconds"),
    Option("--metrics", env=("LLAMA_ARG_ENDPOINT_METRICS",), switch=True),
)


def _metrics_are_safe(settings: Mapping[str, str]) -> bool:
    """A poll would wake a sleeping model, and on a router would load one."""
    sleeps = is_on(settings.get("--sleep-idle-seconds"))
    return is_on(settings.get("--metrics")) and "--model" in settings and not sleeps


POLLING = Polling(
    health=Route("/health", 8080, "--port"),
    metrics=Route(
        "/metrics",
        8080,
        "--port",
        when=_metrics_are_safe,
        enable="start llama-server with --metrics and one model, without --sleep-idle-seconds",
    ),
    measures=(
        Metric("llamacpp:requests_processing", Measure.RUNNING),
        Metric("llamacpp:requests_deferred", Measure.WAITING),
        Metric("llamacpp:n_decode_total", Measure.PROGRESS),
        Metric("llamacpp:prompt_tokens_total", Measure.PROMPT_TOKENS),
        Metric("llamacpp:tokens_predicted_total", Measure.TOKENS),
        Metric("llamacpp:tokens_predicted_seconds_total", Measure.PER_TOKEN_SUM),
        Metric("llamacpp:tokens_predicted_total", Measure.PER_TOKEN_COUNT),
    ),
)

_CONTEXT = "--ctx-size{now:--ctx-size}"
_SLOTS = "--parallel{now:--parallel}"
_LAYERS = "--n-gpu-layers{now:--n-gpu-layers}"
_PROMPT_CACHE = "--cache-ram{now:--cache-ram}"
_THREADS = "Set --threads{now:--threads} and --threads-batch to the cores that it may use."
_RESTART = "Restart llama-server by policy: nothing supervises it, and a router keeps a dead model."

FIXES = (
    Fix(
        Kind.OOM_KILL,
        f"Lower {_PROMPT_CACHE}, the MiB of prompts that it keeps, or {_CONTEXT}. "
        "--fit sizes these by the host's memory, not by the container's limit.",
    ),
    Fix(Kind.MEMORY_GROWTH, f"The prompt cache grows up to {_PROMPT_CACHE}, in MiB: lower it."),
    Fix(
        Kind.MEMORY_PRESSURE,
        "The weights are mapped from their file, and are read again when they do not fit: "
        f"raise the limit by the file's size, use a smaller quantisation, or lower {_CONTEXT}.",
    ),
    *fewer_threads(_THREADS),
    Fix(Kind.IDLE_SPIN, "Have threads sleep while they wait: --poll 0."),
    Fix(Kind.WORKER_CRASH, _RESTART),
    Fix(Kind.WORKER_LOST, _RESTART),
    Fix(Kind.WORKER_HANG, "Restart llama-server: /health does not consult the inference loop."),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "Check that --model{now:--model} is a whole GGUF file, and that this build is new enough "
        "to know its architecture.",
    ),
    Fix(Kind.PROBE_KILL, "/health answers 503 while loading: add a startupProbe on it."),
    Fix(
        Kind.SLOW_START,
        "Keep the GGUF file (LLAMA_CACHE) on a local disk; --no-warmup skips a step.",
    ),
    Fix(
        Kind.MODEL_RELOAD_STALL,
        "Raise --sleep-idle-seconds{now:--sleep-idle-seconds}, or on a router "
        "--models-max{now:--models-max}.",
    ),
    Fix(
        Kind.OVERLOAD,
        f"Raise {_SLOTS}, and {_CONTEXT} with it, as the slots share it; or add replicas.",
    ),
    Fix(
        Kind.SLOWDOWN,
        "If prompts are processed again in full, try --cache-reuse 256 or --swa-full.",
    ),
    Fix(
        Kind.CLIENT_TIMEOUT,
        "Have callers stream or lower n_predict. The log's --timeout is not the cause.",
    ),
    Fix(
        Kind.KEEPALIVE_RACE,
        "It closes idle connections after 5 s: have callers drop theirs sooner.",
    ),
    Fix(Kind.SHUTDOWN_DROPS_REQUESTS, "It does not drain on SIGTERM: wait in a preStop hook."),
    Fix(
        Kind.GPU_OOM,
        f"Lower {_CONTEXT}, --ubatch-size{{now:--ubatch-size}} or {_LAYERS}, "
        "or halve the KV cache with --cache-type-k q8_0 --cache-type-v q8_0.",
    ),
    Fix(Kind.GPU_HELD, f"Choose a free GPU with --device, or lower {_LAYERS}."),
    Fix(Kind.GPU_UNAVAILABLE, "llama-server --list-devices shows which GPUs this build can use."),
    Fix(
        Kind.CPU_FALLBACK,
        f"Use a build with GPU support and set {_LAYERS} to 999; if they do not fit, lower "
        f"{_CONTEXT}.",
    ),
    Fix(Kind.KV_CACHE_PRESSURE, f"Raise {_CONTEXT}, which all slots share, or lower {_SLOTS}."),
)


def is_server(process: Process) -> bool:
    return program(process.argv) == "llama-server"


def settings(main: Process, workers: Mapping[str, Process]) -> Iterator[Setting]:
    if not is_server(main):
        return  # Ollama embeds it for its messages, and takes none of its flags
    environ = main.environ()
    for option in OPTIONS:
        # Its short flags have several letters: `-ctk` is not `-c tk`.
        argv = [word for word in main.argv if word in option.flags or not re.match("-[a-z]", word)]
        yield from option.settle(option.on_command_line(argv), option.in_environment(environ))


def identify(process: Process) -> Role | None:
    alias = flag(process.argv, "--alias") if is_server(process) else None
    if not alias or is_fork(process):
        return None
    return Role("model", alias, 0, Respawn.NEVER)


PROFILE = Profile(
    name="llamacpp",
    title="llama.cpp",
    recognise=lambda process, family: is_server(process),
    identify=identify,
    settings=settings,
    log=LOG,
    polling=POLLING,
    fixes=tuple(replace(fix, server="llamacpp") for fix in FIXES),
)
