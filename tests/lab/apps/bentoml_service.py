"""BentoML 1.4: `Model` alone, or `Gateway` calling it.

Knobs: WORKERS, TIMEOUT_S, MAX_CONCURRENCY, MAX_LATENCY_MS, BATCH_S, ROW_S, and those of `faults`.
"""

import bentoml
import faults
from faults import knob


class Faults(bentoml.IODescriptor):
    mb: int = 0
    keep_mb: float = 0
    seconds: float = 0
    cpu: float = 0
    threads: int = 1
    fail: int = 0
    signal: int = 0
    exit: int | None = None
    deadlock: int = 0


traffic = {"timeout": knob("TIMEOUT_S", 60)}
if knob("MAX_CONCURRENCY"):
    traffic["max_concurrency"] = int(knob("MAX_CONCURRENCY"))


@bentoml.service(traffic=traffic, workers=int(knob("WORKERS", 1)))
class Model:
    def __init__(self):
        faults.load_model()

    @bentoml.api(input_spec=Faults)
    def predict(self, **body) -> int:
        return faults.act(**body)

    @bentoml.api(input_spec=Faults)
    async def blocking(self, **body) -> int:
        return faults.act(**body)

    @bentoml.api(
        batchable=True, max_batch_size=100, max_latency_ms=int(knob("MAX_LATENCY_MS", 60_000))
    )
    def score(self, rows: list[int]) -> list[int]:
        faults.act(mb=sum(rows), seconds=knob("BATCH_S", 0.02) + knob("ROW_S", 0.002) * len(rows))
        return rows


@bentoml.service
class Gateway:
    model = bentoml.depends(Model)

    @bentoml.api(input_spec=Faults)
    async def predict(self, **body) -> int:
        return await self.model.to_async.predict(**body)

    @bentoml.api
    async def score(self, rows: list[int]) -> list[int]:
        return await self.model.to_async.score(rows)
