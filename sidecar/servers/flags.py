"""Conventions for options that several servers share."""

from collections.abc import Mapping

from sidecar.model.options import Found, Option
from sidecar.model.profile import Process, flag
from sidecar.model.settings import Means


def dashed(
    name: str,
    default: str | None = None,
    *short: str,
    means: Means | None = None,
    switch: bool = False,
) -> Option:
    """A flag that may also be written with underscores, as `--max_num_seqs`."""
    underscored = f"--{name[2:].replace('-', '_')}"
    return Option(name, default, flags=(underscored, *short), means=means, switch=switch)


def flags_in_yaml(process: Process) -> Mapping[str, Found]:
    """The file of `--config`, whose keys are flags without their dashes."""
    path = flag(process.argv, "--config")
    if not path or not (text := process.read(path)):
        return {}
    import yaml

    try:
        given = yaml.safe_load(text)
    except yaml.YAMLError:
        return {}
    return {
        f"--{str(key).replace('_', '-')}": (str(value), path)
        for key, value in (given.items() if isinstance(given, dict) else ())
        if isinstance(value, str | int | float)
    }
