"""The page's own files, and the headers that keep anything else from running in it."""

from functools import cache
from importlib.resources import files

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


def headers(styles: str = "'self'") -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{_POLICY}; style-src {styles}",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }


@cache
def static() -> dict[str, str]:
    folder = files(__package__) / "static"
    return {file.name: file.read_text("utf-8") for file in folder.iterdir()}
