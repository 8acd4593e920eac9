"""Numbers as people write them: 12, -3.5e2, 1,250.50, $12, (30), 45%, 70 kg and 1:30."""

import math
import re
from collections.abc import Sequence

_PLAIN = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_CURRENCY = r"(?:\s?[$€£¥₹]\s?)?"
_DECORATED = re.compile(
    rf"(?P<sign>[-+\N{{MINUS SIGN}}]?){_CURRENCY}"
    r"(?P<digits>-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?)"
    rf"(?:(?P<percent>\s?%)|{_CURRENCY})"
)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_UNIT = re.compile(r"(?<=\d)(?: [^\d\s]{1,10}|[°µa-z][^\d\s]{0,9})$")
_LONGEST = 400

DECIMAL_COMMA = re.compile(r"[-+]?\d+(?:\.\d{3})*,\d+", re.ASCII)


def shared_unit(values: Sequence[str]) -> str:
    """The unit that ends every one of the values, such as " kg", or nothing."""
    match = _UNIT.search(values[0][-_LONGEST:]) if values else None
    return match[0] if match and "%" not in match[0] and all(v.endswith(match[0]) for v in values) else ""


def parse_number(text: str) -> float:
    """The number that `text` spells, or NaN. A clock time counts seconds, and a percentage is a fraction."""
    if len(text) > _LONGEST:
        return math.nan
    if _PLAIN.fullmatch(text):
        return float(text)
    if text.startswith("(") and text.endswith(")") and "(" not in text[1:]:
        return -parse_number(text[1:-1])
    if match := _DECORATED.fullmatch(text):
        # An exponent, unlike a division, gives 4.1% the very float that 0.041 has.
        number = float(match["digits"].replace(",", "") + ("e-2" if match["percent"] else ""))
        return number if match["sign"] in "+" else -number
    if match := _CLOCK.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3] or 0)
    return math.nan
