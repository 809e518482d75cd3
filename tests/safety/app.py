"""An app that is as careless with secrets as real ones are."""

import logging
import os
import time

from fastapi import FastAPI, Request

app = FastAPI()
log = logging.getLogger("uvicorn.error")
log.info("connecting to %s", os.environ["DATABASE_URL"])


@app.get("/health")
async def health():
    return "ok"


@app.post("/slow")
def slow(body: dict):
    time.sleep(body["seconds"])


@app.post("/fail/{model}")
async def fail(request: Request):
    log.error("request failed: %s %s", request.url, dict(request.headers))
    log.error("the environment is %s", {k: v for k, v in os.environ.items() if "_" in k})
    raise ValueError(f"cannot reach {os.environ['DATABASE_URL']} for {await request.json()}")
