"""The asyncio client."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, Self, TypeVar

import grpc

from querypick.client.attempts import Attempts, Deadline
from querypick.client.base import BaseClient
from querypick.client.decoding import ReplyReader, read_strategies
from querypick.client.progress import OnProgress, progress_reporter
from querypick.client.request import Request
from querypick.client.results import Picks, StrategyInfo
from querypick.v1 import service_pb2 as pb

T = TypeVar("T")


class AsyncClient(BaseClient[Coroutine[Any, Any, Picks]]):
    """As `Client`, with calls to await. Make it inside the running loop. Cancelling a call stops its work."""

    _api = grpc.aio

    async def strategies(self, *, timeout: float | None = None) -> list[StrategyInfo]:
        """The strategies that the server knows, with their parameters."""
        if self._local:
            return self._local.strategies()
        request = pb.ListStrategiesRequest()
        response = await self._retry(
            lambda call: self._stub.ListStrategies(request, **call), Deadline(timeout)
        )
        return read_strategies(response)

    async def close(self) -> None:
        """Close the connection, and end any calls that use it."""
        self._endpoint.closed = True
        if not self._local:
            await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _select(
        self, prepare: Callable[[], Request], timeout: float | None, progress: bool | OnProgress
    ) -> Picks:
        self._endpoint.check_open()
        deadline, request = Deadline(timeout), await asyncio.to_thread(prepare)
        with progress_reporter(progress) as on_progress:
            if self._local:
                cancel = threading.Event()
                try:
                    return await asyncio.to_thread(self._local.select, request, deadline, on_progress, cancel)
                finally:
                    cancel.set()
            if on_progress or not request.is_small:
                return await self._retry(lambda call: self._stream(request, on_progress, call), deadline)
            whole = request.whole()
            response = await self._retry(lambda call: self._stub.SelectQueries(whole, **call), deadline)
            return ReplyReader(request).read_whole(response)

    async def _retry(self, attempt: Callable[[dict[str, Any]], Awaitable[T]], deadline: Deadline) -> T:
        attempts = Attempts(self._endpoint, deadline)
        while True:
            try:
                outcome = await attempt(self._call_options(deadline))
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))
            else:
                self._endpoint.has_answered = True
                return outcome

    async def _stream(
        self, request: Request, on_progress: OnProgress | None, options: dict[str, Any]
    ) -> Picks:
        faults: list[Exception] = []

        async def parts() -> AsyncIterator[pb.StreamSelectQueriesRequest]:
            # A chunk may have to be read from disk. gRPC would lose an exception raised here.
            pending = request.parts(on_progress)
            try:
                while (part := await asyncio.to_thread(next, pending, None)) is not None:
                    yield part
            except Exception as fault:
                faults.append(fault)

        reader = ReplyReader(request, on_progress)
        call = self._stub.StreamSelectQueries(parts(), **options)
        try:
            async for part in call:
                reader.add(part)
        except grpc.RpcError:
            if faults:
                raise faults[0] from None
            raise
        finally:
            call.cancel()
        return reader.picks()
