"""The server's own handler, called in this process with the messages that would have gone over the wire."""

import threading

from grpc import StatusCode

from querypick.client.attempts import Deadline
from querypick.client.decoding import ReplyReader, read_strategies
from querypick.client.progress import OnProgress
from querypick.client.request import Request
from querypick.client.results import Picks, StrategyInfo
from querypick.server.handler import Handler
from querypick.server.settings import Settings, SettingsError
from querypick.v1.errors import QueryPickError, invalid


class Local:
    """Has the server's default limits, and no queue."""

    def __init__(self, embedding_model: str | None) -> None:
        try:
            self._handler = Handler(Settings(embedding_model=embedding_model and str(embedding_model)))
        except SettingsError as error:
            raise invalid("embedding_model", str(error)) from None

    def strategies(self) -> list[StrategyInfo]:
        """As ListStrategies."""
        return read_strategies(self._handler.strategies)

    def select(
        self, request: Request, deadline: Deadline, on_progress: OnProgress | None, cancel: threading.Event
    ) -> Picks:
        """As StreamSelectQueries. Setting `cancel` stops the work."""
        remaining = deadline.remaining()
        timer = threading.Timer(remaining or 0.0, cancel.set)
        if remaining == 0:
            raise deadline.exceeded()
        if remaining is not None:
            timer.start()
        try:
            return self._select(request, on_progress, cancel)
        except QueryPickError as error:
            if error.code is StatusCode.CANCELLED and remaining is not None:
                raise deadline.exceeded() from None
            raise
        finally:
            timer.cancel()
            cancel.set()  # after Ctrl-C, the engine's other threads must stop too

    def _select(self, request: Request, on_progress: OnProgress | None, cancel: threading.Event) -> Picks:
        parts = request.parts(None)
        start = next(parts).start
        job = self._handler.open(start)
        job.add(start)
        for part in parts:
            if cancel.is_set():
                raise QueryPickError(StatusCode.CANCELLED, "the call was cancelled")
            job.add(part.chunk)
        job.finish()
        reader = ReplyReader(request)
        for message in self._handler.run(job, cancel, on_progress).parts():
            reader.add(message)
        return reader.picks()
