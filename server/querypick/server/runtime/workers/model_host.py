"""The one process that holds the pretrained models and the cache of vectors, for all of a server's workers.

So they take their memory once, and a second round finds its vectors whichever worker it reaches.
"""

import hmac
import os
import secrets
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

from querypick.server.runtime.workers.messages import Channel

_ATTEMPTS = 3
_GREETING_SECONDS = 10


class Address(NamedTuple):
    """Where the host listens, and the secret that a connection must begin with before anything is read."""

    family: socket.AddressFamily
    place: Any
    secret: bytes


def listen() -> tuple[socket.socket, Address]:
    """The front keeps this socket, so that workers wait at it while a host that died is replaced."""
    if sys.platform == "linux":
        listener = socket.socket(socket.AF_UNIX)
        listener.bind("")  # an abstract name, which needs no folder
        listener.listen()
    else:
        listener = socket.create_server(("127.0.0.1", 0))
    return listener, Address(listener.family, listener.getsockname(), secrets.token_bytes(32))


class HostClient:
    """A worker's `hosting.Host`. Each thread that is asking has a connection of its own."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._unused: list[Channel] = []

    def __call__(self, *request: Any) -> Any:
        for _ in range(_ATTEMPTS):
            channel = self._channel()
            try:
                channel.send(request)
                (error, result), _ = channel.receive()
            except ConnectionError:
                channel.close()
                self._unused.clear()
                continue
            self._unused.append(channel)
            if error:
                raise error
            return result
        raise ConnectionError("the model host keeps ending")

    def _channel(self) -> Channel:
        with suppress(IndexError):
            return self._unused.pop()
        connection = socket.socket(self._address.family)
        connection.connect(self._address.place)
        connection.sendall(self._address.secret)
        return Channel(connection)


def main(lifeline: socket.socket, listener: socket.socket, secret: bytes) -> None:
    """Serve until the front closes `lifeline`."""
    warnings.simplefilter("ignore")  # their text may quote a caller's data
    threading.Thread(target=_accept, args=(listener, secret), daemon=True).start()
    lifeline.recv(1)


def _accept(listener: socket.socket, secret: bytes) -> None:
    from querypick.features.encoders.hub import OnFirstUse
    from querypick.strategies import Run

    held: dict[object, OnFirstUse[Any]] = {}

    def answer(load: Callable[..., Any], key: tuple[Any, ...], method: str, arguments: Any) -> Any:
        loaded = held.setdefault((load, key), OnFirstUse(partial(load, *key))).get(Run())
        return getattr(loaded, method)(*arguments)

    try:
        while True:
            with suppress(ConnectionError):
                connection = listener.accept()[0]
                threading.Thread(target=_serve, args=(connection, secret, answer), daemon=True).start()
    finally:
        os._exit(1)  # to be replaced, rather than leave the workers waiting


def _serve(connection: socket.socket, secret: bytes, answer: Callable[..., Any]) -> None:
    with connection, suppress(OSError):
        connection.settimeout(_GREETING_SECONDS)
        if not hmac.compare_digest(connection.recv(len(secret)), secret):
            return
        connection.settimeout(None)
        with closing(Channel(connection)) as channel:
            while True:
                channel.send(_outcome(answer, channel.receive()[0]))


def _outcome(answer: Callable[..., Any], request: tuple[Any, ...]) -> tuple[Exception | None, Any]:
    try:
        return None, answer(*request)
    except Exception as error:
        return error, None
