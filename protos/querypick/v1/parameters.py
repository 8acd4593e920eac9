"""Strategies and choices, between plain Python values and typed messages. Nothing here names a strategy."""

import difflib
import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from querypick.v1.errors import invalid
from querypick.v1.strategies_pb2 import Strategy

DEFAULT_STRATEGY = "auto"


def choices(enum: Any) -> dict[str, Any]:
    """An enum descriptor's values by their plain names: OBJECTIVE_COEFFICIENT is "coefficient"."""
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in enum.values if value.number}


def encode_choice(enum: Any, name: object, field: str) -> Any:
    """The enum's number for a plain name."""
    numbers_by_name = choices(enum)
    if not isinstance(name, str) or name not in numbers_by_name:
        raise invalid(field, _not_among(name, numbers_by_name))
    return numbers_by_name[name]


def decode_choice(enum: Any, number: int, field: str) -> str | None:
    """The plain name for an enum's number; None if it is unspecified."""
    names = {value: name for name, value in choices(enum).items()}
    if number and number not in names:
        raise invalid(field, f"value {number} is not known here; the choices are {', '.join(names.values())}")
    return names.get(number)


def encode_strategy(name: object, params: Mapping[str, object]) -> Strategy:
    """Build the message for a strategy. A parameter that is None keeps its default."""
    kinds = Strategy.DESCRIPTOR.fields_by_name
    if not isinstance(name, str) or name not in kinds:
        raise invalid("strategy", _not_among(name, [kind.name for kind in Strategy.DESCRIPTOR.fields]))
    strategy = Strategy()
    message = getattr(strategy, name)
    message.SetInParent()
    known = {field.name: field for field in message.DESCRIPTOR.fields}
    for key, value in params.items():
        if key not in known:
            raise invalid("params", _not_among(key, known) if known else f"{name} takes none, not {key!r}")
        if value is not None:
            _set_parameter(message, known[key], value, f"strategy.{name}.{key}")
    return strategy


def decode_strategy(strategy: Strategy) -> tuple[str, dict[str, Any]]:
    """The strategy's name and the parameters that are set."""
    name = strategy.WhichOneof("kind")
    if name is None:
        return DEFAULT_STRATEGY, {}
    return name, {
        field.name: decode_choice(field.enum_type, value, f"strategy.{name}.{field.name}")
        if field.enum_type
        else value
        for field, value in getattr(strategy, name).ListFields()
    }


def refuse_unknown(strategy: Strategy) -> None:
    """Raise if a newer client asks for a strategy or parameter that would otherwise pass for the default."""
    for message, what in [
        (strategy, "strategy"),
        *((kind, "parameter") for _, kind in strategy.ListFields()),
    ]:
        unknown = UnknownFieldSet(message)
        if len(unknown):
            number = unknown[0].field_number
            raise invalid(
                "strategy", f"this server knows no {what} with field number {number}; see ListStrategies"
            )


def _set_parameter(message: Message, descriptor: Any, value: Any, field: str) -> None:
    if descriptor.enum_type:
        setattr(message, descriptor.name, encode_choice(descriptor.enum_type, value, field))
        return
    is_bool = isinstance(value, bool | np.bool_)
    is_number = isinstance(value, numbers.Real) and not is_bool
    convert: type
    if descriptor.type == FieldDescriptor.TYPE_BOOL:
        convert, fits, expected = bool, is_bool, "true or false"
    elif descriptor.type == FieldDescriptor.TYPE_DOUBLE:
        convert, fits, expected = float, is_number, "a number"
    else:
        convert, fits, expected = int, is_number and value % 1 == 0, "a whole number"
    if not fits:
        raise invalid(field, f"must be {expected}, not {value!r}")
    try:
        setattr(message, descriptor.name, convert(value))
    except (ValueError, OverflowError):
        raise invalid(field, f"{value} is out of range") from None


def _not_among(name: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name).lower()[:80], known, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return f"{name!r:.80} is unknown{hint}; choose from {', '.join(known)}"
