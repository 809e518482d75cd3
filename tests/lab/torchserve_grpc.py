"""A client for TorchServe's Predictions call. Its two fields are encoded by hand."""

import json

import grpc

METHOD = "/org.pytorch.serve.grpc.inference.InferenceAPIsService/Predictions"


def _field(number, payload):
    assert len(payload) < 128, "a longer field needs a varint"
    return bytes([number << 3 | 2, len(payload)]) + payload


class Client:
    def __init__(self, port, model):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self.channel, self._model = grpc.insecure_channel(f"127.0.0.1:{port}", options), model
        grpc.channel_ready_future(self.channel).result(timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def start(self, faults=None, timeout=30):
        """A future for one prediction, which can be cancelled. `timeout` is its deadline."""
        entry = _field(1, b"data") + _field(2, json.dumps(faults or {}).encode())
        message = _field(1, self._model.encode()) + _field(3, entry)
        return self.channel.unary_unary(METHOD).future(message, timeout=timeout)

    def call(self, faults=None, timeout=30):
        """The status's name, such as "OK" or "DEADLINE_EXCEEDED"."""
        return self.start(faults, timeout).code().name
