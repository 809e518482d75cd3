"""What Ray Serve logs on its driver's console."""

from sidecar.model.kinds import Kind
from sidecar.model.messages import AccessLine, LogFormat, Message, Traceback
from sidecar.model.signs import Says
from sidecar.servers.common import ray

MESSAGES = (
    Message("Running import path:", Says.STARTING),
    Message("Running config file:", Says.STARTING),
    Message(" is ready at ", Says.READY, r"Application '"),
    Message("Deployed Serve app successfully", Says.READY),
    Message("Submitted deploy config successfully", Says.READY),
    Message("Got KeyboardInterrupt", Says.STOPPING),
    Message("SIGTERM received at time=", Says.STOPPING),
    Message("Removing ", Says.PLANNED_EXIT, r"Removing \d+ replicas? from"),
    Message("with outdated versions", Says.PLANNED_EXIT),
    Message("on draining node", Says.PLANNED_EXIT),
    *ray.MESSAGES,  # here too, as they say more than a failed health check
    Message("Replica at capacity of max_ongoing_requests", Says.ROUTINE),  # the router tries again
    Message("Failed to get queue length from", Says.ROUTINE),
    Message("crashed, marking it unhealthy immediately", Says.WORKER_UNREACHABLE),
    Message("for future requests because it has died", Says.WORKER_UNREACHABLE),
    Message("Raylet is terminated", Says.WORKER_DIED, worker="raylet:0"),
    Message("Failed to connect to GCS within", Says.WORKER_DIED, worker="gcs-server:0"),
    Message(
        "Didn't receive health check response",
        Kind.WORKER_HANG,
        certain=False,
        undone_by=Says.PROGRESS,
    ),
    Message("passed the health check after", Says.PROGRESS),
    Message("times in a row, marking it unhealthy", Kind.WORKER_TIMEOUT, after=Kind.WORKER_HANG),
    Message(
        "Health check for ", Kind.WORKER_CRASH, r" failed: ", certain=False
    ),  # check_health raised
    Message("times in a row, marking it unhealthy", Says.AFTERMATH, after=Kind.WORKER_CRASH),
    Message("times in a row, marking it unhealthy", Kind.WORKER_TIMEOUT, certain=False),
    Message("failed health check, stopping it", Says.AFTERMATH),
    Message("are UNHEALTHY", Says.AFTERMATH),
    Message(
        "force-killing it", Kind.SHUTDOWN_DROPS_REQUESTS, certain=False, after=Says.PLANNED_EXIT
    ),
    Message("the replica will be stopped", Kind.MODEL_LOAD_FAILURE),
    Message("Exception when allocating", Kind.MODEL_LOAD_FAILURE),
    Message("The deployment failed to start", Kind.MODEL_LOAD_FAILURE),
    Message("constructor failed", Kind.MODEL_LOAD_FAILURE, r"Deployment constructor failed"),
    Message("Failed to update the deployments", Kind.MODEL_LOAD_FAILURE),
    Message("Deploying app '", Kind.MODEL_LOAD_FAILURE, r"' failed"),
    Message("Exception importing application", Kind.MODEL_LOAD_FAILURE),
    Message("RuntimeEnvSetupError", Kind.MODEL_LOAD_FAILURE),
    Message("Received unexpected error, see console logs", Says.AFTERMATH),
    Message(
        "No available node types can fulfill resource request",
        Kind.GPU_UNAVAILABLE,
        r"GPU",
        certain=False,
        undone_by=Says.READY,
    ),
    Message(
        "s to be scheduled",
        Kind.GPU_UNAVAILABLE,
        r"for each replica: [^}]*GPU.*available: \{(?![^}]*GPU\W+(?!0\.0\b)\d)",
        certain=False,
        undone_by=Says.READY,
    ),
    # Every replica is at max_ongoing_requests, or there is none.
    Message("Failed to schedule request after", Kind.OVERLOAD, certain=False),
    Message("Failed to route request after", Kind.OVERLOAD, certain=False),
    Message("s to be scheduled", Kind.SLOW_START, r"have taken more than"),
    Message("s to initialize", Kind.SLOW_START, r"have taken more than"),
    Message("Request dropped due to backpressure", Kind.LOAD_SHEDDING),
    Message("Request timed out after", Kind.REQUEST_TIMEOUT),
    Message(" timed out after", Kind.REQUEST_TIMEOUT, r"Request \S+ timed out after"),
    Message("disconnected, cancelling request", Kind.CLIENT_DISCONNECT, certain=False),
    Message("disconnected during execution", Kind.CLIENT_DISCONNECT, certain=False),
    # The proxy's own time-out logs only this too.
    Message(" CANCELLED ", Kind.CLIENT_DISCONNECT, r" CANCELLED [\d.]+ms", certain=False),
    Message("Request failed due to unexpected error", Says.AFTERMATH),
    Message("Request failed", Kind.HANDLER_ERROR, r" (?:--|-) Request failed"),
)

LOG = LogFormat(
    marks=(
        *("(ServeController pid=", "(ServeReplica:", "(ProxyActor pid=", "(HTTPProxyActor pid="),
        *("ray/serve/", "ray::ServeReplica", "ray.serve.", "deployment_state.py"),
        *("Replica(id=", "Running import path:", "pow_2_scheduler.py", "request_router.py"),
    ),
    messages=MESSAGES,
    tracebacks=(
        Traceback(r"in (?:import_attr|initialize_and_get_metadata)", Kind.MODEL_LOAD_FAILURE),
    ),
    access=(
        AccessLine(
            " -- ",
            r" -- (?P<method>[A-Z]+) (?P<path>/\S*) (?P<status>\d{3}) (?P<ms>[\d.]+)ms",
        ),
    ),
    chores=("/-/healthz", "/-/routes"),
)
