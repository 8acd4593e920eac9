"""A request's path from arrays to a result. It may import `strategies`, and knows nothing of the wire.

`select` takes a `Query` through `checks`, which make the pool, `fallback`, which names the strategy to run,
`selection`, which runs it and keeps the guarantees, and `signals`. `memory` says beforehand what that needs.
`calls` has the entry points, and hands `predict` and any goal to `goals`, which knows no query.
All that depends on the kind of label is asked of its `Target`.
"""

from querypick.engine.calls.entry import predict, review, select
from querypick.engine.memory import estimate_bytes
from querypick.engine.query import Answer, Query, Result

__all__ = ["Answer", "Query", "Result", "estimate_bytes", "predict", "review", "select"]
