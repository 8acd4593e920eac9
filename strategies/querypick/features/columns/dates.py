"""Dates as people write them, as seconds since 1970 in UTC.

General-purpose parsers decide between 03/04 and 04/03 cell by cell. Here each cell gives both readings,
and the column as a whole decides. Patterns are matched against the cells' shapes, to find where each field
stands, and the fields are then read and checked for all cells at once.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from querypick.common.choices import DATE_ORDERS
from querypick.common.errors import InvalidInput
from querypick.features.columns.cells import Origin, Strings, shapes_of
from querypick.strategies.numerics.arrays import Floats, Mask

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAMED_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SECOND = r"(?P<second>\d\d)(?:\.(?P<fraction>\d{1,13})\d*)?"
_ZONE = r"(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?(?::\d\d)?)?"
_TIME = rf"(?:(?:t|,? +| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECOND})? ?(?P<half>am|pm)? ?{_ZONE})?"
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3})(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{5})-(?P<month>\d\d)-(?P<day>\d\d)",
        r"(?P<either>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark)" + _YEAR,
        r"(?P<either>\d\d?)\. ?(?P<other>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<either>\d\d)\.(?P<other>\d\d)\.(?P<year>\d\d)",  # two digits each, unlike the version 1.2.10
        rf"{_DAY}\.?[- /]?{_NAMED_MONTH},?[- /]?{_YEAR}",
        rf"{_NAMED_MONTH}[- /]{_DAY},?[- /]{_YEAR}",
        rf"{_NAMED_MONTH},?[- ](?P<year>\d{{4}})",
        r"(?P<year>(?P<century>\d\d)\d\d)-(?P<month>\d\d)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>(?P<century>\d\d)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_CENTURIES = (19, 20)  # where a date has too few marks to be told from a code otherwise
_DOTTED = re.compile(r"\D*\d\d?\.")
_LONGEST = 64
_FIRST_SHORT_YEAR = 1969  # as in POSIX: 69 is 1969 and 68 is 2068
_DAY_SECONDS = 86_400
# Spreadsheets count days from 30 December 1899.
_SERIAL = re.compile(r"\d{4,5}(\.\d+)?", re.ASCII)
_SERIAL_OF_1970 = 25_569
_SERIALS = (3_654, 73_051)  # from 1910 to 2099; smaller numbers may be years
_RECENT_SERIALS = (36_526, 49_310)  # from 2000 to 2034
_FEWEST_SERIALS = 10


def parse_dates(texts: Sequence[str]) -> NDArray[np.float64]:
    """The instant that each text spells if days come first, and if months do; NaN where there is none."""
    shapes, codes = shapes_of(texts, _LONGEST)
    matches = [_match(shape.lower()) for shape in shapes]
    rows = np.flatnonzero(np.array(list(map(bool, matches)), bool)[codes])
    readings = np.full((len(texts), 2), np.nan)
    if len(rows):
        readings[rows] = _both_readings(_Fields([texts[row] for row in rows.tolist()], matches, codes[rows]))
    return readings


def parse_dates_or_serials(texts: Sequence[str]) -> NDArray[np.float64]:
    """Like `parse_dates`, in a column known to hold dates, where 45292 is a spreadsheet's 1 January 2024."""
    readings = parse_dates(texts)
    for row in np.flatnonzero(~is_date(readings)).tolist():
        if _SERIAL.fullmatch(texts[row]) and _SERIALS[0] <= (days := float(texts[row])) < _SERIALS[1]:
            readings[row] = round((days - _SERIAL_OF_1970) * _DAY_SECONDS)
    return readings


def may_be_serials(numbers: Floats) -> bool:
    """Whether numbers, in a column that is named like a date, can be a spreadsheet's count of days."""
    return bool(_SERIALS[0] <= numbers.min() and 10_000 <= numbers.max() < _SERIALS[1])


def look_like_serials(numbers: Floats) -> bool:
    """Whether many numbers all are recent days, or times to the second, as a spreadsheet counts them."""
    if numbers.min() < _RECENT_SERIALS[0] or numbers.max() >= _RECENT_SERIALS[1]:
        return False
    distinct = np.unique(numbers).astype(np.float64)

    def whole(parts: int) -> bool:
        return bool(np.abs(distinct * parts - np.rint(distinct * parts)).max() < 0.05)

    # A hundredth of a day is a whole number of seconds too, but marks a price.
    return len(distinct) >= _FEWEST_SERIALS and (whole(1) or (whole(_DAY_SECONDS) and not whole(100)))


def settle_order(
    readings: NDArray[np.float64], cells: Strings, origin: Origin, order: str
) -> NDArray[np.float64]:
    """One instant for each of the column's values, from the two readings that `parse_dates` gives."""
    if order in DATE_ORDERS:
        instants = readings[:, list(DATE_ORDERS).index(order)]
        if np.isnan(instants).any():
            row, value = cells.first(np.isnan(instants))
            problem = f"{{value}} is not a date with the {DATE_ORDERS[order]} first, as the type {order} says"
            raise origin.error(row, f"{problem}; correct the cell or the type", value)
        return instants
    day_first, month_first = readings[:, 0], readings[:, 1]
    not_day_first, not_month_first = np.isnan(day_first), np.isnan(month_first)
    if not_day_first.any() and not_month_first.any():
        rare, common = sorted([not_day_first, not_month_first], key=lambda rows: cells.counts[rows].sum())
        row, value = cells.first(rare)
        problem = "{value} put day and month in opposite orders; write the dates as YYYY-MM-DD"
        raise origin.error(row, problem, f"{value} and {cells.first(common)[1]}")
    if not_day_first.any():
        return month_first
    # No convention writes the month first between points.
    dotted = all(_DOTTED.match(value) for value in cells.values)
    if not dotted and not not_month_first.any() and (day_first != month_first).any():
        raise _open_order(cells, day_first != month_first, origin, "no other cell")
    return day_first


