import signal

import pytest

pytest.register_assert_rewrite("tests.lab")

from tests.lab import Cgroup, Pod  # noqa: E402

MARKERS = {
    "slow": "too long for `make test`; run by `make test-slow`",
    "guest": "boots Linux 6.1 with cgroup v2 in qemu; run by `make test-guest`",
    "servers": "installs one of the larger model servers; run by `make test-servers`",
    "kube": "starts Kubernetes in the guest; run by `make test-kube`",
}


def pytest_configure(config):
    # A background job starts with SIGINT ignored, which every process of a test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


@pytest.fixture
def cgroup():
    with Cgroup() as group:
        yield group


@pytest.fixture
def pod():
    with Pod() as made:
        yield made
