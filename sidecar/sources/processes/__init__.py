"""The server's process tree: found, named, sampled, and heard when a process ends."""

from sidecar.sources.processes.source import ProcessSource

__all__ = ["ProcessSource"]
