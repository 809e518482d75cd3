import pytest

from tests.lab import SIDECAR, free_port, needs


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def run(port, tmp_path):
    """The words before the server's command."""
    needs("linux")
    return [*SIDECAR, "run", "--listen", str(port), "--state-dir", str(tmp_path / "state"), "--"]
