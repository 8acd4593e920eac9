"""gRPC calls, handed to the dispatcher."""

from collections.abc import Callable
from typing import Any

import grpc

from querypick.common.errors import Cancelled
from querypick.server.grpc.codec import ProtobufCodec
from querypick.server.runtime.dispatcher import Dispatcher
from querypick.server.runtime.methods import METHODS
from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import REQUEST_ID_KEY

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["QuerySelectionService"].full_name

Context = grpc.aio.ServicerContext[bytes, bytes]


class GrpcConnection:
    """A `Connection` over gRPC."""

    door = "grpc"
    codec = ProtobufCodec()
    declared_bytes = None
    request_id = ""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.peer, self.authorization = context.peer(), _authorization(context.invocation_metadata())

    def time_remaining(self) -> float | None:
        return self._context.time_remaining()

    async def read(self, moved: Callable[[int], None]) -> bytes | None:
        try:
            raw = await self._context.read()
        except grpc.aio.InternalError:
            raise Cancelled from None
        if not isinstance(raw, bytes):
            return None
        moved(len(raw))
        return raw

    async def write(self, raw: bytes, moved: Callable[[int], None]) -> None:
        try:
            await self._context.write(raw)
        except grpc.aio.InternalError:
            raise Cancelled from None


class TokenCheck(grpc.aio.ServerInterceptor):
    """Has the dispatcher refuse any call without a token, reflection included. Health checks need none."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._tokens, self._refusal = dispatcher.tokens, _handler(dispatcher, "")

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        is_health = handler_call_details.method.startswith("/grpc.health.v1.Health/")
        if is_health or self._tokens.accept(_authorization(handler_call_details.invocation_metadata)):
            return await continuation(handler_call_details)
        return self._refusal


def service_handler(dispatcher: Dispatcher) -> grpc.GenericRpcHandler:
    """The service's methods, for `add_generic_rpc_handlers`."""
    handlers = {method: _handler(dispatcher, method) for method in METHODS}
    return grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)


def _handler(dispatcher: Dispatcher, method: str) -> "grpc.RpcMethodHandler[Any, Any]":
    """A raw stream, which unary clients cannot tell apart. gRPC would otherwise read any body first."""

    async def serve(_requests: object, context: Context) -> None:
        request_id, error = await dispatcher.dispatch(method, GrpcConnection(context))
        if error:
            error.request_id = request_id
            context.set_code(error.code)
            context.set_details(error.message)
        context.set_trailing_metadata(tuple(error.trailers()) if error else ((REQUEST_ID_KEY, request_id),))

    return grpc.stream_stream_rpc_method_handler(serve)


def _authorization(metadata: Any) -> str:
    return next((str(value) for key, value in metadata or () if key == "authorization"), "")
