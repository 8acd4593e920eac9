"""The blocking client."""

import threading
import time
from collections.abc import Callable, Iterator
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


class Client(BaseClient[Picks]):
    """Calls a querypick server, or with `Client.local()` does the work here. Threads may share one."""

    _api = grpc

    def strategies(self, *, timeout: float | None = None) -> list[StrategyInfo]:
        """The strategies that the server knows, with their parameters."""
        if self._local:
            return self._local.strategies()
        request = pb.ListStrategiesRequest()
        return read_strategies(
            self._retry(lambda call: self._stub.ListStrategies(request, **call), Deadline(timeout))
        )

    def close(self) -> None:
        """Close the connection, and end any calls that use it."""
        self._endpoint.closed = True
        if not self._local:
            self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _select(
        self, prepare: Callable[[], Request], timeout: float | None, progress: bool | OnProgress
    ) -> Picks:
        self._endpoint.check_open()
        deadline, request = Deadline(timeout), prepare()
        with progress_reporter(progress) as on_progress:
            if self._local:
                return self._local.select(request, deadline, on_progress, threading.Event())
            if on_progress or not request.is_small:
                return self._retry(lambda call: self._stream(request, on_progress, call), deadline)
            whole = request.whole()
            response = self._retry(lambda call: self._stub.SelectQueries(whole, **call), deadline)
            return ReplyReader(request).read_whole(response)

    def _retry(self, attempt: Callable[[dict[str, Any]], T], deadline: Deadline) -> T:
        attempts = Attempts(self._endpoint, deadline)
        while True:
            try:
                outcome = attempt(self._call_options(deadline))
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            else:
                self._endpoint.has_answered = True
                return outcome

    def _stream(self, request: Request, on_progress: OnProgress | None, options: dict[str, Any]) -> Picks:
        faults: list[Exception] = []

        def parts() -> Iterator[pb.StreamSelectQueriesRequest]:
            # gRPC runs this in a thread of its own, where an exception would be lost.
            try:
                yield from request.parts(on_progress)
            except Exception as fault:
                faults.append(fault)

        reader = ReplyReader(request, on_progress)
        call = self._stub.StreamSelectQueries(parts(), **options)
        try:
            for part in call:
                reader.add(part)
        except grpc.RpcError:
            if faults:
                raise faults[0] from None
            raise
        finally:
            call.cancel()  # stops the server's work after Ctrl-C, and does nothing to a finished call
        return reader.picks()
