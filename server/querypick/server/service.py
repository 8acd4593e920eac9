"""The gRPC methods, and the one place where a call is authorised, logged and given its status."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc

from querypick.server.access import Tokens
from querypick.server.admission import Admission
from querypick.server.exchange import Context, Exchange
from querypick.server.handler import Handler
from querypick.server.selection_call import SelectionCall
from querypick.server.telemetry import CallRecord, Telemetry, describe_crash
from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import REQUEST_ID_KEY, QueryPickError

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["QuerySelectionService"].full_name

Method = Callable[[Exchange, CallRecord], Awaitable[None]]


class Service:
    """Serves every method as a raw stream, which unary clients cannot tell apart.

    gRPC would otherwise read and parse a whole body before the call could be refused.
    """

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._admission = Admission(handler.capacity, handler.settings)
        self._workers = ThreadPoolExecutor(3 * handler.capacity.jobs, thread_name_prefix="querypick-job")
        self._calls = 0
        self.telemetry = Telemetry(self._admission, handler.capacity)
        self.idle = asyncio.Event()
        self.idle.set()

    def rpc_handler(self) -> grpc.GenericRpcHandler:
        """The methods, for `add_generic_rpc_handlers`."""
        methods: dict[str, Method] = {
            "SelectQueries": partial(self._select, SelectionCall.unary),
            "StreamSelectQueries": partial(self._select, SelectionCall.stream),
            "ListStrategies": self._list_strategies,
        }
        handlers = {name: self.wrap(name, method) for name, method in methods.items()}
        return grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)

    def wrap(self, name: str, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
        """A gRPC handler that runs `method` as one logged call."""

        async def serve(_requests: object, context: Context) -> None:
            await self._serve(name, method, context)

        return grpc.stream_stream_rpc_method_handler(serve)

    def close(self) -> None:
        """Let the worker threads end."""
        self._workers.shutdown(wait=False, cancel_futures=True)

    async def _serve(self, name: str, method: Method, context: Context) -> None:
        record = CallRecord(name, context.peer())
        self._calls += 1
        self.idle.clear()
        error: QueryPickError | None = None
        try:
            await method(Exchange(context, self._handler.settings.stall_timeout), record)
        except asyncio.CancelledError:
            error = _interruption(context)
            raise
        except Exception as failure:
            error = _status_of(failure, record)
        finally:
            self.telemetry.finish(record, error)
            self._calls -= 1
            if not self._calls:
                self.idle.set()
        if error is None:
            context.set_trailing_metadata(((REQUEST_ID_KEY, record.request_id),))
        else:
            error.request_id = record.request_id
            context.set_code(error.code)
            context.set_details(error.message)
            context.set_trailing_metadata(tuple(error.trailers()))

    async def _select(
        self, serve: Callable[[SelectionCall], Awaitable[None]], exchange: Exchange, record: CallRecord
    ) -> None:
        with self._admission.ticket() as ticket:
            call = SelectionCall(self._handler, self._admission, self._workers, exchange, ticket, record)
            try:
                await serve(call)
            finally:
                call.close()

    async def _list_strategies(self, exchange: Exchange, _: CallRecord) -> None:
        await exchange.write(self._handler.strategies)


class TokenCheck(grpc.aio.ServerInterceptor):
    """Turns away calls without a token, before their body is read. Health checks need none."""

    def __init__(self, tokens: Tokens, service: Service) -> None:
        self._tokens = tokens
        self._refusal = service.wrap("unauthenticated", _refuse)

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        """Pass the call on, or swap in the handler that refuses it."""
        is_health = handler_call_details.method.startswith("/grpc.health.v1.Health/")
        if is_health or self._tokens.accept(handler_call_details.invocation_metadata or ()):
            return await continuation(handler_call_details)
        return self._refusal


async def _refuse(_exchange: Exchange, _record: CallRecord) -> None:
    raise QueryPickError(
        grpc.StatusCode.UNAUTHENTICATED,
        "the token is missing or wrong: set QUERYPICK_TOKEN, or send `authorization: Bearer TOKEN`",
    )


def _interruption(context: Context) -> QueryPickError:
    remaining = context.time_remaining()
    # The client's clock runs out a moment before the server's.
    expired = remaining is not None and remaining < 0.05
    return QueryPickError(grpc.StatusCode.DEADLINE_EXCEEDED if expired else grpc.StatusCode.CANCELLED, "")


def _status_of(failure: Exception, record: CallRecord) -> QueryPickError:
    # The frames hold the call's arrays, in cycles that the collector would be slow to free.
    traceback.clear_frames(failure.__traceback__)
    if isinstance(failure, QueryPickError):
        return failure.with_traceback(None)
    record.facts.update(describe_crash(failure))
    message = f"unexpected error; the server's log has it under request id {record.request_id}"
    return QueryPickError(grpc.StatusCode.INTERNAL, message)
