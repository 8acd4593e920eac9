"""JSON to a message and back, by protobuf's JSON mapping.

`json_format` takes microseconds for each entry of a list, passes over junk in base64, and words its errors
for programmers. So this walks the messages itself, fills each list in one step, and leaves to `json_format`
only a value that is not already of its field's type, such as a number in quotes.
"""

import binascii
import difflib
import json
import math
import re
from array import array
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numpy as np
import orjson
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from querypick.common.errors import InvalidInput
from querypick.v1.arrays import append_array
from querypick.v1.strategies_pb2 import Strategy

M = TypeVar("M", bound=Message)

_FLOATS = (FieldDescriptor.TYPE_DOUBLE, FieldDescriptor.TYPE_FLOAT)
_LONG_INTEGERS = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_STRATEGY = re.compile(rb'"strategy"\s*:\s*\{\s*"(\w{1,40})"')
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_PLAIN_TYPES = {
    FieldDescriptor.CPPTYPE_BOOL: ({bool}, "true or false"),
    FieldDescriptor.CPPTYPE_DOUBLE: ({float, int}, "a number"),
    FieldDescriptor.CPPTYPE_FLOAT: ({float, int}, "a number"),
    FieldDescriptor.CPPTYPE_INT32: ({int}, "a whole number of 32 bits"),
    FieldDescriptor.CPPTYPE_INT64: ({int}, "a whole number of 64 bits"),
    FieldDescriptor.CPPTYPE_STRING: ({str}, "a string"),
    FieldDescriptor.CPPTYPE_UINT32: ({int}, f"a whole number from 0 to {2**32 - 1}"),
    FieldDescriptor.CPPTYPE_UINT64: ({int}, f"a whole number from 0 to {2**64 - 1}"),
}
# What parsing takes at its peak, in bytes: for each byte of the body, and for each of these characters.
_BYTES_PER_BYTE = {"ascii": 5, "wide": 10}
_BYTES_PER_MARK = {b",": 72, b":": 72, b'"': 40, b"[": 160, b"{": 260}


class JsonCodec:
    """A `Codec` for JSON. Requests may spell a field either way; replies use lowerCamelCase."""

    def memory(self, raw: bytes) -> int:
        """At most how many bytes `decode` takes."""
        width = "ascii" if raw.isascii() and b"\\" not in raw else "wide"
        marks = sum(raw.count(mark) * size for mark, size in _BYTES_PER_MARK.items() if mark in raw)
        return len(raw) * _BYTES_PER_BYTE[width] + marks

    def strategy(self, raw: bytes, kind: type[Message]) -> str:
        """A quick guess at the strategy that a request names; empty if it seems to name none."""
        found = _STRATEGY.search(raw)
        field = _fields_by_key(Strategy.DESCRIPTOR).get(found[1].decode()) if found else None
        return field.name if field else ""

    def decode(self, raw: bytes, kind: type[M]) -> M:
        """The message that this JSON spells. An empty body is an empty message."""
        raw = raw.removeprefix(BOM_UTF8) or b"{}"
        message, reader = kind(), _Reader()
        reader.fill(message, _parse(raw), "")
        # A parser keeps one of two equal keys, and so ends up with fewer strings than the text has.
        if reader.strings != _count_strings(raw):
            json.loads(raw, object_pairs_hook=_refuse_repeats, parse_float=len, parse_int=len)
        return message

    def encode(self, message: Message) -> bytes:
        """The message as JSON, with zeros and empty lists written out. A field that is absent is left out."""
        return orjson.dumps(_plain(message))


def is_repeated(field: Any) -> bool:
    """Whether the field holds a list or a map."""
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def is_map(field: Any) -> bool:
    """Whether the field holds a map."""
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _parse(raw: bytes) -> Any:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        problem = f"is not JSON: {error.msg}, at character {error.pos}"
        if error.doc.startswith(("NaN", "Infinity", "-Infinity"), error.pos):
            problem += '; JSON has no such number, so write it in quotes, as "NaN"'
    try:
        raw.decode()
    except UnicodeDecodeError as error:
        problem = f"is not UTF-8, at byte {error.start}"
    raise InvalidInput("request", problem)


def _count_strings(raw: bytes) -> int:
    escaped = raw.replace(b"\\\\", b"").count(b'\\"') if b"\\" in raw else 0
    return (raw.count(b'"') - escaped) // 2


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise InvalidInput("request", "has the key {value} twice in one object", value=repr(key[:80]))


