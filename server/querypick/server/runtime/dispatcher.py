"""The one place where a call, from any door, is authorised, timed, logged and given its status."""

import asyncio
import traceback

from querypick.common.errors import Cancelled, Refusal
from querypick.server.runtime.access import Tokens
from querypick.server.runtime.admission import Admission
from querypick.server.runtime.call import Call
from querypick.server.runtime.exchange import Connection, Exchange
from querypick.server.runtime.telemetry import CallRecord, Telemetry
from querypick.server.runtime.workers.messages import Crashed
from querypick.server.runtime.workers.pool import WorkerPool
from querypick.server.settings import ServerSettings
from querypick.v1.errors import QueryPickError, StatusCode

_NO_TOKEN = "the token is missing or wrong: set QUERYPICK_TOKEN, or send `authorization: Bearer TOKEN`"


class Dispatcher:
    """One for each server. All doors share its queue, workers and metrics."""

    def __init__(self, settings: ServerSettings, tokens: Tokens, workers: WorkerPool) -> None:
        self._settings, self.tokens, self._workers = settings, tokens, workers
        self._admission = Admission(workers.capacity, settings)
        self._calls = 0
        self.telemetry = Telemetry(self._admission, workers)
        self.idle = asyncio.Event()
        self.idle.set()

    async def dispatch(self, method: str, connection: Connection) -> tuple[str, QueryPickError | None]:
        """Serve one of `METHODS`. Gives the call's request id, and its error if it failed."""
        allowed = self.tokens.accept(connection.authorization)
        record = CallRecord(method if allowed else "unauthenticated", connection.peer, connection.door)
        connection.request_id = record.request_id
        self._calls += 1
        self.idle.clear()
        error = None if allowed else QueryPickError(StatusCode.UNAUTHENTICATED, _NO_TOKEN)
        deadline = asyncio.timeout(connection.time_remaining())
        try:
            if allowed:
                async with deadline:
                    await self._serve(connection, record)
        except asyncio.CancelledError:
            error = _interruption(connection)
            raise
        except Exception as failure:
            error = _interruption(connection) if deadline.expired() else _status_of(failure, record)
        finally:
            self.telemetry.finish(record, error)
            self._calls -= 1
            if not self._calls:
                self.idle.set()
        return record.request_id, error

    async def _serve(self, connection: Connection, record: CallRecord) -> None:
        exchange = Exchange(connection, self._settings.stall_timeout)
        with self._admission.ticket() as ticket:
            await Call(self._settings, self._admission, self._workers, exchange, ticket, record).serve()


def _interruption(connection: Connection) -> QueryPickError:
    remaining = connection.time_remaining()
    # The client's clock runs out a moment before the server's.
    if remaining is not None and remaining < 0.05:
        return QueryPickError(StatusCode.DEADLINE_EXCEEDED, "the call's deadline has passed")
    return QueryPickError.of(Cancelled())


def _status_of(failure: Exception, record: CallRecord) -> QueryPickError:
    # The frames hold the call's messages, in cycles that the collector would be slow to free.
    traceback.clear_frames(failure.__traceback__)
    if isinstance(failure, Refusal | Cancelled):
        return QueryPickError.of(failure)
    if isinstance(failure, QueryPickError):
        return failure.with_traceback(None)
    record.facts.update((failure if isinstance(failure, Crashed) else Crashed.of(failure)).facts)
    message = f"unexpected error; the server's log has it under request id {record.request_id}"
    return QueryPickError(StatusCode.INTERNAL, message)
