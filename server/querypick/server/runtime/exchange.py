"""Reads and writes one call's messages, and gives up on a client that stalls."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

from google.protobuf.message import Message

from querypick.server.runtime.methods import M
from querypick.v1.errors import QueryPickError, StatusCode

T = TypeVar("T")

_LEAST_BYTES_PER_SECOND = 64 * 1024


class Codec(Protocol):
    """How a door's bytes stand for messages. It has no state, and is pickled to the workers."""

    most_reply_bytes: int  # of a unary reply, as protobuf
    reply_copies: int  # the memory to build, encode and pass on a reply, over its size as protobuf

    def decode(self, raw: bytes, kind: type[M]) -> M:
        """The message, or a `Refusal`, as for an unknown field. A worker runs this."""

    def encode(self, message: Message) -> bytes:
        """A reply's bytes."""

    def memory(self, raw: bytes) -> int:
        """The most bytes that `decode` takes. The front runs this, so it must be quick."""

    def strategy(self, raw: bytes, kind: type[Message]) -> str:
        """A quick guess at the strategy, which only chooses the queue. Empty if there seems to be none."""


class Connection(Protocol):
    """One call, as its door presents it. The door cancels the call's task when the client hangs up."""

    peer: str
    authorization: str  # the header; empty if there is none
    request_id: str  # which the dispatcher sets

    @property
    def door(self) -> str:
        """The door's name in the log and the metrics."""

    @property
    def codec(self) -> Codec: ...

    @property
    def declared_bytes(self) -> int | None:
        """The first message's size, if that is known before it is read."""

    def time_remaining(self) -> float | None:
        """Seconds until the client's deadline, if it has one."""

    async def read(self, moved: Callable[[int], None]) -> bytes | None:
        """The next message; None once the client has stopped sending. Tells `moved` each piece's size."""

    async def write(self, raw: bytes, moved: Callable[[int], None]) -> None:
        """Send one message. If that goes in pieces, tells `moved` the size of each."""


class Exchange:
    """Time spent waiting on the client is drawn from an allowance, which the bytes that move refill.

    So a client that trickles cannot hold a job slot for ever, any more than one that falls silent.
    """

    def __init__(self, connection: Connection, stall_timeout: float) -> None:
        self._connection, self.codec = connection, connection.codec
        self.declared_bytes = connection.declared_bytes
        self._most = self._allowance = stall_timeout
        self.received = 0

    async def read(self) -> bytes | None:
        """The next message; None once the client has stopped sending."""
        raw = await self._within_allowance(self._connection.read)
        self.received += len(raw or b"")
        return raw

    async def write(self, raw: bytes) -> None:
        """Send one message."""
        await self._within_allowance(partial(self._connection.write, raw))
        self._allowance = min(self._allowance + len(raw) / _LEAST_BYTES_PER_SECOND + 1, self._most)

    async def _within_allowance(self, operation: Callable[[Callable[[int], None]], Awaitable[T]]) -> T:
        clock = asyncio.get_running_loop().time
        until = clock() + self._allowance

        def moved(size: int) -> None:
            nonlocal until
            until = min(until + size / _LEAST_BYTES_PER_SECOND, clock() + self._most)
            if not timeout.expired():
                timeout.reschedule(until)

        try:
            async with asyncio.timeout_at(until) as timeout:
                return await operation(moved)
        except TimeoutError:
            message = f"stall_timeout: the client stalled, or fell {self._most:g} s behind 64 KiB/s"
            raise QueryPickError(StatusCode.DEADLINE_EXCEEDED, message, limit="stall_timeout") from None
        finally:
            self._allowance = until - clock()