class _Reader:
    """Fills messages from parsed JSON, and counts the strings that it meets, keys included."""

    def __init__(self) -> None:
        self.strings = 0

    def fill(self, message: Any, given: Any, path: str) -> None:
        if type(given) is not dict:
            raise _wrong(path or "request", "an object", given)
        self.strings += len(given)
        fields, taken = _fields_by_key(message.DESCRIPTOR), {}
        for key, value in given.items():
            if key not in fields:
                raise _unknown(path, key, message.DESCRIPTOR)
            field = fields[key]
            inner = f"{path}.{field.name}" if path else field.name
            slot = field.name if value is None else field.containing_oneof or field.name
            if taken.setdefault(slot, key) != key:
                raise InvalidInput(path or "request", f"has both `{taken[slot]}` and `{key}`; give one")
            if value is not None:
                self._set(message, field, value, inner)

    def _set(self, message: Any, field: Any, value: Any, path: str) -> None:
        if is_map(field):
            if type(value) is not dict or set(map(type, value.values())) - {str}:
                raise _wrong(path, "an object of strings", value)
            self.strings += 2 * len(value)
            getattr(message, field.name).update(value)
        elif is_repeated(field):
            if type(value) is not list:
                raise _wrong(path, "a list", value)
            self._extend(message, field, value, path)
        elif field.message_type:
            getattr(message, field.name).SetInParent()
            self.fill(getattr(message, field.name), value, path)
        else:
            self.strings += type(value) is str
            setattr(message, field.name, _converted(type(message), field, value, path))

    def _extend(self, message: Any, field: Any, values: list[Any], path: str) -> None:
        entries = getattr(message, field.name)
        if field.message_type:
            for at, value in enumerate(values):
                self.fill(entries.add(), value, f"{path}[{at}]")
            return
        types = set(map(type, values))
        if str in types:
            self.strings += len(values) if len(types) == 1 else list(map(type, values)).count(str)
            if field.type in _FLOATS:
                values = [_NOT_FINITE.get(value, value) if type(value) is str else value for value in values]
                types = set(map(type, values))
        if not types <= _plain_types(field):
            values = [_converted(type(message), field, value, path, at) for at, value in enumerate(values)]
        if field.type in _FLOATS and field.number < 16:
            with np.errstate(over="ignore"):  # what becomes infinite is refused later, with its place
                append_array(message, field.name, np.frombuffer(array("d", values)))
            return
        try:
            entries.extend(values)
        except ValueError:  # a whole number is out of range
            for at, value in enumerate(values):
                _by_json_format(type(message), field, value, path, at)
            raise


@cache
def _fields_by_key(descriptor: Any) -> dict[str, Any]:
    return {key: field for field in descriptor.fields for key in (field.name, field.json_name)}


def _plain_types(field: Any) -> set[type]:
    """The types of parsed JSON that the field takes as they are."""
    return set() if field.enum_type or field.type == field.TYPE_BYTES else _PLAIN_TYPES[field.cpp_type][0]


def _converted(kind: Any, field: Any, value: Any, path: str, at: int | None = None) -> Any:
    """One value as its field holds it. `at` is its place in a list."""
    if field.type == field.TYPE_BYTES:
        with suppress(AttributeError, binascii.Error):
            text = value.encode().translate(_URL_SAFE, b"\r\n")
            return binascii.a2b_base64(text + b"=" * (-len(text) % 4), strict_mode=True)
        raise InvalidInput(path, "must be a string of base64", row=at)
    if type(value) in _plain_types(field) and (at is not None or type(value) is not int):
        return value
    return _by_json_format(kind, field, value, path, at)


def _by_json_format(kind: Any, field: Any, value: Any, path: str, at: int | None) -> Any:
    if type(value) is str or type(value) is int or (type(value) is float and not field.enum_type):
        with suppress(json_format.ParseError, OverflowError):
            parsed = json_format.ParseDict({field.name: value if at is None else [value]}, kind())
            return getattr(parsed, field.name) if at is None else getattr(parsed, field.name)[0]
    if field.enum_type:
        raise _wrong(path, "one of " + ", ".join(field.enum_type.values_by_name), value, at)
    wanted = _PLAIN_TYPES[field.cpp_type][1]
    if field.containing_type.name == "Column":
        wanted += ', or "NaN" for a missing cell' if field.type in _FLOATS else ""
    elif field.name == "values":  # its entries are not rows
        path, at = f"{path}[{at}]", None
        wanted += " (the list is flat, row after row)" * (type(value) is list)
    raise _wrong(path, wanted, value, at)


def _wrong(path: str, wanted: str, value: Any, at: int | None = None) -> InvalidInput:
    shown = {list: "a list", dict: "an object"}.get(type(value))
    shown = shown or orjson.dumps(value[:40] if type(value) is str else value).decode()
    return InvalidInput(path, f"must be {wanted}, not {{value}}", row=at, value=shown)


def _unknown(path: str, key: str, descriptor: Any) -> InvalidInput:
    """The caller's key goes in `value`, since an error's `field` is logged."""
    near = difflib.get_close_matches(key[:80], _fields_by_key(descriptor), n=1)
    known = ", ".join(field.json_name for field in descriptor.fields) or "none"
    hint = f"did you mean `{near[0]}`?" if near else f"its fields are: {known}"
    return InvalidInput(path or "request", f"has no field {{value}}; {hint}", value=repr(key[:80]))


def _plain(message: Any) -> dict[str, Any]:
    return {
        key: convert(getattr(message, name))
        for name, key, is_optional, convert in _printers(message.DESCRIPTOR)
        if not is_optional or message.HasField(name)
    }


@cache
def _printers(descriptor: Any) -> list[tuple[str, str, bool, Callable[[Any], Any]]]:
    return [(field.name, field.json_name, field.has_presence, _printer(field)) for field in descriptor.fields]


def _printer(field: Any) -> Callable[[Any], Any]:
    if is_map(field):
        return dict
    one = _value_printer(field)
    if not is_repeated(field):
        return one or (lambda value: value)
    if field.type in _FLOATS:
        return _plain_floats
    return (lambda values: list(map(one, values))) if one else (lambda values: values[:])


def _value_printer(field: Any) -> Callable[[Any], Any] | None:
    if field.message_type:
        return _plain
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == field.TYPE_BYTES:
        return lambda data: binascii.b2a_base64(data, newline=False).decode()
    if field.type in _FLOATS:
        return _plain_float
    return str if field.cpp_type in _LONG_INTEGERS else None


def _plain_floats(entries: Any) -> list[Any]:
    numbers: list[Any] = entries[:]
    return numbers if math.isfinite(sum(numbers)) else list(map(_plain_float, numbers))


def _plain_float(number: float) -> float | str:
    return number if math.isfinite(number) else json.dumps(number)
