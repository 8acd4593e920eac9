"""JSON to a message and back, by protobuf's JSON mapping.

protobuf's own `json_format` is over ten times as slow on long lists, passes over junk in base64, and does not
say which row is at fault. The tests hold `decoding` and `encoding` to its results.
"""

import re

from google.protobuf.message import Message

from querypick.server.http import decoding, encoding
from querypick.server.runtime.methods import M
from querypick.v1.sizes import MIB
from querypick.v1.strategies_pb2 import Strategy

_STRATEGY = re.compile(rb'"strategy"\s*:\s*\{\s*"(\w{1,40})"')


class JsonCodec:
    """A `Codec` for JSON."""

    most_reply_bytes = 128 * MIB  # its JSON then fits in a JavaScript string
    reply_copies = 16

    def memory(self, raw: bytes) -> int:
        return decoding.peak_bytes(raw)

    def strategy(self, raw: bytes, kind: type[Message]) -> str:
        found = _STRATEGY.search(raw)
        field = decoding.fields_by_key(Strategy.DESCRIPTOR).get(found[1].decode()) if found else None
        return field.name if field else ""

    def decode(self, raw: bytes, kind: type[M]) -> M:
        message = kind()
        decoding.read_into(message, raw)
        return message

    def encode(self, message: Message) -> bytes:
        return encoding.to_json(message)
