"""The asyncio client.

Each call runs in a thread of its own. Encoding data and reading memory maps would block the loop anyway,
and grpc.aio loses the server's status when an upload is refused early.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

from querypick.client.attempts import Watch
from querypick.client.base import BaseClient
from querypick.client.results import Picks, StrategyInfo

T = TypeVar("T")

# Not the loop's default pool, which a few long calls would fill. Threads start only when needed.
_threads = ThreadPoolExecutor(256, thread_name_prefix="querypick-call")


class AsyncClient(BaseClient[Coroutine[Any, Any, Picks]]):
    """As `Client`, with calls to await. Cancelling a call stops its work."""

    async def strategies(self, *, timeout: float | None = None) -> list[StrategyInfo]:
        """The strategies that the server knows, with their parameters."""
        return await self._run(self._transport.strategies, timeout)

    async def close(self) -> None:
        """Close the connection, and end any calls that use it."""
        await asyncio.to_thread(self._transport.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, work: Callable[[Watch], T], timeout: float | None) -> T:
        watch = Watch(timeout, cancellable=True)
        try:
            return await asyncio.get_running_loop().run_in_executor(_threads, work, watch)
        except asyncio.CancelledError:
            watch.cancel()
            raise
