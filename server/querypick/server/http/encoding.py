"""A message as JSON."""

import base64
import json
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import orjson
from google.protobuf.message import Message

from querypick.server.http.descriptors import is_map, is_repeated

_Printer = Callable[[Any], Any]


def to_json(message: Message) -> bytes:
    """With lowerCamelCase keys, and zeros and empty lists written out. A field that is absent is left out."""
    return orjson.dumps(_plain(message))


def _plain(message: Any) -> dict[str, Any]:
    return {
        key: printer(getattr(message, name)) if printer else getattr(message, name)
        for name, key, may_be_absent, printer in _printers(message.DESCRIPTOR)
        if not may_be_absent or message.HasField(name)
    }


@cache
def _printers(descriptor: Any) -> list[tuple[str, str, bool, _Printer | None]]:
    return [(field.name, field.json_name, field.has_presence, _printer(field)) for field in descriptor.fields]


def _printer(field: Any) -> _Printer | None:
    """What makes the field's value fit for orjson; None if it is so already."""
    if is_map(field):
        return dict
    one = _value_printer(field)
    if not is_repeated(field):
        return one
    if one is _number:
        return _numbers
    return (lambda values: list(map(one, values))) if one else (lambda values: values[:])


def _value_printer(field: Any) -> _Printer | None:
    if field.message_type:
        return _plain
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == field.TYPE_BYTES:
        return lambda data: base64.b64encode(data).decode()
    if field.cpp_type in (field.CPPTYPE_DOUBLE, field.CPPTYPE_FLOAT):
        return _number
    return str if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else None


def _numbers(values: Any) -> list[Any]:
    numbers: list[Any] = values[:]
    return numbers if math.isfinite(sum(numbers)) else list(map(_number, numbers))


def _number(number: float) -> float | str:
    return number if math.isfinite(number) else json.dumps(number)
