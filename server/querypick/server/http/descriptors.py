"""Two questions about a field that protobuf's versions answer in different ways, or slowly."""

from functools import cache
from typing import Any


@cache
def is_repeated(field: Any) -> bool:
    """Whether the field holds a list or a map."""
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


@cache
def is_map(field: Any) -> bool:
    """Whether the field holds a map."""
    return bool(field.message_type and field.message_type.GetOptions().map_entry)
