"""Runs the rules that are due, and keeps the life of each incident."""
