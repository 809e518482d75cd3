"""NVIDIA GPUs, through NVML, where there is a driver."""

from sidecar.sources.gpu.source import GpuSource

__all__ = ["GpuSource"]
