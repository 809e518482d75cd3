"""What the sidecar costs. See docs/cost.md."""
