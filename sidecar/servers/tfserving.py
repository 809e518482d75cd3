"""TensorFlow Serving, 1.x and 2.x: one process, with gRPC and optionally REST."""

import re
from collections.abc import Iterator, Mapping

from sidecar.model.advice import Fix
from sidecar.model.kinds import Kind
from sidecar.model.messages import LogFormat, Message
from sidecar.model.options import Option, read_options
from sidecar.model.polling import Metric, Polling, Route
from sidecar.model.probes import Measure
from sidecar.model.profile import Process, Profile, flag, program
from sidecar.model.settings import Means, Setting
from sidecar.model.signs import Says
from sidecar.servers.fixes import fewer_threads

METRICS_PATH = "/monitoring/prometheus/metrics"

OPTIONS = (
    Option("--port", "8500"),
    Option("--rest_api_port", "0"),
    Option("--rest_api_num_threads"),
    Option("--rest_api_timeout_in_ms", "30000", means=Means.REQUEST_TIMEOUT, scale=0.001),
    Option("--tensorflow_intra_op_parallelism", means=Means.THREADS),
    Option("--tensorflow_inter_op_parallelism"),
    Option("--per_process_gpu_memory_fraction", "0"),
    Option("--max_num_load_retries", "5"),
    Option("--file_system_poll_wait_seconds", "1"),
    Option("--grpc_channel_arguments"),
    Option("--monitoring_config_file"),
    Option("max_batch_size"),
    Option("max_enqueued_batches"),
    Option("num_batch_threads"),
    Option("batch_timeout_micros"),
)


def settings(main: Process, workers: Mapping[str, Process]) -> Iterator[Setting]:
    path = flag(main.argv, "--batching_parameters_file") or ""
    text = re.sub(r"#.*", "", main.read(path) or "") if path else ""
    given = re.findall(r"\b(\w{1,40})\s*:?\s*\{\s*value\s*:\s*(\d+)", text)
    return read_options(main, OPTIONS, {name: (value, path) for name, value in given})


# It has no health route, and no gauge of pending requests.
POLLING = Polling(
    metrics=Route(
        METRICS_PATH,
        8501,
        "--rest_api_port",
        when=lambda settings: "--monitoring_config_file" in settings,
        enable="give --rest_api_port, and a --monitoring_config_file that holds "
        f'prometheus_config {{ enable: true path: "{METRICS_PATH}" }}',
    ),
    measures=(
        Metric(":tensorflow:serving:request_count", Measure.COMPLETED),
        Metric(
            ":tensorflow:serving:request_count", Measure.FAILED, 'status="(?:INTERNAL|UNKNOWN)"'
        ),
        Metric(":tensorflow:serving:request_count", Measure.SHED, 'status="UNAVAILABLE"'),
        Metric(":tensorflow:core:graph_runs", Measure.PROGRESS),
        Metric(":tensorflow:serving:request_latency_sum", Measure.LATENCY_SUM, scale=1e-6),
        Metric(":tensorflow:serving:request_latency_count", Measure.LATENCY_COUNT),
    ),
)

LOG = LogFormat(
    marks=(
        "tensorflow_serving/",
        "tensorflow_model_server",
        "servable version",
        "of servable ",
        "tf_serving_entrypoint",
    ),
    messages=(
        Message("TensorFlow ModelServer:", Says.VERSION, r"ModelServer: (?P<version>\d[\d.]*)"),
        Message("Building single TensorFlow model file config", Says.STARTING),
        Message("Loading servable version", Says.LOADING),
        Message("Successfully loaded servable version", Says.READY),
        Message("Running gRPC ModelServer at", Says.READY),
        Message("Done unloading servable version", Says.UNLOADED),
        Message("No warmup data file found", Says.ROUTINE),
        Message(
            "tf_serving_entrypoint.sh",
            Says.WORKER_DIED,
            r"(?P<pid>\d+) (?P<signal>Killed|Aborted|Segmentation fault|Illegal "
            r"instruction|Bus error)",
        ),
        Message("Loading servable: ", Kind.MODEL_LOAD_FAILURE, r"\} failed: "),
        Message("Encountered an error for servable version", Kind.MODEL_LOAD_FAILURE),
        Message("Failed to start server. Error:", Kind.MODEL_LOAD_FAILURE),
        Message("Failed to read ModelServerConfig file", Kind.MODEL_LOAD_FAILURE),
        Message("ReloadConfig failed", Kind.MODEL_LOAD_FAILURE),
        # It goes on looking, and a model that is still being copied in reads the same.
        Message("No versions of servable", Kind.MODEL_LOAD_FAILURE, undone_by=Says.READY),
        Message(
            "encountered a filesystem access error", Kind.MODEL_LOAD_FAILURE, undone_by=Says.READY
        ),
        Message(
            "encountered a file-system access error", Kind.MODEL_LOAD_FAILURE, undone_by=Says.READY
        ),
        Message("scheduling queue to which this task was submitted is full", Kind.LOAD_SHEDDING),
        Message("Timed out waiting for notification", Kind.REQUEST_TIMEOUT),
        Message("Run() timeout exceeded while waiting in batching queue", Kind.REQUEST_TIMEOUT),
        Message("OOM when allocating tensor", Kind.GPU_OOM, r"GPU"),
        Message("ran out of memory trying to allocate", Says.ROUTINE, r"not a failure"),
        Message("ran out of memory trying to allocate", Kind.GPU_OOM, r"GPU_\d+_bfc"),
        Message("Skipping registering GPU devices", Kind.CPU_FALLBACK),
        Message("OP_REQUIRES failed at", Kind.HANDLER_ERROR),
    ),
    chores=(METRICS_PATH, r"/v1/models/[^:]+"),
)

