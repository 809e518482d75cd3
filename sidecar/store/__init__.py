"""Incidents in SQLite, and bundles."""