def shown_order(readings: NDArray[np.float64]) -> str:
    """The type whose order of day and month these dates show, or nothing."""
    not_day_first, not_month_first = (np.isnan(each).any() for each in readings.T)
    return "date_mdy" if not_day_first else "date_dmy" if not_month_first else ""


def follow_order(
    readings: NDArray[np.float64], cells: Strings, origin: Origin, order: str
) -> NDArray[np.float64]:
    """As `settle_order` for some rows of a column, whose other rows may have shown the `order`.

    No cell settles another here, so it does not matter which rows are read together.
    """
    if order:
        return settle_order(readings, cells, origin, order)
    day_first, month_first = readings.T
    is_open = np.abs(day_first - month_first) > 0
    is_open[is_open] = [not _DOTTED.match(value) for value in compress(cells.values, is_open)]
    if is_open.any():
        raise _open_order(cells, is_open, origin, "no sampled cell")
    return np.asarray(np.where(np.isnan(day_first), month_first, day_first))


def _open_order(cells: Strings, is_open: Mask, origin: Origin, witnesses: str) -> InvalidInput:
    row, value = cells.first(is_open)
    problem = f"{{value}} could be day/month or month/day, and {witnesses} settles it"
    return origin.error(row, f"{problem}; set the column's type to date_dmy or date_mdy", value)


def is_date(readings: NDArray[np.float64]) -> Mask:
    return ~(np.isnan(readings[:, 0]) & np.isnan(readings[:, 1]))


def may_be_compact_dates(distinct: Floats) -> bool:
    """Whether these sorted whole numbers all spell dates, as 20240305 does."""
    if distinct[0] < 1900_01_01 or distinct[-1] > 2099_12_31:
        return False
    numbers = distinct.astype(np.int64)
    return not np.isnan(_midnights(numbers // 10_000, numbers // 100 % 100, numbers % 100)).any()


def _match(shape: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(shape) for form in _FORMS)), None)


class _Fields:
    """The fields of texts, found by the matches of their shapes. `codes` says which each text has."""

    def __init__(
        self, texts: list[str], matches: list[re.Match[str] | None], codes: NDArray[np.intp]
    ) -> None:
        self._digits = np.frombuffer("".join(texts).encode("utf-32-le"), "<i4") - ord("0")
        lengths = np.fromiter(map(len, texts), np.intp, len(texts))
        self._starts = np.cumsum(lengths) - lengths
        used, self._codes = np.unique(codes, return_inverse=True)
        self._matches = [match for code in used.tolist() if (match := matches[code])]
        self._words = [match.groupdict("") for match in self._matches]

    def width(self, field: str) -> NDArray[np.intp]:
        """How many digits it has: 0 where it is absent or a word."""
        words = (words.get(field, "") for words in self._words)
        return np.array([len(word) * word.isdigit() for word in words])[self._codes]

    def number(self, field: str) -> NDArray[np.int64]:
        """0 where it has no digits."""
        offsets = [match.start(match.re.groupindex.get(field, 0)) for match in self._matches]
        starts, width = self._starts + np.array(offsets)[self._codes], self.width(field)
        numbers = np.zeros(len(starts), np.int64)
        for at in range(width.max()):
            numbers = np.where(
                at < width, 10 * numbers + self._digits.take(starts + at, mode="clip"), numbers
            )
        return numbers

    def word(self, field: str, meanings: Mapping[str, int], otherwise: int = 0) -> NDArray[np.int64]:
        return np.array([meanings.get(words.get(field, ""), otherwise) for words in self._words])[self._codes]


def _both_readings(fields: _Fields) -> NDArray[np.float64]:
    year, digits = fields.number("year"), fields.width("year")
    fits = (digits < 5) | (year >= 10_000)
    fits &= (fields.width("century") == 0) | np.isin(fields.number("century"), _CENTURIES)
    year = np.where(digits == 2, _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100, year)
    either, other, is_open = fields.number("either"), fields.number("other"), fields.width("either") > 0
    month = fields.number("month") + fields.word("month", _MONTHS)
    day = np.where(fields.width("day") > 0, fields.number("day"), 1)
    days = _midnights(
        year, np.where(is_open, [other, either], month), np.where(is_open, [either, other], day)
    )

    hour, minute, second = map(fields.number, ("hour", "minute", "second"))
    half = fields.word("half", {"am": 0, "pm": 12}, otherwise=-1)
    hour = np.where(half < 0, hour, hour % 12 + half)
    fits &= (hour < 24) & (minute < 60) & (second < 60)
    zone = fields.word("sign", {"+": 1, "-": -1}) * (
        60 * fields.number("zone_hours") + fields.number("zone_minutes")
    )
    parts = 10 ** fields.width("fraction").astype(np.int64)
    seconds = (second * parts + fields.number("fraction")) / parts
    return np.where(fits, days + 60 * (60 * hour + minute - zone) + seconds, np.nan).T


def _midnights(
    year: NDArray[np.int64], month: NDArray[np.int64], day: NDArray[np.int64]
) -> NDArray[np.float64]:
    """NaN where the calendar has no such day."""
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(exists, days.astype(np.int64) * _DAY_SECONDS, np.nan)
