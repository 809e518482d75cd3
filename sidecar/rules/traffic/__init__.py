"""Requests that ended badly: who gave up or closed, when, and whether it is a problem."""
