"""Time and memory, measured through the SDK against a real server on loopback. Linux only."""
