"""Starting the server, and draining it."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from prometheus_client import start_http_server

from querypick.server.core.capacity import Capacity
from querypick.server.grpc.door import GrpcDoor
from querypick.server.http.door import HttpDoor
from querypick.server.runtime.access import Tokens
from querypick.server.runtime.dispatcher import Dispatcher
from querypick.server.runtime.log import log_event
from querypick.server.runtime.workers.heap import reuse_buffers
from querypick.server.runtime.workers.pool import WorkerPool
from querypick.server.settings import ServerSettings, SettingsError, join_address
from querypick.v1.sizes import MIB


@dataclass(frozen=True)
class Ports:
    """Where a running server listens."""

    grpc: int
    http: int | None
    health: int | None
    metrics: int | None


@asynccontextmanager
async def running(settings: ServerSettings) -> AsyncIterator[Ports]:
    """Serve for the length of the block, then drain. Raises SettingsError if the server cannot start."""
    tokens = Tokens(settings)
    async with AsyncExitStack() as stack:
        workers = await stack.enter_async_context(WorkerPool.open(settings))
        dispatcher = Dispatcher(settings, tokens, workers)
        grpc = GrpcDoor(settings, dispatcher)
        metrics_port = _start_metrics(settings, dispatcher, stack)
        health_port = await grpc.open_probes(stack)
        http = None if settings.http_port is None else stack.enter_context(HttpDoor(settings, dispatcher))
        ports = Ports(await grpc.open(), await http.open() if http else None, health_port, metrics_port)
        stack.push_async_callback(_drain, [grpc, http] if http else [grpc])
        stack.callback(log_event, "draining")
        _announce(settings, tokens, workers.capacity, ports)
        yield ports


async def serve(settings: ServerSettings) -> None:
    """Serve until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    def begin_drain(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, begin_drain)
    reuse_buffers()
    async with running(settings):
        await stop.wait()
    log_event("stopped")


async def _drain(doors: list[GrpcDoor | HttpDoor]) -> None:
    await asyncio.gather(*(door.drain() for door in doors))


def _start_metrics(settings: ServerSettings, dispatcher: Dispatcher, stack: AsyncExitStack) -> int | None:
    if settings.metrics_port is None:
        return None
    try:
        http, _ = start_http_server(
            settings.metrics_port, settings.host.strip("[]"), dispatcher.telemetry.registry
        )
    except OSError as error:
        raise SettingsError(
            f"cannot serve metrics on port {settings.metrics_port}: {error.strerror}"
        ) from None
    stack.callback(http.server_close)
    stack.callback(http.shutdown)
    return http.server_port


def _announce(settings: ServerSettings, tokens: Tokens, capacity: Capacity, ports: Ports) -> None:
    log_event(
        "listening",
        address=join_address(settings.host, ports.grpc),
        http_port=ports.http,
        health_port=ports.health,
        metrics_port=ports.metrics,
        tls=settings.tls_cert is not None,
        max_memory_mb=capacity.memory // MIB,
        max_jobs=capacity.jobs,
        threads=capacity.threads,
    )
    if tokens and not settings.tls_cert and not settings.is_loopback:
        log_event("insecure", logging.WARNING, message="tokens travel in clear text unless a proxy adds TLS")
