"""Takes the place of a model that needs three seconds."""

import time


def handle(data, context):
    if data is None:  # TorchServe calls once with None, to load the model
        return None
    time.sleep(3)
    return ["ok"] * len(data)
