import pytest

from tests.wire.packets import Tap


@pytest.fixture
def tap():
    return Tap()
