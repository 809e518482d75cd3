"""Who may see what: a token beyond loopback, and no foreign Host or Origin on it."""

import hmac
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sidecar.config import TOKEN_FILE, Options, Problem, find_token
from sidecar.web.page.sign_in import sign_in_form

OPEN_ROUTES = frozenset({"/metrics", "/healthz", "/healthz/server"})
HOW_TO_GET_IT = (
    "This route needs the sidecar's token. Print it with `sidecar token` where the sidecar runs, "
    "and send it as `Authorization: Bearer TOKEN`."
)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        address = ip_address(host or "")
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host == "localhost"


@dataclass(frozen=True, slots=True)
class Access:
    token: str | None = field(repr=False)  # None on loopback, where none is asked for

    @classmethod
    def from_options(cls, options: Options) -> "Access":
        token = find_token(options.token_file, options.state_folder)
        if is_loopback(options.listen.host):
            return cls(None)
        return cls(token or _generate(options.state_folder))

    @property
    def cookie(self) -> str:
        """What the page holds in place of the token."""
        return hmac.new((self.token or "").encode(), b"session", "sha256").hexdigest()

    @property
    def cookie_name(self) -> str:
        """A host's ports share their cookies, so each sidecar names its own."""
        return f"sidecar_{hmac.new(self.cookie.encode(), b'name', 'sha256').hexdigest()[:8]}"

    def accepts(self, token: str) -> bool:
        return self.token is not None and _same(token, self.token)

    def refusal(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if self.token is None:
            # A web page can reach loopback, by its own name or by one that resolves to it.
            if is_loopback(_hostname(f"//{host}")) and origin in (None, f"http://{host}"):
                return None
            return _refuse(403, "On loopback the sidecar answers only to localhost and its page.")
        path = request.scope["path"]
        if path in OPEN_ROUTES:
            return None
        if (
            path == "/v1/traces"
            and not origin
            and request.client
            and is_loopback(request.client.host)
        ):
            return None
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.accepts(token.strip()):
            return None
        own_page = origin is None or origin.partition("://")[2] == host
        if own_page and _same(request.cookies.get(self.cookie_name, ""), self.cookie):
            return None
        if path == "/" and own_page and request.scope["method"] == "POST":
            return None  # signing in, which checks the token itself
        if path == "/" and "text/html" in request.headers.get("accept", ""):
            return sign_in_form()
        return _refuse(401, HOW_TO_GET_IT)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._access.refusal(HTTPConnection(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _hostname(url: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(url).hostname
    return None


def _refuse(status: int, detail: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": detail}, status, headers)


def _generate(folder: Path) -> str:
    token, draft = secrets.token_urlsafe(32), folder / f"{TOKEN_FILE}.new"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(f"{token}\n")
        draft.replace(folder / TOKEN_FILE)
    except OSError as error:
        raise Problem(
            f"cannot save a token in {folder}: {error.strerror}. "
            "Give a writable --state-dir, or a --token-file"
        ) from error
    return token
