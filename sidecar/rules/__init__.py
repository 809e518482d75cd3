"""Pure functions from a timeline to findings: no I/O, no clock and no server's name.

Any `@rule` or `@annotates` function in this package is found.
"""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from sidecar.rules.base import Annotator, Rule


@cache
def _members() -> tuple[Rule | Annotator, ...]:
    modules = (import_module(found.name) for found in walk_packages(__path__, f"{__name__}."))
    members = (member for module in modules for member in vars(module).values())
    return tuple(dict.fromkeys(each for each in members if isinstance(each, Rule | Annotator)))


def rules() -> list[Rule]:
    return [member for member in _members() if isinstance(member, Rule)]


def annotators() -> list[Annotator]:
    return [member for member in _members() if isinstance(member, Annotator)]
