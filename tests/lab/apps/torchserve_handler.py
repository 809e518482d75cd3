"""Each request's body is JSON, and names the faults."""

import json

import faults


def handle(data, context):
    if data is None:  # TorchServe calls once with None, to load the model
        return faults.load_model()
    bodies = [row.get("data") or row.get("body") or {} for row in data]
    return [str(faults.act(**(b if isinstance(b, dict) else json.loads(b)))) for b in bodies]