_BATCH = "max_batch_size{now:max_batch_size}"
_THREADS = (
    "Set --tensorflow_intra_op_parallelism{now:--tensorflow_intra_op_parallelism} to the cores "
    "that it may use, and --tensorflow_inter_op_parallelism to 2: both default to the host's cores."
)
_MEMORY = (
    f"Lower {_BATCH} in --batching_parameters_file, and leave room for two versions of the model: "
    "a new one is loaded before the old one is unloaded."
)

FIXES = (
    Fix(Kind.OOM_KILL, _MEMORY),
    Fix(Kind.MEMORY_PRESSURE, _MEMORY),
    Fix(Kind.MEMORY_GROWTH, "If it grows with each new model version, set MALLOC_ARENA_MAX=2."),
    *fewer_threads(_THREADS),
    Fix(
        Kind.PID_LIMIT,
        "Lower --rest_api_num_threads{now:--rest_api_num_threads} and --grpc_max_threads.",
    ),
    Fix(Kind.WORKER_CRASH, "One process serves all models, and nothing restarts it: set a policy."),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "--model_base_path must hold numbered folders, as in 1/saved_model.pb, exported by a "
        "TensorFlow no newer than this server.",
    ),
    Fix(
        Kind.PROBE_KILL, "The ports open only after loading: add a startupProbe on /v1/models/NAME."
    ),
    Fix(Kind.SLOW_START, "Load models side by side: --num_load_threads."),
    Fix(
        Kind.MODEL_RELOAD_STALL, "Ship warm-up requests in assets.extra/tf_serving_warmup_requests."
    ),
    Fix(
        Kind.OVERLOAD,
        f"Use --enable_batching and raise {_BATCH} or num_batch_threads{{now:num_batch_threads}} "
        "in --batching_parameters_file, or add replicas.",
    ),
    Fix(
        Kind.LOAD_SHEDDING,
        "Add replicas, or let more wait: max_enqueued_batches{now:max_enqueued_batches} "
        "in --batching_parameters_file.",
    ),
    Fix(Kind.REQUEST_TIMEOUT, "Raise --rest_api_timeout_in_ms{now:--rest_api_timeout_in_ms}."),
    Fix(
        Kind.GRPC_LIMIT,
        "The server's own limit on messages is 2 GiB; others go in --grpc_channel_arguments.",
    ),
    Fix(Kind.SHUTDOWN_DROPS_REQUESTS, "It does not drain on SIGTERM: wait in a preStop hook."),
    Fix(Kind.GPU_OOM, f"Lower {_BATCH} in --batching_parameters_file, or load fewer versions."),
    Fix(
        Kind.GPU_HELD,
        "To share the GPU, set TF_FORCE_GPU_ALLOW_GROWTH=true or "
        "--per_process_gpu_memory_fraction{now:--per_process_gpu_memory_fraction}.",
    ),
    Fix(Kind.CPU_FALLBACK, "Use the image whose tag ends in -gpu, which has the CUDA libraries."),
)

PROFILE = Profile(
    name="tfserving",
    title="TensorFlow Serving",
    versions=("1.12", "2"),
    recognise=lambda process, family: program(process.argv) == "tensorflow_model_server",
    settings=settings,
    log=LOG,
    polling=POLLING,
    fixes=FIXES,
)
