"""Prometheus metrics, and each call's line in the log. Neither ever holds a caller's data or token."""

import logging
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from querypick.server.runtime.admission import Admission
from querypick.server.runtime.log import log_event
from querypick.server.runtime.workers.pool import WorkerPool
from querypick.v1.errors import QueryPickError, StatusCode

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


@dataclass
class CallRecord:
    """What is known about one call so far."""

    method: str
    peer: str
    door: str
    request_id: str = field(default_factory=lambda: secrets.token_hex(8))
    started: float = field(default_factory=time.monotonic)
    strategy: str = "none"
    queue_seconds: float = 0.0
    facts: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class _Exits(Collector):
    workers: WorkerPool

    def collect(self) -> Iterator[CounterMetricFamily]:
        exits = CounterMetricFamily("querypick_worker_exits", "Processes that ended.", labels=["cause"])
        for cause, count in self.workers.exits.items():
            exits.add_metric([cause], count)
        yield exits


class Telemetry:
    """Counts and logs finished calls."""

    def __init__(self, admission: Admission, workers: WorkerPool) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Exits(workers))
        calls = Counter(
            "querypick_calls", "Finished calls.", ["door", "method", "strategy", "code"], registry=registry
        )
        self._refusals = Counter(
            "querypick_refusals",
            "Calls refused at a limit.",
            ["strategy", "limit", "retryable"],
            registry=registry,
        )
        latency = Histogram(
            "querypick_call_seconds",
            "Time of a successful call.",
            ["door", "strategy"],
            buckets=_SECONDS,
            registry=registry,
        )
        queue = Histogram(
            "querypick_queue_seconds",
            "Time spent waiting for room.",
            ["strategy"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._calls = cache(calls.labels)
        self._latency, self._queue = cache(latency.labels), cache(queue.labels)
        for name, meaning, read in (
            ("running_calls", "Calls that hold a job slot.", lambda: admission.running),
            ("queued_calls", "Calls that wait for room.", lambda: admission.waiting),
            ("claimed_bytes", "Estimated memory of the admitted calls.", lambda: admission.memory),
            ("memory_budget_bytes", "Memory that all calls may use.", lambda: workers.capacity.memory),
            ("workers", "Worker processes, busy or idle.", lambda: workers.size),
            ("idle_worker_bytes", "Memory that idle workers hold.", lambda: workers.kept),
        ):
            Gauge(f"querypick_{name}", meaning, registry=registry).set_function(read)

    def finish(self, call: CallRecord, error: QueryPickError | None) -> None:
        """Record how a call ended."""
        seconds = time.monotonic() - call.started
        code = error.code if error else StatusCode.OK
        self._calls(call.door, call.method, call.strategy, code.name).inc()
        self._queue(call.strategy).observe(call.queue_seconds)
        if error is None:
            self._latency(call.door, call.strategy).observe(seconds)
        elif error.limit:
            self._refusals.labels(
                call.strategy, error.limit, str(error.retry_after is not None).lower()
            ).inc()
        log_event(
            "call",
            logging.ERROR if code is StatusCode.INTERNAL else logging.INFO,
            request_id=call.request_id,
            door=call.door,
            method=call.method,
            peer=call.peer,
            code=code.name,
            strategy=call.strategy,
            duration_ms=round(1000 * seconds, 1),
            queue_ms=round(1000 * call.queue_seconds, 1),
            field=error and error.field,
            limit=error and error.limit,
            **call.facts,
        )
