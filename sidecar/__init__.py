"""Watches a model server from outside and says what broke, why, and what to change."""
