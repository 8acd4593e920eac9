"""Starting the server, and draining it."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from querypick.server.access import Tokens, server_credentials
from querypick.server.handler import Handler
from querypick.server.service import SERVICE_NAME, Service, TokenCheck
from querypick.server.settings import Settings, SettingsError, join_address
from querypick.server.telemetry import log_event
from querypick.v1.sizes import MIB

_FLUSH_SECONDS = 0.5  # for the last replies to leave, once their handlers have returned


@dataclass(frozen=True)
class Ports:
    """Where a running server listens."""

    grpc: int
    health: int | None
    metrics: int | None


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Ports]:
    """Serve for the length of the block, then drain. Raises SettingsError if the server cannot start."""
    tokens, credentials = Tokens(settings), server_credentials(settings)
    handler = Handler(settings)
    service, checks = Service(handler), health.aio.HealthServicer()
    await checks.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    server = _new_server(settings, checks, [TokenCheck(tokens, service)] if tokens else [])
    server.add_generic_rpc_handlers([service.rpc_handler()])
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    async with AsyncExitStack() as stack:
        stack.callback(service.close)
        ports = Ports(
            metrics=_start_metrics(settings, service, stack),
            health=await _start_probe_server(settings, checks, stack),
            grpc=await _start(server, settings.host, settings.port, credentials),
        )
        stack.push_async_callback(_drain, server, service, checks, settings)
        _announce(settings, handler, ports, has_tokens=bool(tokens))
        yield ports


async def serve(settings: Settings) -> None:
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


def _new_server(
    settings: Settings,
    checks: health.aio.HealthServicer,
    interceptors: Sequence[grpc.aio.ServerInterceptor] = (),
) -> grpc.aio.Server:
    options = {
        "grpc.so_reuseport": 0,  # else a second server would silently share the port
        "grpc.max_receive_message_length": settings.max_message_bytes,
        "grpc.keepalive_time_ms": 60_000,  # finds clients that vanished without closing
        "grpc.http2.min_ping_interval_without_data_ms": 10_000,
    }
    if settings.max_connection_age:  # running calls finish on the old connection
        options["grpc.max_connection_age_ms"] = round(1000 * settings.max_connection_age)
    server = grpc.aio.server(interceptors=interceptors, options=list(options.items()))
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    return server


async def _start(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> int:
    address = join_address(host, port)
    try:
        port = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise SettingsError(
            f"cannot listen on {address}: the port is taken, or the host is not this one"
        ) from None
    await server.start()
    return port


async def _start_probe_server(
    settings: Settings, checks: health.aio.HealthServicer, stack: AsyncExitStack
) -> int | None:
    if settings.health_port is None:
        return None
    server = _new_server(settings, checks)
    port = await _start(server, settings.host, settings.health_port, None)
    stack.push_async_callback(server.stop, None)
    return port


def _start_metrics(settings: Settings, service: Service, stack: AsyncExitStack) -> int | None:
    if settings.metrics_port is None:
        return None
    try:
        http, _ = start_http_server(
            settings.metrics_port, settings.host.strip("[]"), service.telemetry.registry
        )
    except OSError as error:
        raise SettingsError(
            f"cannot serve metrics on port {settings.metrics_port}: {error.strerror}"
        ) from None
    stack.callback(http.server_close)
    stack.callback(http.shutdown)
    return http.server_port


def _announce(settings: Settings, handler: Handler, ports: Ports, *, has_tokens: bool) -> None:
    log_event(
        "listening",
        address=join_address(settings.host, ports.grpc),
        health_port=ports.health,
        metrics_port=ports.metrics,
        tls=settings.tls_cert is not None,
        max_memory_mb=handler.capacity.memory // MIB,
        max_jobs=handler.capacity.jobs,
        threads=handler.capacity.threads,
    )
    if has_tokens and not settings.tls_cert and not settings.is_loopback:
        log_event("insecure", logging.WARNING, message="tokens travel in clear text unless a proxy adds TLS")


async def _drain(
    server: grpc.aio.Server, service: Service, checks: health.aio.HealthServicer, settings: Settings
) -> None:
    log_event("draining")
    await checks.enter_graceful_shutdown()
    await asyncio.sleep(settings.drain_delay)
    stopping = asyncio.create_task(server.stop(settings.drain_timeout))
    idle = asyncio.create_task(service.idle.wait())
    # A health Watch never ends by itself, so do not sit out the grace period once our own calls are done.
    await asyncio.wait([stopping, idle], return_when=asyncio.FIRST_COMPLETED)
    await server.stop(_FLUSH_SECONDS)
    await asyncio.gather(stopping, idle)
