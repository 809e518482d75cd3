"""A bare ASGI app that starts quickly. It cannot load while a file named `broken` exists."""

import asyncio
import os

if os.path.exists("broken"):
    raise FileNotFoundError("weights.pt is missing")


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    if scope["path"].startswith("/fail"):
        raise ValueError(f"the model rejected {scope['path']}")
    if scope["path"].startswith("/slow"):
        await asyncio.sleep(2)
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"0")]}
    )
    await send({"type": "http.response.body"})
