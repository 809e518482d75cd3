import asyncio

import faults
from ray import serve


@serve.deployment(max_ongoing_requests=3)
class Model:
    def __init__(self):
        faults.load_model()

    async def __call__(self, request):
        return {"size": await asyncio.to_thread(faults.act, **await request.json())}


app = Model.bind()
