"""Starting the server, and draining it."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from prometheus_client import start_http_server

from querypick.server.grpc.door import GrpcDoor
from querypick.server.http.door import HttpDoor
from querypick.server.runtime.dispatcher import Dispatcher
from querypick.server.runtime.telemetry import log_event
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
    dispatcher = Dispatcher(settings)
    grpc = GrpcDoor(settings, dispatcher)
    async with AsyncExitStack() as stack:
        stack.callback(dispatcher.close)
        metrics_port = _start_metrics(settings, dispatcher, stack)
        health_port = await grpc.open_probes(stack)
        http = None if settings.http_port is None else stack.enter_context(HttpDoor(settings, dispatcher))
        ports = Ports(await grpc.open(), await http.open() if http else None, health_port, metrics_port)
        stack.push_async_callback(_drain, [grpc, http] if http else [grpc])
        stack.callback(log_event, "draining")
        _announce(settings, dispatcher, ports)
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
    # Once it has freed a block this large, glibc reuses smaller ones. Until then it maps each chunk's buffers
    # afresh, which doubles the cost of an upload.
    bytes(30 * MIB)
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


def _announce(settings: ServerSettings, dispatcher: Dispatcher, ports: Ports) -> None:
    capacity = dispatcher.handler.capacity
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
    if dispatcher.tokens and not settings.tls_cert and not settings.is_loopback:
        log_event("insecure", logging.WARNING, message="tokens travel in clear text unless a proxy adds TLS")
