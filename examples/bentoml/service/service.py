"""Reads handwritten digits with a small neural network, trained at start-up."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # else one for each of the machine's cores

import bentoml
import numpy as np
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier


@bentoml.service(traffic={"max_concurrency": 16})
class Digits:
    def __init__(self) -> None:
        pixels, labels = load_digits(return_X_y=True)
        self.model = MLPClassifier([1024], early_stopping=True, random_state=0).fit(pixels, labels)

    @bentoml.api
    def classify(self, pixels: list[float], votes: int = 100) -> int:
        """Votes over noisy copies of an 8 by 8 image. Each takes 8 KiB, and nothing caps them."""
        copies = np.random.default_rng().normal(pixels, size=(votes, len(pixels)))
        return int(np.bincount(self.model.predict(copies)).argmax())
