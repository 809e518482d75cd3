"""What a browser without the cookie gets. It is one file, as every other route refuses it."""

from base64 import b64encode
from hashlib import sha256
from string import Template

from starlette.responses import HTMLResponse

from sidecar.web.page.files import headers, static


def sign_in_form(*, wrong: bool = False) -> HTMLResponse:
    style = static()["theme.css"]
    html = Template(static()["sign-in.html"]).substitute(
        style=style, hidden="" if wrong else "hidden"
    )
    digest = b64encode(sha256(style.encode()).digest()).decode()
    return HTMLResponse(html, 401, {**headers(f"'sha256-{digest}'"), "WWW-Authenticate": "Bearer"})
