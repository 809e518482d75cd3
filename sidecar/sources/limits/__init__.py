"""Descriptors, pids, shared memory and disk space, each against its limit."""

from sidecar.sources.limits.disks import DiskSource
from sidecar.sources.limits.source import LimitSource

__all__ = ["DiskSource", "LimitSource"]
