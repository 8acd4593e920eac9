"""What the server's processes say to each other, and its form on a socket.

The front sends a worker `Start`. The worker then leads until its `Done`: it sends `Progress` and `Part`, and
waits for an answer to `Need` (a `Grant`) and to `Read` (an `Incoming`). Either answer may be `Stop`.
"""

import mmap
import os
import pickle
import socket
import struct
import threading
import traceback
from typing import Any, NamedTuple

from querypick.server.core.capacity import Claim
from querypick.v1.sizes import CHUNK_BYTES, MIB

WORKER_BYTES = 16 * MIB  # the pages of its parent that a worker comes to write to, and so to own
WINDOW_BYTES = 2 * CHUNK_BYTES
HAS_WINDOW = hasattr(os, "memfd_create")

# The lengths of the pickle and of the raw bytes after it, or else of those in the window. That is memory
# which a worker shares with the front, and through which a chunk passes five times as fast.
HEADER = struct.Struct("=III")


class Grant(NamedTuple):
    """What the call may use from now on."""

    claim: Claim
    threads: int


class Start(NamedTuple):
    """A call, with its first message."""

    method: str
    codec: Any
    grant: Grant
    earlier_stops: int


class Need(NamedTuple):
    """The call cannot go on without `claim`. Meanwhile it holds `in_use` bytes."""

    claim: Claim
    in_use: int


class Read(NamedTuple):
    """Asks for the call's next message."""


class Incoming(NamedTuple):
    """Comes with the call's next message, unless the client has stopped sending."""

    exists: bool


class Stop(NamedTuple):
    """The call is given up."""


class Progress(NamedTuple):
    stage: str
    done: int
    total: int


class Part(NamedTuple):
    """Comes with one message of a streamed reply."""


class Done(NamedTuple):
    """The worker has let go of the call's data. Comes with the reply, if that is unary."""

    error: Exception | None
    strategy: str | None
    facts: dict[str, object]
    warnings: list[dict[str, object]]
    grown: int  # bytes that the worker has gained since its start


class Crashed(Exception):
    """A fault of the server's. `facts` are for the log."""

    def __init__(self, facts: dict[str, object]) -> None:
        super().__init__(facts)
        self.facts = facts

    @classmethod
    def of(cls, error: BaseException) -> "Crashed":
        """Where an unexpected error arose. Its message is left out, since it may quote the caller's data."""
        frames = traceback.extract_tb(error.__traceback__)
        stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return cls({"exception": type(error).__qualname__, "stack": stack})


def frame(message: object, following: int = 0, in_window: int = 0) -> bytes:
    """What goes before a message's raw bytes."""
    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(pickled), following, in_window) + pickled


class Channel:
    """A blocking socket to another of the server's processes. Any thread may send."""

    def __init__(self, connection: socket.socket, window: mmap.mmap | None = None) -> None:
        self._socket, self._file, self._window = connection, connection.makefile("rb"), window
        self._sending = threading.Lock()

    def send(self, message: object, raw: bytes = b"") -> None:
        with self._sending:
            self._socket.sendall(frame(message, len(raw)) + raw)

    def receive(self) -> tuple[Any, bytes]:
        """The next message, and its raw bytes. Raises `ConnectionError` once the other side has gone."""
        pickled, following, in_window = HEADER.unpack(self._read(HEADER.size))
        message = pickle.loads(self._read(pickled))
        return message, self._window[:in_window] if self._window and in_window else self._read(following)

    def close(self) -> None:
        self._file.close()
        self._socket.close()

    def _read(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise ConnectionError("the other process has ended")
        return data
