"""The one grammar for numbers as people write them.

12, -3.5e2, 1,250.50, 1.250,50, 1 250, 1'250, $12, (30), 30-, 45%, 70 kg and 1:30. The patterns keep to what
RE2 knows too, so that Arrow can match a whole column against them.
"""

import math
import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

DecimalMark: TypeAlias = Literal["point", "comma"]

THOUSANDS: dict[DecimalMark, str] = {"point": "[, ']", "comma": "[. ']"}


def _numeral(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{2,3}})*{thousands}[0-9]{{3}})"
    return rf"[-+]?(?:{whole}(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+]?[0-9]+)?"


NUMERAL: dict[DecimalMark, str] = {
    "point": _numeral(r"\.", THOUSANDS["point"]),
    "comma": _numeral(",", THOUSANDS["comma"]),
}
DECORATION = r"[^ -~]|[$%(]|-$"
"""Found in every text that `undecorated` changes."""

DECIMAL_COMMA = re.compile(rf"(?=.*,[0-9]){NUMERAL['comma']}")

_NUMERAL = {mark: re.compile(pattern) for mark, pattern in NUMERAL.items()}
_RESPELLING = {"point": str.maketrans("", "", ", '"), "comma": str.maketrans(",", ".", ". '")}
_INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.ASCII | re.IGNORECASE)
_CURRENCY = "(?: ?[$€£¥₹] ?)?"
_DECORATED = re.compile(
    rf"(?P<sign>[-+]?){_CURRENCY}(?P<open>\()?{_CURRENCY}(?P<minus>-)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.,])?(?:[eE][-+]?[0-9]+)?)(?P<trailing>-)?"
    rf"(?P<percent> ?%)?{_CURRENCY}(?(open)\)){_CURRENCY}"
)
_TYPOGRAPHY = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **str.maketrans("\u2212\u2019\xa0\u2007\u2009\u202f\uffe1\uffe5", "-'    £¥"),
}
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_UNIT = re.compile(r"(?<=\d)(?:\s[^\d\s]{1,10}|[°µa-z][^\d\s]{0,9})$")
LONGEST_NUMERAL = 400


def shared_unit(values: Sequence[str]) -> str:
    """The unit that ends every one of the values, such as " kg", or nothing."""
    match = _UNIT.search(values[0][-LONGEST_NUMERAL:]) if values else None
    is_unit = match and not re.search("[%)]", match[0]) and all(v.endswith(match[0]) for v in values)
    return match[0] if match and is_unit else ""


def undecorated(text: str) -> str:
    """A numeral in ASCII, without its currency or percent sign and with its minus in front."""
    if len(text) > LONGEST_NUMERAL:
        return text
    match = _DECORATED.fullmatch(text if text.isascii() else text.translate(_TYPOGRAPHY))
    if not match:
        return text
    sign, bracket, minus, digits, trailing, percent = match.groups()
    minuses = (sign == "-") + bool(bracket) + bool(minus) + bool(trailing)
    # An exponent, unlike a division, gives 4.1% the very float that 0.041 has.
    return text if minuses > 1 else "-" * minuses + digits + "e-2" * bool(percent)


def parse_number(text: str, mark: DecimalMark = "point") -> float:
    """The number that `text` spells, or NaN. A clock time counts seconds, and a percentage is a fraction."""
    if len(text) > LONGEST_NUMERAL:
        return math.nan
    if numeral := _NUMERAL[mark].fullmatch(text) or _NUMERAL[mark].fullmatch(undecorated(text)):
        return float(numeral[0].translate(_RESPELLING[mark]))
    if match := _CLOCK.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3] or 0)
    return float(text) if _INFINITY.fullmatch(text) else math.nan
