"""Kernel constants, structs and reads of /proc."""
