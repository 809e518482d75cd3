"""A diagnosis, or any part of one, to and from JSON."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object, *, indent: int | None = None) -> str:
    return _adapter(type(value)).dump_json(value, indent=indent).decode()


def from_json(of: type[T], text: str | bytes) -> T:
    """Ignores fields that it does not know. Raises ValueError for anything else."""
    value: T = _adapter(of).validate_json(text)
    return value
