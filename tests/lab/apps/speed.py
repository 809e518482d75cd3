"""A FastAPI app with a fixed capacity, a handler that can turn slow, and optionally PyTorch."""

import asyncio
import os
import time

from fastapi import FastAPI

app = FastAPI()
next_free = 0.0
cache_is_cold = False

if threads := os.environ.get("TORCH_THREADS"):
    import torch

    torch.set_num_threads(int(threads))
    weights = torch.rand(256, 256)


@app.get("/health")
async def health():
    return "ok"


@app.get("/queued")
async def ten_a_second():
    """By the clock, so that a busy machine does not change the capacity."""
    global next_free
    next_free = max(next_free, time.monotonic()) + 0.1
    await asyncio.sleep(next_free - time.monotonic())


@app.get("/predict")
def predict():
    time.sleep(0.15)
    if cache_is_cold:
        fetch_features()


def fetch_features():
    time.sleep(0.6)


@app.get("/evict")
async def evict():
    global cache_is_cold
    cache_is_cold = True


@app.get("/torch")
def infer():
    for _ in range(20):
        torch.softmax(weights @ weights, 1)
