"""What `make fuzz` has found stays mended, and its targets keep up with the parsers."""

import pytest

from tests.fuzz.targets import DATA, TARGETS


@pytest.mark.parametrize("found", sorted(DATA.glob("fuzz/*")), ids=lambda path: path.name)
def test_an_input_that_once_failed(found):
    target, _ = TARGETS[found.name.partition("-")[0]]
    target(found.read_bytes())


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_first_seed(name):
    target, seeds = TARGETS[name]
    target(next(seeds()))
