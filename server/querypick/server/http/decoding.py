"""JSON into a message, each list in one step. What the mapping does not allow is refused, with its place."""

import binascii
import difflib
import json
import math
from array import array
from codecs import BOM_UTF8
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import orjson
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message

from querypick.common.errors import InvalidInput
from querypick.server.http.descriptors import is_map, is_repeated
from querypick.v1.arrays import append_array

_FLOATS = (Field.CPPTYPE_DOUBLE, Field.CPPTYPE_FLOAT)
_WHOLE_NUMBERS = {
    Field.CPPTYPE_ENUM: range(-(2**31), 2**31),
    Field.CPPTYPE_INT32: range(-(2**31), 2**31),
    Field.CPPTYPE_INT64: range(-(2**63), 2**63),
    Field.CPPTYPE_UINT32: range(2**32),
    Field.CPPTYPE_UINT64: range(2**64),
}
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")

# What parsing takes at its peak, for each byte and for each mark; benchmarks/json_codec.py checks these.
_BYTES_PER_ASCII_BYTE, _BYTES_PER_OTHER_BYTE = 5, 10
_BYTES_PER_MARK = {",": 72, ":": 72, '"': 40, "[": 160, "{": 260}


def peak_bytes(raw: bytes) -> int:
    """At most how much memory `read_into` takes."""
    per_byte = _BYTES_PER_ASCII_BYTE if raw.isascii() and b"\\" not in raw else _BYTES_PER_OTHER_BYTE
    return len(raw) * per_byte + sum(_count(raw, mark) * size for mark, size in _BYTES_PER_MARK.items())


def read_into(message: Message, raw: bytes) -> None:
    """Keys may be spelled as in the proto or in lowerCamelCase. An empty body is an empty message."""
    raw, reader = raw.removeprefix(BOM_UTF8) or b"{}", _Reader()
    reader.fill(message, _parse(raw), "")
    # orjson keeps the last of two equal keys, and so gives fewer strings than the text has.
    escaped_quotes = raw.replace(b"\\\\", b"").count(b'\\"') if b"\\" in raw else 0
    if 2 * reader.strings < _count(raw, '"') - escaped_quotes:
        with suppress(RecursionError):
            json.loads(raw, object_pairs_hook=_refuse_repeats, parse_float=len, parse_int=len)
        raise InvalidInput("request", "has a key twice in one object")


@cache
def fields_by_key(descriptor: Any) -> dict[str, Any]:
    """A message's fields, under both spellings."""
    return {key: field for field in descriptor.fields for key in (field.name, field.json_name)}


def _count(raw: bytes, mark: str) -> int:
    return int(np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(mark)))  # far quicker than `raw.count`


def _parse(raw: bytes) -> Any:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        problem = f"is not JSON: {error.msg}, at character {error.pos}"
        if error.doc.startswith(tuple(_NOT_FINITE), error.pos):
            problem += '; JSON has no such number, so write it in quotes, as "NaN"'
    try:
        raw.decode()
    except UnicodeDecodeError as error:
        problem = f"is not UTF-8, at byte {error.start}"
    raise InvalidInput("request", problem)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise InvalidInput("request", "has the key {value} twice in one object", value=_shown(key))


class _Reader:
    """Fills messages from parsed JSON, and counts the strings that it meets, keys included."""

    def __init__(self) -> None:
        self.strings = 0

    def fill(self, message: Any, given: Any, path: str) -> None:
        if type(given) is not dict:
            keys = ", ".join(field.json_name for field in message.DESCRIPTOR.fields)
            raise _wrong(
                path or "request", "an object", given, f"; its fields are: {keys}" * bool(path and keys)
            )
        self.strings += len(given)
        fields, taken = fields_by_key(message.DESCRIPTOR), dict[Any, str]()
        for key, value in given.items():
            if (field := fields.get(key)) is None:
                raise _unknown(path or "request", key, message.DESCRIPTOR)
            if value is None:
                continue
            if (other := taken.setdefault(field.containing_oneof or field, key)) != key:
                raise InvalidInput(path or "request", f"has both `{other}` and `{key}`; give one")
            try:
                self._set(message, field, value, f"{path}.{field.name}" if path else field.name)
            except _BadEntry as entry:
                raise entry.placed(field, given) from None

    def _set(self, message: Any, field: Any, value: Any, path: str) -> None:
        if is_map(field):
            if type(value) is not dict or set(map(type, value.values())) - {str}:
                raise InvalidInput(path, "must be an object whose values are strings")
            self.strings += 2 * len(value)
            getattr(message, field.name).update(value)
        elif is_repeated(field):
            if type(value) is not list:
                raise _wrong(path, "a list", value)
            self._extend(message, field, value, path)
        elif field.message_type:
            getattr(message, field.name).SetInParent()
            self.fill(getattr(message, field.name), value, path)
        elif (held := _held(field, value)) is not None:
            self.strings += type(value) is str
            setattr(message, field.name, held)
        else:
            raise _wrong(path, _wanted(field), value)

    def _extend(self, message: Any, field: Any, values: list[Any], path: str) -> None:
        entries = getattr(message, field.name)
        if field.message_type:
            for at, value in enumerate(values):
                self.fill(entries.add(), value, f"{path}[{at}]")
            return
        plain = _plain_types(field)
        if not plain.issuperset(map(type, values)):
            self._convert(field, values, path, plain)
        elif str in plain:
            self.strings += len(values)
        if field.cpp_type in _FLOATS and field.number < 16:
            with np.errstate(over="ignore"):  # what becomes infinite is refused later, with its place
                append_array(message, field.name, np.frombuffer(array("d", values)))
            return
        try:
            entries.extend(values)
        except ValueError:  # a whole number is out of range, and this finds it
            self._convert(field, values, path, frozenset())
            raise

    def _convert(self, field: Any, values: list[Any], path: str, plain: frozenset[type]) -> None:
        for at, value in enumerate(values):
            if type(value) not in plain:
                self.strings += type(value) is str
                values[at] = _held(field, value)
                if values[at] is None:
                    raise _BadEntry(path, at, value)


