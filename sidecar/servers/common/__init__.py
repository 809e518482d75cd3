"""What Python, CUDA, gRPC, proxies and the platform say in any server's log."""

from sidecar.model.messages import COMMON, LogFormat
from sidecar.model.profile import Profile
from sidecar.servers.common import gpu, limits, network, platform, python, ray

LOG = LogFormat(
    messages=(
        *ray.MESSAGES,
        *limits.MESSAGES,
        *gpu.MESSAGES,
        *platform.MESSAGES,
        *network.MESSAGES,
        *python.MESSAGES,
    ),
    tracebacks=python.TRACEBACKS,
    access=network.ACCESS,
)

PROFILE = Profile(name=COMMON, title="A server", recognise=lambda *_: False, log=LOG)
