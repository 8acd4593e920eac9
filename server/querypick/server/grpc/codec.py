"""Protobuf's binary form, as a `Codec`."""

from google.protobuf.message import DecodeError, Message

from querypick.common.errors import InvalidInput
from querypick.server.runtime.methods import M, strategy_of
from querypick.v1.sizes import UNARY_REPLY_BYTES
from querypick.v1.unknown import refuse_unknown


class ProtobufCodec:
    most_reply_bytes = UNARY_REPLY_BYTES
    reply_copies = 2

    def decode(self, raw: bytes, kind: type[M]) -> M:
        message = _parse(raw, kind)
        refuse_unknown(message)
        return message

    def encode(self, message: Message) -> bytes:
        return message.SerializeToString()

    def memory(self, raw: bytes) -> int:
        return 2 * len(raw)

    def strategy(self, raw: bytes, kind: type[Message]) -> str:
        return strategy_of(_parse(raw, kind))


def _parse(raw: bytes, kind: type[M]) -> M:
    try:
        return kind.FromString(raw)
    except DecodeError:
        raise InvalidInput("request", f"the bytes are not a {kind.DESCRIPTOR.name} message") from None
