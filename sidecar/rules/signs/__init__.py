"""Findings from what the server or its platform said, and from its access log."""
