"""The server that the demo breaks: a toy classifier, with one common mistake on each route."""

import asyncio
import ctypes
import hashlib
import threading
import time

from fastapi import FastAPI

MIB = 1 << 20
ACTIVATIONS_PER_IMAGE = MIB

app = FastAPI()
weights = b"w" * (20 * MIB)
weights_lock = threading.Lock()
results_cache: list[bytes] = []


@app.get("/health")
async def health() -> str:
    return "ok"


@app.post("/predict")
def predict(images: int = 1) -> list[str]:
    activations = []
    for _ in range(images):  # nothing caps the batch
        activations.append(b"a" * ACTIVATIONS_PER_IMAGE)
        time.sleep(0.008)
    return ["cat"] * len(activations)


@app.post("/decode")
def decode(offset: int) -> int:
    return len(ctypes.string_at(offset, 64))  # native code that trusts its input


@app.post("/reload")
def reload_weights() -> str:
    with weights_lock:
        warm_up()
    return "reloaded"


def warm_up() -> None:
    with weights_lock:  # the caller already holds it
        predict()


@app.post("/features")
async def fetch_features() -> list[float]:
    time.sleep(2)  # a synchronous client, called on the event loop
    return [0.5]


@app.post("/cached")
def predict_and_cache() -> str:
    results_cache.append(b"r" * (2 * MIB))  # and nothing ever evicts it
    return "cat"


@app.post("/embed")
def embed() -> str:
    return hashlib.pbkdf2_hmac("sha256", b"image", b"salt", 200_000).hex()


@app.post("/caption")
async def caption() -> str:
    await asyncio.sleep(3)
    return "a cat on a keyboard"
