"""The front's end of one worker. Used from the event loop's thread only."""

import asyncio
import mmap
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from querypick.server.runtime.workers import messages
from querypick.server.runtime.workers.messages import HEADER, Done, Grant, Need, Read, Start, Stop
from querypick.server.runtime.workers.processes import Process

_MOST_UNREAD = 2  # messages; then the worker waits for a client that reads slowly


class WorkerEnded(Exception):
    """The worker's process is gone."""


class Link(asyncio.Protocol):
    """`on_end` is called when the process has ended and given up its memory, for whatever reason."""

    def __init__(self, process: Process, lifeline: socket.socket, on_end: Callable[["Link"], None]) -> None:
        self.process, self._lifeline, self._on_end = process, lifeline, on_end
        self._window = _share_window(lifeline)
        self._buffer, self._unread = bytearray(), deque[tuple[Any, bytes]]()
        self._arrival = asyncio.Event()
        self._stops = 0
        self._owes_answer = False
        self.is_working = self.has_ended = False
        self.missed_its_call = False  # it ended before it had read the call
        self.killed_as: str | None = None
        self.kept = messages.WORKER_BYTES
        self.idle_since = 0.0

    def start(self, method: str, codec: object, grant: Grant, raw: bytes) -> None:
        """Hand the worker a call."""
        self.is_working = self.missed_its_call = True
        self.send(Start(method, codec, grant, self._stops), raw)

    def send(self, message: object, raw: bytes = b"") -> None:
        """Only when the worker is waiting, and so is done with the window."""
        self._owes_answer = False
        if self.has_ended:
            return
        if self._window and len(raw) <= len(self._window):
            self._window[: len(raw)] = raw
            self._transport.write(messages.frame(message, in_window=len(raw)))
        else:
            self._transport.write(messages.frame(message, len(raw)))
            self._transport.write(memoryview(raw))

    async def receive(self) -> tuple[Any, bytes]:
        """The worker's next message. None is lost if this is cancelled."""
        while not self._unread:
            if self.has_ended:
                raise WorkerEnded
            self._arrival.clear()
            await self._arrival.wait()
        message, raw = self._unread.popleft()
        if len(self._unread) == _MOST_UNREAD:
            self._transport.resume_reading()
        self._owes_answer, self.missed_its_call = isinstance(message, Need | Read), False
        if isinstance(message, Done):
            self.is_working, self.kept = False, messages.WORKER_BYTES + message.grown
        return message, raw

    async def stop(self, grace: float) -> Done | None:
        """Ask the worker to give up its call, and kill it if it has not within `grace` seconds."""
        self._stops += 1
        with suppress(OSError):
            self._lifeline.send(b"!")
        killing = asyncio.get_running_loop().call_later(grace, self.kill, "stuck")
        try:
            while True:
                if self._owes_answer:
                    self.send(Stop())
                if isinstance(message := (await self.receive())[0], Done):
                    return message
        except WorkerEnded:
            return None
        finally:
            killing.cancel()

    def kill(self, cause: str) -> None:
        if not (self.has_ended or self.killed_as):
            self.killed_as = cause
            self.process.kill()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER.size:
            pickled, following, _ = HEADER.unpack_from(buffer)
            middle = HEADER.size + pickled
            if len(buffer) < middle + following:
                break
            with memoryview(buffer) as view:
                message = pickle.loads(view[HEADER.size : middle])
                self._unread.append((message, bytes(view[middle : middle + following])))
            del buffer[: middle + following]
            self._arrival.set()
        if len(self._unread) > _MOST_UNREAD:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.has_ended = True
        self.missed_its_call &= isinstance(exc, ConnectionError)  # a reset means that bytes were left unread
        self._lifeline.close()
        if self._window:
            self._window.close()
            self._window = None
        self._arrival.set()
        self._on_end(self)


def _share_window(lifeline: socket.socket) -> mmap.mmap | None:
    if not messages.HAS_WINDOW:
        return None
    with os.fdopen(os.memfd_create("querypick-window"), "r+b") as file:
        file.truncate(messages.WINDOW_BYTES)
        socket.send_fds(lifeline, [b"w"], [file.fileno()])
        return mmap.mmap(file.fileno(), messages.WINDOW_BYTES)
