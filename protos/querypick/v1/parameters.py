"""Options and strategies, between plain Python values and typed messages. Nothing here names a strategy."""

import difflib
import numbers
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from querypick.common.errors import InvalidInput
from querypick.v1.strategies_pb2 import Strategy
from querypick.v1.unknown import too_new

DEFAULT_STRATEGY = "auto"


@cache
def choices(enum: Any) -> dict[str, Any]:
    """An enum descriptor's values by their plain names: OBJECTIVE_COEFFICIENT is "coefficient"."""
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in enum.values if value.number}


@cache
def _names(enum: Any) -> dict[int, str]:
    return {number: name for name, number in choices(enum).items()}


def encode_choice(enum: Any, name: object, field: str) -> Any:
    """The enum's number for a plain name."""
    numbers_by_name = choices(enum)
    if not isinstance(name, str) or name not in numbers_by_name:
        raise InvalidInput(field, _not_among(name, numbers_by_name))
    return numbers_by_name[name]


def decode_choice(enum: Any, number: int, field: str) -> str | None:
    """The plain name for an enum's number; None if it is unspecified."""
    names = _names(enum)
    if number and number not in names:
        raise too_new(field, f"value {number}")
    return names.get(number)


def encode_strategy(name: object, params: Mapping[str, object]) -> Strategy:
    """Build the message for a strategy. A parameter that is None keeps its default."""
    kinds = Strategy.DESCRIPTOR.fields_by_name
    if not isinstance(name, str) or name not in kinds:
        raise InvalidInput("strategy", _not_among(name, [kind.name for kind in Strategy.DESCRIPTOR.fields]))
    strategy = Strategy()
    message = getattr(strategy, name)
    message.SetInParent()
    known = {field.name: field for field in message.DESCRIPTOR.fields}
    for key, value in params.items():
        if key not in known:
            raise InvalidInput(
                "params", _not_among(key, known) if known else f"{name} takes none, not {key!r}"
            )
        if value is not None:
            set_value(message, known[key], value, f"strategy.{name}.{key}")
    return strategy


def decode_strategy(strategy: Strategy) -> tuple[str, dict[str, Any]]:
    """The strategy's name and the parameters that are set."""
    name = strategy.WhichOneof("kind")
    if name is None:
        return DEFAULT_STRATEGY, {}
    return name, {
        field.name: plain_value(field, value, f"strategy.{name}.{field.name}")
        for field, value in getattr(strategy, name).ListFields()
    }


def set_value(message: Message, descriptor: Any, value: Any, field: str) -> None:
    """Set a field of one flag, number, string or choice."""
    if descriptor.enum_type:
        setattr(message, descriptor.name, encode_choice(descriptor.enum_type, value, field))
        return
    is_bool = isinstance(value, bool | np.bool_)
    is_number = isinstance(value, numbers.Real) and not is_bool
    convert: type
    match descriptor.type:
        case FieldDescriptor.TYPE_BOOL:
            convert, fits, expected = bool, is_bool, "true or false"
        case FieldDescriptor.TYPE_STRING:
            convert, fits, expected = str, isinstance(value, str), "a string"
        case FieldDescriptor.TYPE_DOUBLE:
            convert, fits, expected = float, is_number, "a number"
        case _:
            convert, fits, expected = int, is_number and value % 1 == 0, "a whole number"
    if not fits:
        raise InvalidInput(field, f"must be {expected}, not {value!r:.60}")
    try:
        setattr(message, descriptor.name, convert(value))
    except (ValueError, OverflowError):
        raise InvalidInput(field, f"{value!r:.60} is out of range") from None


def plain_value(descriptor: Any, value: Any, field: str) -> Any:
    """The reverse of `set_value`."""
    return decode_choice(descriptor.enum_type, value, field) if descriptor.enum_type else value


def _not_among(name: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name).lower()[:80], known, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return f"{name!r:.80} is unknown{hint}; choose from {', '.join(known)}"