@cache
def _plain_types(field: Any) -> frozenset[type]:
    """The types of parsed JSON that the field takes as they are."""
    if field.cpp_type in _FLOATS:
        return frozenset([float, int])
    if field.cpp_type in _WHOLE_NUMBERS:
        return frozenset([int])
    others: dict[int, list[type]] = {Field.TYPE_BOOL: [bool], Field.TYPE_STRING: [str]}
    return frozenset(others.get(field.type, []))


def _held(field: Any, value: Any) -> Any:
    """One value as its field holds it, or None if it cannot."""
    if type(value) is str and field.type != Field.TYPE_STRING:
        if field.type == Field.TYPE_BYTES:
            return _bytes(value)
        if field.enum_type:  # by name; `values_by_name` would stop at a NUL
            return next((each.number for each in field.enum_type.values if each.name == value), None)
        value = None if field.type == Field.TYPE_BOOL else _unquoted(value)
    if field.cpp_type in _WHOLE_NUMBERS:
        value = int(value) if type(value) is float and value.is_integer() else value
        return value if type(value) is int and value in _WHOLE_NUMBERS[field.cpp_type] else None
    return value if type(value) in _plain_types(field) else None


def _unquoted(number: str) -> Any:
    try:
        return _NOT_FINITE.get(number) or (None if number[:1] not in "-0123456789" else orjson.loads(number))
    except orjson.JSONDecodeError:
        return None


def _bytes(text: str) -> bytes | None:
    with suppress(ValueError):
        return binascii.a2b_base64(text, strict_mode=True)
    with suppress(ValueError):  # the mapping also allows the alphabet for URLs, and no padding
        letters = text.encode().translate(_FROM_URL_SAFE, b"\r\n")
        return binascii.a2b_base64(letters + b"=" * (-len(letters) % 4), strict_mode=True)
    return None


class _BadEntry(Exception):
    """A list's entry, whose row and column follow from the object around the list."""

    def placed(self, field: Any, given: dict[str, Any]) -> InvalidInput:
        path, at, value = self.args
        wanted, parent, name, shape = (
            _wanted(field),
            field.containing_type.name,
            given.get("name"),
            given.get("shape"),
        )
        if parent == "Column":
            wanted += ', or "NaN" for a missing cell' * (field.cpp_type in _FLOATS)
            return _wrong(path, wanted, value).at(at, name if type(name) is str else None)
        if (parent, field.name) == ("Matrix", "values"):
            if type(value) is list:
                return InvalidInput(path, "must be one flat list of numbers, row after row")
            match shape:
                case [_, int(columns)] if columns > 0:
                    return _wrong(path, wanted, value).at(*divmod(at, columns))
        if "." in path:
            return _wrong(f"{path}[{at}]", wanted, value)
        return _wrong(path, wanted, value).at(at, None)


def _wanted(field: Any) -> str:
    if field.enum_type:
        return "one of " + ", ".join(field.enum_type.values_by_name)
    if span := _WHOLE_NUMBERS.get(field.cpp_type):
        return f"a whole number from {span[0]} to {span[-1]}"
    names = {Field.TYPE_BOOL: "true or false", Field.TYPE_BYTES: "base64", Field.TYPE_STRING: "a string"}
    return names.get(field.type, "a number")


def _wrong(path: str, wanted: str, value: Any, hint: str = "") -> InvalidInput:
    return InvalidInput(path, f"must be {wanted}, not {{value}}{hint}", value=_shown(value))


def _unknown(path: str, key: str, descriptor: Any) -> InvalidInput:
    """The caller's key stays out of the error's `field`, which is logged."""
    known = [field.json_name for field in descriptor.fields]
    near = difflib.get_close_matches(key[:80], known, n=1)
    hint = f"did you mean `{near[0]}`?" if near else f"its fields are: {', '.join(known) or 'none'}"
    return InvalidInput(path, f"has no field {{value}}; {hint}", value=_shown(key))


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return orjson.dumps(value[:60] + "..." * (len(value) > 60) if type(value) is str else value).decode()
