"""TorchServe's remedies."""

import re
from collections.abc import Iterator

from sidecar.model.advice import Case, Fix, within
from sidecar.model.kinds import Kind
from sidecar.servers.fixes import fewer_threads, less_memory
from sidecar.servers.torchserve.polling import CANCEL_BUG

_YAML = "in the model's YAML file"


def _scale(case: Case, workers: object) -> str:
    setting = case.setting("management_address")
    port = re.search(r":(\d+)/?$", setting.value) if setting else None
    url = f"http://127.0.0.1:{port[1] if port else 8081}/models/{case.name or 'NAME'}"
    return f"curl -X PUT '{url}?min_worker={workers}'"


def _workers(case: Case) -> int:
    return int(case.number("minWorkers") or 1)


def _upgrade(case: Case) -> Iterator[str]:
    now = f" (now {case.version})" if case.version else ""
    yield (
        f"Upgrade TorchServe{now} to 0.12.0, which fixes this: from 0.10.0 to 0.11.1 each "
        "abandoned gRPC call costs a worker for good."
    )
    yield case.fill(
        "Until then, give callers a deadline above the slowest prediction, and set "
        f"clientTimeoutInMills{{now:clientTimeoutInMills}} below that deadline, {_YAML}."
    )


def _recover(case: Case) -> Iterator[str]:
    if case.draft.failing or case.draft.kind is Kind.WORKER_LOST:
        yield (
            "To get the workers back now, restart the server, or scale to none and back: "
            f"{_scale(case, 0)} && {_scale(case, _workers(case))}"
        )


def _more_workers(case: Case) -> Iterator[str]:
    yield (
        f"Raise minWorkers{case.now('minWorkers')} if there are cores and memory for another copy "
        f"of the model: {_scale(case, _workers(case) + 1)}"
    )
    yield case.fill(f"If the handler takes batches, raise batchSize{{now:batchSize}}, {_YAML}.")


def _memory(case: Case) -> Iterator[str]:
    if case.number("batchSize") != 1:
        yield case.fill(f"Lower batchSize{{now:batchSize}} {_YAML}.")
    if case.number("minWorkers") != 1:
        yield case.fill(
            "Lower minWorkers{now:minWorkers}: each loads its own copy of the model, and by "
            "default there is one for each core or GPU."
        )
    if case.draft.kind is not Kind.GPU_OOM:
        yield "Cap the JVM's heap with vmargs=-Xmx1g in config.properties: it shares the limit."


def _slow_load(case: Case) -> Iterator[str]:
    name = "startupTimeout" if within(case.version, since="0.12.0") else "responseTimeout"
    yield f"A load must end within {name}{case.now(name)}, in seconds: raise it {_YAML} if need be."


_THREADS = (
    "Set OMP_NUM_THREADS{now:OMP_NUM_THREADS} so that it times minWorkers{now:minWorkers} fits the "
    "cores that the server may use: each worker's PyTorch takes them all by default."
)

FIXES = (
    Fix(Kind.CANCEL_KILLS_WORKER, _upgrade, before=CANCEL_BUG["before"]),
    Fix(
        Kind.CANCEL_KILLS_WORKER,
        "In 0.12.0 and later only a rare race does this, and the worker is replaced. Give callers "
        "a deadline above the slowest prediction.",
        since=CANCEL_BUG["before"],
    ),
    Fix(
        Kind.WORKER_LOST,
        "If callers use gRPC, upgrade to 0.12.0: in this version a call that they abandon ends its "
        "worker for good. The log then says `grpc client call already cancelled`.",
        **CANCEL_BUG,
    ),
    *(Fix(kind, _recover) for kind in (Kind.CANCEL_KILLS_WORKER, Kind.WORKER_LOST)),
    Fix(
        Kind.WORKER_TIMEOUT,
        "Raise responseTimeout{now:responseTimeout} above the slowest prediction. It is in "
        f"seconds, {_YAML} or under `models` in config.properties.",
    ),
    Fix(
        Kind.WORKER_HANG,
        "TorchServe replaces a silent worker only after responseTimeout{now:responseTimeout} "
        "seconds: set it a little above the slowest prediction.",
    ),
    Fix(
        Kind.LOAD_SHEDDING,
        "For bursts, raise job_queue_size{now:job_queue_size} in config.properties: TorchServe "
        'says "has no worker to serve" when that queue is full.',
    ),
    *(Fix(kind, _more_workers) for kind in (Kind.LOAD_SHEDDING, Kind.OVERLOAD)),
    *less_memory(_memory),
    *fewer_threads(_THREADS),
    *(
        Fix(
            kind,
            "TorchServe goes on with a request whose caller has left. To skip those still queued, "
            f"set clientTimeoutInMills{{now:clientTimeoutInMills}} just below the callers' "
            f"deadline, {_YAML}.",
        )
        for kind in (Kind.CLIENT_TIMEOUT, Kind.CLIENT_DISCONNECT)
    ),
    Fix(
        Kind.REQUEST_TIMEOUT,
        f"Raise clientTimeoutInMills{{now:clientTimeoutInMills}} {_YAML}, or minWorkers"
        "{now:minWorkers} so that requests wait less.",
    ),
    Fix(
        Kind.MODEL_LOAD_FAILURE,
        "Mend the handler's error, which is in logs/model_log.log, and rebuild the archive with "
        "torch-model-archiver. A missing file belongs in --extra-files; a missing package in "
        "--requirements-file, with install_py_dep_per_model=true.",
    ),
    *(Fix(kind, _slow_load) for kind in (Kind.MODEL_LOAD_FAILURE, Kind.SLOW_START)),
    Fix(
        Kind.HANDLER_ERROR,
        "Mend the handler's error, which is in logs/model_log.log. For bad input, raise "
        "ts.utils.util.PredictionException(message, 400): any other exception is a 503.",
    ),
    Fix(
        Kind.GRPC_LIMIT,
        "Raise max_request_size{now:max_request_size} or max_response_size{now:max_response_size}, "
        "in bytes, in config.properties, and the caller's grpc.max_receive_message_length.",
    ),
    Fix(
        Kind.SHUTDOWN_DROPS_REQUESTS,
        "TorchServe does not drain when it stops: take it out of the load balancer first, and wait "
        "for longer than the slowest prediction, as with a preStop sleep.",
    ),
)
