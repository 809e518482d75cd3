"""What TorchServe logs, from 0.6 to 0.12."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import AccessLine, LogFormat, Message, Speaker, Traceback
from sidecar.model.signs import Says

_LOAD = Kind.MODEL_LOAD_FAILURE
_HANDLER = Kind.HANDLER_ERROR
_CANCEL_KILLS = Kind.CANCEL_KILLS_WORKER
_MODEL = "worker:{model}"
_IN_WORKER_THREAD = r"wlm\.WorkerThread|BatchAggregator"
_DIED = "Backend worker process died."
_FROM_WORKER = r"-std(?:out|err) |MODEL_LOG"
_CLOSED_CALL = ("Stream was terminated by error", "call already closed", "call already cancelled")

LOG = LogFormat(
    marks=(
        "org.pytorch.serve",
        "Torchserve version",
        " MODEL_LOG - ",
        " ACCESS_LOG - ",
        " TS_METRICS - ",
        "/ts/model_service_worker.py",
        "/ts/service.py",
        "/ts/torch_handler/",
        "has no worker to serve",
    ),
    speakers=(Speaker(r"W-\d{4,5}-(?P<model>\S+?)(?:_\d[\w.]*)?(?:-std(?:out|err))? ", _MODEL),),
    messages=(
        Message("Torchserve version: ", Says.VERSION, r"version: (?P<version>\d[\w.]*)"),
        Message("Torchserve version: ", Says.STARTING),
        Message('"responseTimeout"', Says.SETTING, r'"responseTimeout": ?(?P<responseTimeout>\d+)'),
        Message("Maximum Request Size", Says.SETTING, r"Size: (?P<max_request_size>\d+)"),
        Message("Maximum Response Size", Says.SETTING, r"Size: (?P<max_response_size>\d+)"),
        Message("[PID]", Says.WORKER_STARTED, r"\[PID\](?P<pid>\d+)"),
        Message("-> WORKER_MODEL_LOADED", Says.READY),
        Message("Auto recovery succeeded", Says.READY),
        Message("-> WORKER_SCALED_DOWN", Says.PLANNED_EXIT),
        Message("Worker disconnected. WORKER_SCALED_DOWN", Says.PLANNED_EXIT),
        Message("Shutting down the thread .. Scaling down", Says.PLANNED_EXIT),
        Message(" unregistered.", Says.UNLOADED, r"Model \S+ unregistered"),
        Message("model server stopped", Says.STOPPING),
        Message("Torchserve stopped", Says.STOPPING),
        Message("Stopping gRPC server", Says.STOPPING),
        # The collector of system metrics fails on a worker that has gone, or with no nvidia-smi.
        Message("metrics.MetricCollector", Says.ROUTINE),
        Message("BrokenPipeError", Says.ROUTINE, within=r"logging/__init__|ts/metrics|\A\s*Broken"),
        Message("psutil.NoSuchProcess", Says.ROUTINE),
        Message("Exception ignored in: <_io.TextIOWrapper", Says.ROUTINE),
        Message("not available or failed: Cannot run program", Says.ROUTINE),
        Message("InvalidKeyException", Says.ROUTINE),  # a caller without the token
        Message("Token Authentication failed", Says.ROUTINE),
        # The frontend writes to a stream that its client has left, and the worker's thread ends.
        *(
            Message(text, _CANCEL_KILLS, r"Exception", within=_IN_WORKER_THREAD)
            for text in _CLOSED_CALL
        ),
        Message(
            "IllegalStateException: Stream was terminated by error", _CANCEL_KILLS, None, False
        ),
        Message("IllegalStateException: call already closed", Says.AFTERMATH),
        Message("grpc client call already cancelled, not", Says.AFTERMATH, after=_CANCEL_KILLS),
        Message("grpc client call already cancelled, not", Kind.CLIENT_DISCONNECT, certain=False),
        Message("grpc client call already cancelled", Kind.CLIENT_DISCONNECT, certain=False),
        Message("due to client timeout", Kind.CLIENT_TIMEOUT, r"Drop .*request"),
        Message("did not respond in given time", Kind.WORKER_TIMEOUT),
        Message("consecutive unsuccessful inference", Says.AFTERMATH),
        Message("Load model failed: ", _LOAD, r"failed: (?P<model>[^,]+),", worker=_MODEL),
        Message("Failed to load model", _LOAD),
        Message(" cpu OOM, exception", _LOAD),
        Message(" cuda OOM, exception", Kind.GPU_OOM),
        Message("Backend worker startup time out", _LOAD),
        Message("Backend stream closed", _LOAD),
        Message("Failed start worker process", _LOAD),
        Message("Failed to connect to worker", _LOAD),
        Message("Worker failed to initialize within", _LOAD),
        Message("Worker did not load the model within", _LOAD),
        Message("Custom pip package installation failed", _LOAD),
        Message("Virtual environment creation for model", _LOAD, r"failed"),
        Message("Model store path is not found", _LOAD),
        Message("InvalidModelException", _LOAD),
        Message("DownloadArchiveException", _LOAD),
        Message("ModelNotFoundException: Model not found at", _LOAD),
        Message("No enough gpu devices", Kind.GPU_UNAVAILABLE),
        Message("no enough gpu devices", Kind.GPU_UNAVAILABLE),
        Message(_DIED, Kind.WORKER_CRASH, _FROM_WORKER, within=r"in (?:predict|retrieve_msg)\n"),
        Message(_DIED, _LOAD, _FROM_WORKER, within=r"in (?:load_model|load|initialize|<module>)\n"),
        Message(_DIED, Says.AFTERMATH, _FROM_WORKER),
        Message("Worker disconnected. WORKER_STARTED", Says.AFTERMATH, after=Kind.WORKER_TIMEOUT),
        Message("Worker disconnected. WORKER_STARTED", _LOAD, certain=False),
        Message("Worker disconnected. WORKER_MODEL_LOADED", Says.AFTERMATH, after=_CANCEL_KILLS),
        Message("Worker disconnected. WORKER_MODEL_LOADED", Says.WORKER_DIED, certain=False),
        Message("monitoring thread interrupted or backend worker process died", Says.AFTERMATH),
        Message("Backend worker error", Says.AFTERMATH),
        Message("Backend worker thread exception", Says.ERROR),
        Message("IllegalStateException error", Says.ERROR),
        Message("Auto recovery failed again", Says.AFTERMATH),
        Message("Invoking custom service failed", _HANDLER),
        Message(" - Prediction error", _HANDLER, _FROM_WORKER),
        Message("Invalid return type", _HANDLER, r"model: "),
        Message("number of batch response mismatched", _HANDLER),
        Message("Message size exceed limit", _HANDLER),
        Message("System out of memory", Kind.MEMORY_PRESSURE, _FROM_WORKER),
        Message("has no worker to serve", Kind.LOAD_SHEDDING, certain=False),
    ),
    tracebacks=(
        Traceback(r"ts.model_(?:loader|service_worker)\.py.*in load", _LOAD),
        Traceback(r"ts.service\.py.*in predict", _HANDLER),
    ),
    access=(
        AccessLine(
            " ACCESS_LOG - ",
            r' ACCESS_LOG - \S++ \\?"(?P<method>\w++) (?P<path>[^ ?\n]*+)[^ \n]*+ HTTP/[\d.]++\\?" '
            r"(?P<status>\d++) (?P<ms>\d++)",
            reasons=(
                # A reply that a worker's thread sends has been to the handler.
                Message(" W-", Kind.HANDLER_ERROR, r'" (?:503|14) ', certain=False),
                Message(" W-", Says.FAILED_REQUEST, certain=False),
                Message(
                    '" 503 ',
                    Kind.LOAD_SHEDDING,
                    r"/(?:predictions|explanations|models)/(?P<model>[^/\s:?]+)",
                    certain=False,
                    worker=_MODEL,
                ),
                Message('" 13 ', Kind.LOAD_SHEDDING, certain=False),
            ),
        ),
    ),
    chores=(r"/models(?:/.*)?", r"/api-description"),
    files=("logs/ts_log.log",),
)
