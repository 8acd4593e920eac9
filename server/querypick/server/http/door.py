"""The HTTP port: opening it, with TLS, closing idle connections, and draining it."""

import asyncio
import logging
import socket
import ssl
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from querypick.server.http.app import App
from querypick.server.runtime.dispatcher import Dispatcher
from querypick.server.settings import ServerSettings, SettingsError, join_address

_FLUSH_SECONDS = 0.5  # for the last replies to leave, once their calls are cut off


class HttpDoor:
    """Holds the port for the length of a `with` block, and serves on it from `open` to `drain`."""

    def __init__(self, settings: ServerSettings, dispatcher: Dispatcher) -> None:
        self._settings, self._app = settings, App(settings, dispatcher)
        self._server = _Server(_config(settings, self._app))

    def __enter__(self) -> Self:
        self._socket = _listen(self._settings.host, self._settings.http_port or 0)
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    async def open(self) -> int:
        """Take calls, and give the port."""
        self._serving = asyncio.create_task(self._server.serve([self._socket]))
        return int(self._socket.getsockname()[1])

    async def drain(self) -> None:
        """Stop taking calls, and let those that run finish."""
        self._app.is_draining = True
        await asyncio.sleep(self._settings.drain_delay)
        self._server.should_exit = True
        await asyncio.wait([self._serving], timeout=self._settings.drain_timeout)
        self._app.cut_off()
        await asyncio.wait([self._serving], timeout=_FLUSH_SECONDS)
        for connection in tuple(self._server.server_state.connections):
            connection.transport.abort()
        await self._serving


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are for `lifecycle`, which drains every door


class _Protocol(H11Protocol):
    """Drops a connection that has no request in hand for the keep-alive time.

    uvicorn's own timer starts only after a reply and stops at any byte, so it would wait for ever on a client
    that sends nothing, trickles its headers, or leaves the end of a reply unread.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._inner, self.app, self._requests = self.app, self._serve, 0
        self._idle = self.loop.call_later(self.timeout_keep_alive, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle.cancel()
        super().connection_lost(exc)

    async def _serve(self, *request: Any) -> None:
        self._idle.cancel()
        self._requests += 1
        try:
            await self._inner(*request)
        finally:
            self._requests -= 1
            if not self._requests and self in self.connections:
                self._idle = self.loop.call_later(self.timeout_keep_alive, self.transport.abort)


def _config(settings: ServerSettings, app: App) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        workers=1,
        log_config=None,
        log_level=logging.CRITICAL,  # its lines are not JSON, and may quote a caller
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=settings.stall_timeout,  # type: ignore[arg-type]
        limit_connection_max_age=settings.max_connection_age,  # type: ignore[arg-type]
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        ssl_ca_certs=settings.tls_client_ca,
        ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
    )
    config.load()
    return config


def _listen(host: str, port: int) -> socket.socket:
    try:
        # As with gRPC, `::` takes IPv4 too. A name gets its IPv4 address, which clients of either kind try.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        everywhere = host.strip("[]") == "::"
        listener = socket.create_server((host.strip("[]"), port), family=family, dualstack_ipv6=everywhere)
    except (OSError, ValueError):
        raise SettingsError(
            f"cannot serve HTTP on {join_address(host, port)}: the port is taken, or the host is not this one"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a reply's body waits on its headers
    return listener
