"""Ollama, 0.1 to 0.33: `ollama serve`, and a runner for each loaded model."""

import re
from collections.abc import Iterator
from itertools import islice

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.model.options import Option, declared
from sidecar.model.polling import Answer, Inquiry, Polling, Route, told
from sidecar.model.processes import Respawn
from sidecar.model.profile import HELPER, Process, Profile, Role, flag, program
from sidecar.model.settings import Means
from sidecar.model.signs import Says, Sign
from sidecar.model.words import SIGNAL_NUMBERS
from sidecar.servers.fixes import fewer_threads
from sidecar.servers.ollama.log import LOG

MAX_MANIFESTS = 200  # read to find the name of a runner's model
MANIFEST_DEPTH = 4  # registry/namespace/model/tag

SETTINGS = declared(
    Option("OLLAMA_HOST", "127.0.0.1:11434"),
    Option("OLLAMA_NUM_PARALLEL", "1", means=Means.CONCURRENCY),
    Option("OLLAMA_MAX_QUEUE", "512"),
    Option("OLLAMA_MAX_LOADED_MODELS", "auto"),
    Option("OLLAMA_CONTEXT_LENGTH", "auto"),
    Option("OLLAMA_KEEP_ALIVE", "5m"),
    Option("OLLAMA_LOAD_TIMEOUT", "5m"),
    Option("OLLAMA_KV_CACHE_TYPE", "f16"),
    Option("OLLAMA_GPU_OVERHEAD", "0"),
    Option("OLLAMA_MODELS"),
)


def _missing_runners(answer: Answer) -> Iterator[Sign]:
    """An unloaded model leaves the list at once. One whose runner was killed stays on it."""
    runners = [name for name in answer.workers.values() if name.startswith("runner:")]
    if len(answer.json["models"] or ()) > len(runners):
        yield told(Says.STILL_LISTED, "/api/ps lists a model that has no runner")


# It has no metrics, and nothing shows its queue.
POLLING = Polling(
    health=Route("/", 11434, "OLLAMA_HOST"),
    inquiries=(
        Inquiry(
            Route("/api/version", 11434, "OLLAMA_HOST"),
            lambda answer: [told(Says.VERSION, version=answer.json["version"])],
        ),
        Inquiry(Route("/api/ps", 11434, "OLLAMA_HOST"), _missing_runners),
    ),
)

_CONTEXT = "OLLAMA_CONTEXT_LENGTH{now:OLLAMA_CONTEXT_LENGTH}"
_PARALLEL = "OLLAMA_NUM_PARALLEL{now:OLLAMA_NUM_PARALLEL}"
_LOADED = "OLLAMA_MAX_LOADED_MODELS{now:OLLAMA_MAX_LOADED_MODELS}"
_SMALLER = (
    f"Lower {_CONTEXT} or the caller's num_ctx, {_PARALLEL}, which multiplies it, or {_LOADED}; "
    "or use a smaller quantisation."
)
_THREADS = "Put PARAMETER num_thread in the Modelfile: by default it takes the host's cores."

