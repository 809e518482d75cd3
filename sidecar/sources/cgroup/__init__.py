"""The server's cgroup, v1 or v2: memory, OOM kills, CPU quota and throttling."""

from sidecar.sources.cgroup.source import CgroupSource

__all__ = ["CgroupSource"]
