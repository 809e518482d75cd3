"""BentoML 1.0 and 1.1: an API worker and the runner `model`.

Knobs: BATCHABLE, BATCH_S, ROW_S, HTTP_MIDDLEWARE, and those of `faults`.
"""

import bentoml
import faults
from bentoml.io import JSON
from faults import knob
from starlette.middleware.base import BaseHTTPMiddleware


class Model(bentoml.Runnable):
    SUPPORTED_RESOURCES = ("cpu",)
    SUPPORTS_CPU_MULTI_THREADING = True

    def __init__(self):
        faults.load_model()

    @bentoml.Runnable.method(batchable=bool(knob("BATCHABLE", 1)))
    def score(self, rows):
        """Time and memory grow with the batch: a row is its working memory in MiB."""
        seconds = knob("BATCH_S", 0.02) + knob("ROW_S", 0.002) * len(rows)
        return [faults.act(mb=sum(rows), seconds=seconds)] * len(rows)

    @bentoml.Runnable.method(batchable=False)
    def act(self, body):
        return faults.act(**body)


class PassThrough(BaseHTTPMiddleware):
    async def dispatch(self, request, call_next):
        return await call_next(request)


model = bentoml.Runner(Model, name="model")
svc = bentoml.Service("lab", runners=[model])
if knob("HTTP_MIDDLEWARE"):
    svc.add_asgi_middleware(PassThrough)


@svc.api(input=JSON(), output=JSON())
async def predict(body):
    """Faults in the runner, one call at a time."""
    return await model.act.async_run(body)


@svc.api(input=JSON(), output=JSON())
async def score(body):
    """Batched."""
    return await model.score.async_run([body.get("mb", 0)])


@svc.api(input=JSON(), output=JSON())
def score_sync(body):
    return model.score.run([body.get("mb", 0)])


@svc.api(input=JSON(), output=JSON())
async def blocking(body):
    """Faults in the API worker, on its event loop."""
    return faults.act(**body)