FIXES = (
    Fix(Kind.OOM_KILL, _SMALLER),
    Fix(Kind.MEMORY_PRESSURE, _SMALLER),
    Fix(
        Kind.MEMORY_GROWTH,
        "A lower OLLAMA_KEEP_ALIVE{now:OLLAMA_KEEP_ALIVE} ends idle runners sooner.",
    ),
    Fix(Kind.DISK_FULL, "Free space with ollama rm, or move OLLAMA_MODELS{now:OLLAMA_MODELS}."),
    *fewer_threads(_THREADS),
    Fix(
        Kind.WORKER_CRASH,
        "The next request starts a new runner. OLLAMA_DEBUG=1 logs more of its end.",
    ),
    Fix(Kind.WORKER_HANG, "Unload the model with ollama stop {name}, or restart Ollama."),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "For a damaged file, ollama rm the model and pull it again; for an unknown architecture, "
        f"upgrade Ollama; for too little memory, lower {_CONTEXT} or {_PARALLEL}; for a slow disk, "
        "raise OLLAMA_LOAD_TIMEOUT{now:OLLAMA_LOAD_TIMEOUT}.",
    ),
    Fix(Kind.SLOW_START, "Keep OLLAMA_MODELS{now:OLLAMA_MODELS} on a fast local disk."),
    Fix(
        Kind.MODEL_RELOAD_STALL,
        f"Raise OLLAMA_KEEP_ALIVE{{now:OLLAMA_KEEP_ALIVE}} (-1 is for ever) and {_LOADED}, "
        "and have all callers send the same num_ctx: another value loads the model again.",
    ),
    Fix(Kind.OVERLOAD, f"Raise {_PARALLEL} if there is memory for the contexts, or add replicas."),
    Fix(
        Kind.LOAD_SHEDDING,
        f"Raise {_PARALLEL}, add replicas, or let more wait: "
        f"OLLAMA_MAX_QUEUE{{now:OLLAMA_MAX_QUEUE}}.",
    ),
    Fix(
        Kind.CLIENT_TIMEOUT,
        "A caller that leaves also abandons the load that it began: load the model ahead with an "
        "empty request, and raise OLLAMA_KEEP_ALIVE{now:OLLAMA_KEEP_ALIVE}.",
    ),
    Fix(
        Kind.HANDLER_ERROR,
        "Ollama also logs 500 when a caller leaves: see if the durations are alike.",
    ),
    Fix(Kind.SHUTDOWN_DROPS_REQUESTS, "Ollama does not drain on SIGTERM: wait in a preStop hook."),
    Fix(Kind.GPU_OOM, _SMALLER),
    Fix(Kind.GPU_OOM, "Keep some bytes free with OLLAMA_GPU_OVERHEAD{now:OLLAMA_GPU_OVERHEAD}."),
    Fix(Kind.GPU_HELD, "Choose a free GPU with CUDA_VISIBLE_DEVICES, or set OLLAMA_GPU_OVERHEAD."),
    Fix(
        Kind.GPU_UNAVAILABLE,
        "Restart Ollama once the GPU is back; ollama ps shows where models run.",
    ),
    Fix(Kind.CPU_FALLBACK, f"{_SMALLER} Then ollama ps should say 100% GPU."),
    Fix(Kind.KV_CACHE_PRESSURE, f"Raise {_CONTEXT}, or lower {_PARALLEL}."),
)


def identify(process: Process) -> Role | None:
    if program(process.argv) not in ("ollama", "ollama_llama_server", "llama-server"):
        return None
    if not (blob := flag(process.argv, "--model")):
        return HELPER  # it only looks for GPUs
    # An idle model is unloaded with SIGKILL.
    unload = (SIGNAL_NUMBERS["SIGKILL"],)
    name = _model_of(process.parent or process, blob)  # the parent outlives the runner
    return Role("runner", name, 0, Respawn.ON_DEMAND, routine_signals=unload)


def _model_of(process: Process, blob: str) -> str:
    store, _, file = blob.rpartition("/blobs/")
    digest = re.sub(r"^sha256[-:]", "", file)
    manifests = _files(process, f"{store}/manifests", MANIFEST_DEPTH)
    for path in islice(manifests, MAX_MANIFESTS):
        if digest in (process.read(path) or ""):
            return ":".join(path.split("/")[-2:]).removesuffix(":latest")
    return digest.rpartition("/")[2][:12]


def _files(process: Process, folder: str, depth: int) -> Iterator[str]:
    if depth == 0:
        yield folder
        return
    for name in sorted(process.listdir(folder)):
        yield from _files(process, f"{folder}/{name}", depth - 1)


PROFILE = Profile(
    name="ollama",
    title="Ollama",
    versions=("0.1", "0.33"),
    recognise=lambda process, family: (
        program(process.argv) == "ollama" and not {"serve", "start"}.isdisjoint(process.argv[1:3])
    ),
    identify=identify,
    embeds=("llamacpp",),
    settings=SETTINGS,
    log=LOG,
    polling=POLLING,
    fixes=FIXES,
)
