"""Reads and writes one call's messages, and gives up on a client that stalls."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from querypick.v1.errors import QueryPickError, invalid

Context = grpc.aio.ServicerContext[bytes, bytes]
M = TypeVar("M", bound=Message)
T = TypeVar("T")

_LEAST_BYTES_PER_SECOND = 64 * 1024


class Exchange:
    """Time spent waiting on the client is drawn from an allowance, which the bytes that move refill.

    So a client that trickles cannot hold a job slot for ever, any more than one that falls silent.
    """

    def __init__(self, context: Context, stall_timeout: float) -> None:
        self._context = context
        self._most = self._allowance = stall_timeout
        self.received = 0

    async def read(self, kind: type[M]) -> M | None:
        """The next message; None once the client has stopped sending."""
        raw = await self._within_allowance(self._context.read())
        if not isinstance(raw, bytes):
            return None
        self.received += len(raw)
        self._refill(len(raw))
        try:
            return kind.FromString(raw)
        except DecodeError:
            raise invalid("request", f"the bytes are not a {kind.DESCRIPTOR.name} message") from None

    async def write(self, message: Message) -> None:
        """Send one message."""
        raw = message.SerializeToString()
        await self._within_allowance(self._context.write(raw))
        self._refill(len(raw) + _LEAST_BYTES_PER_SECOND)

    def _refill(self, moved: int) -> None:
        self._allowance = min(self._allowance + moved / _LEAST_BYTES_PER_SECOND, self._most)

    async def _within_allowance(self, operation: Awaitable[T]) -> T:
        clock = asyncio.get_running_loop().time
        since = clock()
        try:
            async with asyncio.timeout(self._allowance):
                return await operation
        except TimeoutError:
            message = f"stall_timeout: the client stalled, or fell {self._most:g} s behind 64 KiB/s"
            raise QueryPickError(grpc.StatusCode.DEADLINE_EXCEEDED, message, limit="stall_timeout") from None
        except grpc.aio.InternalError:
            raise QueryPickError(grpc.StatusCode.CANCELLED, "the client has gone") from None
        finally:
            self._allowance -= clock() - since
