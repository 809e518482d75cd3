"""What Triton and its Python backend log. It has no access log."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import LogFormat, Message
from sidecar.model.signs import Says

INSTANCE = r"(?P<model>[\w.-]+?)(?:_0)?_(?P<index>\d{1,6})"  # model_group_index, or model_index
_WORKER = "instance:{model}:{index}"
_NOT_FOR_ANOTHER_REASON = r"memory key(?!.*(?:File exists|Permission denied|Too many open))"

# What every start with no GPU prints. The log cannot show that one was meant to be there.
NO_GPU = (
    "Unable to allocate pinned system memory",
    "CudaDriverHelper has not been initialized",
    "DCGM unable to start",
    "Cannot get CUDA device count, GPU metrics will not be available",
)

MESSAGES = (
    Message("| server_version", Says.VERSION, r"server_version +\| (?P<version>\d\S*)"),
    Message("Triton Server Version", Says.VERSION, r"Version (?P<version>\d\S*)"),
    *(Message(literal, Says.ROUTINE) for literal in NO_GPU),
    Message("The NVIDIA Driver was not detected", Says.NO_GPU),
    Message("Error: Failed to initialize NVML", Says.ROUTINE, r"NVML\s*$"),
    Message("loading: ", Says.LOADING, r'\] "?loading: '),
    Message("Started HTTPService", Says.READY),
    Message("Started GRPCInferenceService", Says.READY),
    Message("successfully loaded '", Says.READY),
    Message("successfully unloaded '", Says.UNLOADED),
    Message(") received.", Says.STOPPING, r"Signal \((?:2|15)\)"),
    Message(") received.", Says.WORKER_DIED, r"Signal \((?P<signal>\d+)\)"),
    Message("Timeout ", Says.ROUTINE, r"Timeout \d+: Found"),
    # A request that is merely slow reads the same.
    Message("Exit timeout expired", Kind.WORKER_HANG, certain=False),
    Message("Non-graceful termination detected", Says.ROUTINE),
    Message("Failed to increase the shared memory pool size", Kind.SHM_EXHAUSTED),
    # It advises --shm-size whatever the error, also for a name that is taken.
    Message("Unable to initialize shared memory key", Kind.SHM_EXHAUSTED, _NOT_FOR_ANOTHER_REASON),
    Message("no GPUs are available", Kind.GPU_UNAVAILABLE),
    Message("specifies invalid or unsupported gpu id", Kind.GPU_UNAVAILABLE),
    Message("CNMEM_STATUS_OUT_OF_MEMORY", Says.ROUTINE, r"falling back"),
    Message("Failed to allocate memory for requested buffer", Kind.GPU_OOM, certain=False),
    Message("Error Code 2: OutOfMemory", Kind.GPU_OOM),
    Message("Error Code 1: Cuda Runtime (out of memory)", Kind.GPU_OOM),
    Message("Failed to create CUDAExecutionProvider", Kind.CPU_FALLBACK),
    Message("failed to load '", Kind.MODEL_LOAD_FAILURE, r"failed to load '[^']+' version"),
    Message("Poll failed for model directory", Kind.MODEL_LOAD_FAILURE),
    Message("Failed to initialize Python stub", Kind.MODEL_LOAD_FAILURE),
    Message("| UNAVAILABLE: ", Kind.MODEL_LOAD_FAILURE, r"UNAVAILABLE: (?!unloaded)"),
    Message("error: creating server:", Kind.MODEL_LOAD_FAILURE),
    Message(
        "is not healthy", Says.WORKER_UNREACHABLE, rf"Stub process '{INSTANCE}'", worker=_WORKER
    ),
    Message("Stub process is not healthy", Says.WORKER_UNREACHABLE),
    Message("Stub process is unhealthy and it will be restarted", Says.WORKER_UNREACHABLE),
    Message("Exceeds maximum queue size", Kind.LOAD_SHEDDING),
    Message("Request timeout expired", Kind.REQUEST_TIMEOUT),
    Message(
        "Failed to process the request(s)", Kind.HANDLER_ERROR, rf"'{INSTANCE}'", worker=_WORKER
    ),
    Message("Failed to process the request(s)", Kind.HANDLER_ERROR),
)

LOG = LogFormat(
    marks=(
        *("tritonserver", "TRITONBACKEND_", "triton_python_backend", "Triton Inference Server"),
        *("model_lifecycle.cc", "model_repository_manager.cc", "pb_stub.cc", "python_be.cc"),
        *("pinned_memory_manager.cc", "Started HTTPService", "tritonclient", "Stub process"),
    ),
    messages=MESSAGES,
    chores=("/v2", r"/v2/models/.*/(?:ready|config|stats)"),
)
