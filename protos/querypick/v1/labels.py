"""Rules about class names that the server and the SDK share."""

import re
from collections.abc import Collection

from querypick.v1.errors import invalid

_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]{1,100}\.[0-9]{0,100}|\.?[0-9]{1,100})(?:[eE][+-]?[0-9]{1,3})?")
_FEW_CLASSES = 10  # half-star ratings are classes

REAL_VALUED = "querypick picks samples for classification, not regression"


def sort_classes(names: Collection[str]) -> list[str]:
    """Order classes as numbers if all are integers, else by code point."""
    ordered = sorted(names)
    return sorted(ordered, key=int) if all(map(_INTEGER.fullmatch, names)) else ordered


def refuse_measurements(names: Collection[str], label_count: int) -> None:
    """Raise if the distinct labels are fractions that seldom repeat: a regression target, spelled as text."""
    seldom_repeat = len(names) > max(label_count / 2, _FEW_CLASSES)
    if seldom_repeat and all(map(_DECIMAL.fullmatch, names)) and any(float(name) % 1 for name in names):
        raise invalid(
            "labels", f"these look real-valued, and {REAL_VALUED}; if they are names, send `classes`"
        )
