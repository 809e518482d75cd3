"""From a request's path to a template that is safe to keep and to use as a label."""

import re
from functools import lru_cache
from typing import NamedTuple

from sidecar.redact import mask

MAX_SEGMENTS = 8
MAX_PATH_BYTES = 512

# A name is words and short numbers: "resnet-18", "v1", "model:predict". Anything else may be an
# id, an address or a key.
_NAME = re.compile(r"(?=.*[A-Za-z-])(?:(?:[A-Z]?[a-z]{1,20}+|[A-Z]{1,8}+|\d{1,4}+|[-_.:]){1,12})")
_ID = re.compile(r"(?=.*\d)[0-9a-fA-F-]{8,}|(?:[A-Za-z]+\d+){3}.*")
_GRPC_METHOD = re.compile(r"/[A-Za-z_][\w.]{0,127}/[A-Za-z_]\w{0,63}", re.ASCII)
_ORIGIN = re.compile(r"\w+://[^/]*")


class Route(NamedTuple):
    protocol: str
    method: str | None
    template: str | None
    counted: bool = True  # False for the sidecar's own polls


ENCRYPTED = Route("http", None, "(encrypted)")


@lru_cache(maxsize=1024)
def route_of(protocol: str, method: bytes | None, path: bytes | None) -> Route:
    """`path` comes without its query string, and is None where it could not be decoded."""
    return Route(protocol, method.decode("ascii") if method else None, _template(protocol, path))


def _template(protocol: str, path: bytes | None) -> str | None:
    if path is None:
        return None
    text = path.decode("latin-1")
    if protocol == "grpc" and _GRPC_METHOD.fullmatch(text):
        return text
    if origin := _ORIGIN.match(text):
        text = text[origin.end() :]
    segments = text.partition("#")[0].split("/")[1:]
    kept = [segment if _is_name(segment) else "{id}" for segment in segments[:MAX_SEGMENTS]]
    return "/" + "/".join(kept) + ("/…" if len(segments) > MAX_SEGMENTS else "")


@lru_cache(maxsize=256)
def _is_name(segment: str) -> bool:
    if not segment:
        return True
    plain = len(segment) <= 48 and _NAME.fullmatch(segment) and not _ID.fullmatch(segment)
    return bool(plain) and mask(segment) == segment
