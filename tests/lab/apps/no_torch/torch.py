"""Takes the place of PyTorch, which is gigabytes. TorchServe itself needs only these names."""

from types import SimpleNamespace

__version__ = "2.0.0"
cuda = SimpleNamespace(is_available=lambda: False)


class Tensor:
    pass
