"""What a call from any door goes through: access, admission, its deadline, a worker and the log.

A door implements `exchange.Connection` and hands it to the `Dispatcher`. Only `workers` runs `core`.
"""
