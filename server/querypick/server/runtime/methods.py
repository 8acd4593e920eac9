"""The service's methods."""

from typing import Any, NamedTuple, TypeVar

from google.protobuf.message import Message

from querypick.v1 import fields
from querypick.v1 import service_pb2 as pb
from querypick.v1.strategies_pb2 import Strategy

M = TypeVar("M", bound=Message)

STRATEGY_NAMES = frozenset(field.name for field in Strategy.DESCRIPTOR.oneofs_by_name["kind"].fields)


class Method(NamedTuple):
    request: type[Message]
    call: fields.Call | None = None  # what the engine does, if anything

    @property
    def streams(self) -> bool:
        return self.request is pb.StreamSelectQueriesRequest


METHODS = {
    **{name: Method(pb.SelectQueriesRequest, call) for call, name in fields.METHOD_NAMES.items()},
    **{
        f"Stream{name}": Method(pb.StreamSelectQueriesRequest, call)
        for call, name in fields.METHOD_NAMES.items()
    },
    "ListStrategies": Method(pb.ListStrategiesRequest),
}


def strategy_of(message: Any) -> str:
    """The strategy that a request, or the first message of a stream, asks for. Empty if it names none."""
    return getattr(message, "start", message).strategy.WhichOneof("kind") or ""
