"""Runs that put a real server under stress, and exit non-zero unless it holds."""
