"""The small process that `run` and `watch --supervise` become. It imports nothing heavy."""
