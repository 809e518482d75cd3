"""Prometheus, OTLP and webhooks."""
