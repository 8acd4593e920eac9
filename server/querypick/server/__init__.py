"""The gRPC server.

A call travels one way: `service` reads its messages, `admission` makes room for it, `upload` gathers its
arrays, `handler` runs the engine, and `reply` encodes the result. `upload`, `handler` and `reply` know no
transport, so `Client.local()` runs the same code. Every setting and limit is in `settings`.
"""
