"""Decide what a column is, and why."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from querypick.common.choices import DATE_ORDERS, ColumnType
from querypick.common.numerals import DECIMAL_COMMA, LONGEST_NUMERAL, parse_number, shared_unit
from querypick.features.columns import dates, identifiers
from querypick.features.columns.cells import (
    MISSING,
    Origin,
    Strings,
    filled_rows,
    level,
    shapes_of,
    spell_numbers,
)
from querypick.features.columns.images import Images
from querypick.features.limits import MOST_LEVELS
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Mask

_NEARLY_ALL = 0.9
_SAMPLE_SIZE = 200
_SAMPLE_CHARACTERS = 200
_FEW_LEVELS = 12
_FEWEST_TO_SHOW_A_LEAK = 10
_PHRASE_WORDS = 1.5
_SENTENCE_WORDS = 4
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han are written without spaces: two characters count as a word.
_UNSPACED_WORD = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Spelling:
    """What a column's cells have settled, so that more of its rows are read alike."""

    unit: str = ""  # of numbers
    order: str = ""  # of day and month, as a column type
    levels: Sequence[str] | Floats = ()  # of a category, by rank


@dataclass(frozen=True)
class Parsed:
    """A column once read. Numbers, dates and category ranks are one float a row, NaN where missing."""

    type: ColumnType
    reason: str
    values: Floats | None = None
    texts: Strings | None = None
    spare: Strings | None = None
    """An ignored column's words, which become its text if no other column describes the rows."""
    images: Images | None = None
    spelling: Spelling = Spelling()

    @property
    def is_usable(self) -> bool:
        return self.values is not None or self.images is not None or bool(self.texts and self.texts.values)


@dataclass(frozen=True)
class ColumnReader:
    """Reads one column. `categorical`: the caller's dtype says so. `alone`: the table has no other column."""

    origin: Origin
    run: Run
    categorical: bool = False
    alone: bool = False
    share: float = 1.0  # of the table's rows that are here

    def infer(self, cells: Floats | Strings) -> Parsed:
        if self._is_leak(filled_rows(cells)):
            return Parsed("ignored", "filled only in labeled rows")
        if not isinstance(cells, Strings):
            return self._infer_from_numbers(cells)
        if not cells.values:
            return Parsed("ignored", "empty")
        if cells.filled == len(cells.codes) and _spell_one_value(cells.values):
            return Parsed("ignored", "constant")
        if not self.categorical and (quantities := self._infer_quantities(cells)):
            return quantities
        return self._infer_from_words(cells)

    def read_as(self, cells: Floats | Strings, kind: str) -> Parsed:
        reason = "set by the caller"
        if kind == "category":
            return self._category(cells, reason)
        if kind == "number" and not isinstance(cells, Strings):
            return Parsed("number", reason, self._finite(cells))
        strings = cells if isinstance(cells, Strings) else spell_numbers(cells)
        if kind == "number":
            unit = shared_unit(strings.values)
            return Parsed("number", reason, self._numbers(strings, unit), spelling=Spelling(unit))
        if kind == "date" or kind in DATE_ORDERS:
            return self._dates(strings, reason, order=kind)
        return Parsed("text", reason, texts=strings)

    def read_like(self, cells: Floats | Strings, kind: ColumnType, spelling: Spelling) -> Floats | Strings:
        """More rows of a column that has been read: their values or texts, each from its own cell alone."""
        if kind == "number" and not isinstance(cells, Strings):
            return self._finite(cells)
        strings = cells if isinstance(cells, Strings) else spell_numbers(cells)
        if kind == "number":
            return self._numbers(strings, spelling.unit)
        if kind == "date":
            readings = self._readings(strings)
            return strings.spread(dates.follow_order(readings, strings, self.origin, spelling.order))
        return self._ranks(strings, spelling) if kind == "category" else strings

    def read_images(self, images: Images) -> Parsed:
        if not images.files:
            return Parsed("ignored", "empty")
        if not images.is_declared and self._is_leak(images.codes != MISSING):
            return Parsed("ignored", "filled only in labeled rows")
        return Parsed("image", "set by the caller" if images.is_declared else "image files", images=images)

    def _is_leak(self, filled: Mask) -> bool:
        """Such as the annotator, or the label in other words: a model would learn what the pool lacks."""
        pool = self.origin.unlabeled_rows
        return bool(pool >= _FEWEST_TO_SHOW_A_LEAK and filled.any() and not filled[:pool].any())

    def _infer_from_numbers(self, numbers: Floats) -> Parsed:
        filled = self._finite(numbers)[~np.isnan(numbers)]
        if not len(filled):
            return Parsed("ignored", "empty")
        if len(filled) == len(numbers) and filled.min() == filled.max():
            return Parsed("ignored", "constant")
        if self.categorical:
            return self._codes(numbers, "a categorical column")
        if identifiers.named_as_date(self.origin.name) and dates.may_be_serials(filled):
            return self._dates(spell_numbers(numbers), "a spreadsheet's serial numbers")
        if (filled == np.rint(filled)).all() and (special := self._infer_from_integers(numbers, filled)):
            return special
        if dates.look_like_serials(filled) and not identifiers.named_as_amount(self.origin.name):
            raise self.origin.error(
                int(np.isnan(numbers).argmin()),
                "{value} and all other cells could be dates, as a spreadsheet's serial numbers; "
                "set the column's type to date or number",
                f"{filled[0]:.10g}",
            )
        return Parsed("number", "every filled cell is a number", numbers)

    def _infer_from_integers(self, numbers: Floats, filled: Floats) -> Parsed | None:
        if identifiers.named_as_code(self.origin.name):
            return self._codes(numbers, "named like a code")
        distinct = np.unique(filled)
        if dates.may_be_compact_dates(distinct):
            return self._dates(spell_numbers(numbers), "every filled cell is a date")
        if identifiers.is_counter(distinct, len(filled), self.share):
            return _identifier("the numbers count the rows")
        if identifiers.are_account_numbers(distinct, len(filled)):
            return _identifier("long numbers of one length that do not repeat")
        if identifiers.are_hashes(distinct, len(filled)):
            return _identifier("numbers spread like hashes")
        if identifiers.named_as_serial(self.origin.name) and len(distinct) > _NEARLY_ALL * len(filled):
            return _identifier("named like one, and its values hardly repeat")
        return None

    def _infer_quantities(self, cells: Strings) -> Parsed | None:
        """Numbers or dates, if that is what the strings spell. A few exceptions are an error."""
        if identifiers.are_digit_codes(cells.values):
            return self._codes(cells, "codes made of digits")
        unit = shared_unit(cells.values)
        numbers = self._parse_numbers(cells, unit)
        is_number = ~np.isnan(numbers)
        if is_number.all():
            parsed = self._infer_from_numbers(cells.spread(numbers))
            return replace(parsed, spelling=replace(parsed.spelling, unit=unit))
        if identifiers.named_as_code(self.origin.name):
            return None
        readings = self._parse_dates(cells, serials=identifiers.named_as_date(self.origin.name))
        is_date = dates.is_date(readings)
        if is_date.all() or _all_but_strays(is_date, cells):
            return self._dates(cells, "every filled cell is a date", readings)
        self._refuse_decimal_commas(cells, is_number)
        if _all_but_strays(is_number, cells) and not identifiers.named_as_serial(self.origin.name):
            self._refuse_strays(cells, ~is_number, "number")
        return None

    def _infer_from_words(self, written: Strings) -> Parsed:
        cells = written.folded()
        repeats = len(cells.values) <= cells.filled / 2
        sample = evenly_spaced(cells.values, _SAMPLE_SIZE)
        if kind := identifiers.kind_of_address(sample):
            return self._category(cells, f"{kind} that repeat") if repeats else _identifier(kind)
        named_as_code = identifiers.named_as_code(self.origin.name)
        if self.alone and not named_as_code:
            return Parsed("text", "the only column", texts=written)
        words = np.mean([_count_words(value) for value in sample])
        concentrated = np.sort(cells.counts)[-MOST_LEVELS:].sum() >= cells.filled / 2
        if repeats and (len(cells.values) <= _FEW_LEVELS or (concentrated and words < _SENTENCE_WORDS)):
            return self._category(cells, "values that repeat")
        numbered = words < _SENTENCE_WORDS and identifiers.differ_only_in_digits(sample)
        person = identifiers.named_as_person(self.origin.name)
        if words >= _PHRASE_WORDS and not (numbered or named_as_code or person):
            return Parsed("text", "varied cells of several words", texts=written)
        if len(cells.values) <= _FEW_LEVELS and all(map(str.isalpha, cells.values)):
            return self._category(cells, "a few single words")
        parsed = self._codes(cells, "people's names" if person else "single words or codes")
        wordlike = (
            not named_as_code and np.mean([not _DIGIT.search(value) for value in sample]) >= _NEARLY_ALL
        )
        return replace(parsed, spare=written) if wordlike and parsed.type == "ignored" else parsed

    def _codes(self, cells: Floats | Strings, reason: str) -> Parsed:
        category = self._category(cells, reason)
        assert category.values is not None
        filled = category.values[~np.isnan(category.values)]
        if filled.max() >= _NEARLY_ALL * (len(filled) - 1) > 0:
            return _identifier(f"{reason}, with hardly a repeat")
        return category

    def _category(self, cells: Floats | Strings, reason: str) -> Parsed:
        """Levels are ranked by value where all are numbers, so that 2 and "2" give the same features."""
        unit = ""
        if isinstance(cells, Strings):
            cells = cells.folded()
            numbers = self._parse_numbers(cells, unit := shared_unit(cells.values))
            if np.isnan(numbers).any() or identifiers.are_digit_codes(cells.values):
                codes = np.where(cells.codes == MISSING, np.nan, cells.codes)
                return Parsed("category", reason, codes, spelling=Spelling(levels=cells.values))
            cells = cells.spread(numbers)
        levels, ranks = np.unique(cells, return_inverse=True)
        spelling = Spelling(unit, levels=levels[~np.isnan(levels)])
        return Parsed("category", reason, np.where(np.isnan(cells), np.nan, ranks), spelling=spelling)

    def _ranks(self, cells: Strings, spelling: Spelling) -> Floats:
        """All new levels get the rank after the last."""
        if isinstance(spelling.levels, np.ndarray):
            cells = cells.folded()
            numbers = self._parse_numbers(cells, spelling.unit.casefold())
            known, keys = spelling.levels.tolist(), numbers.tolist()
        else:  # the known ones were folded once, twice or never
            known, keys = ([level(level(name)) for name in each] for each in (spelling.levels, cells.values))
        ranks = {key: rank for rank, key in enumerate(known)}
        return cells.spread(np.array([ranks.get(key, len(known)) for key in keys], np.float64))

    def _parse_numbers(self, cells: Strings, unit: str) -> NDArray[np.float64]:
        return cells.parse(
            lambda values: _parse_numbers([value.removesuffix(unit) for value in values]), self.run
        )

    def _parse_dates(self, cells: Strings, *, serials: bool) -> NDArray[np.float64]:
        return cells.parse(dates.parse_dates_or_serials if serials else dates.parse_dates, self.run)

    def _numbers(self, cells: Strings, unit: str) -> Floats:
        numbers = self._parse_numbers(cells, unit)
        self._refuse_strays(cells, np.isnan(numbers), "number")
        return self._finite(cells.spread(numbers))

    def _dates(
        self, cells: Strings, reason: str, readings: NDArray[np.float64] | None = None, order: str = ""
    ) -> Parsed:
        readings = self._readings(cells, readings)
        instants = cells.spread(dates.settle_order(readings, cells, self.origin, order))
        order = order if order in DATE_ORDERS else dates.shown_order(readings)
        return Parsed("date", reason, instants, spelling=Spelling(order=order))

    def _readings(self, cells: Strings, readings: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        if readings is None:
            readings = self._parse_dates(cells, serials=True)
        self._refuse_strays(cells, ~dates.is_date(readings), "date")
        return readings

    def _finite(self, numbers: Floats) -> Floats:
        if (infinite := np.isinf(numbers)).any():
            raise self.origin.error(
                int(infinite.argmax()), "the value is infinite; correct or empty the cell"
            )
        return numbers

    def _refuse_strays(self, cells: Strings, strays: Mask, kind: ColumnType) -> None:
        if strays.any():
            row, value = cells.first(strays)
            others = int(cells.counts[strays].sum()) - 1
            also = (
                f" (nor {'is 1 more cell' if others == 1 else f'are {others} more cells'})" if others else ""
            )
            fix = "correct or empty the cell, or set the column's type to category, text or ignored"
            raise self.origin.error(row, f"{{value}} is not a {kind}{also}; {fix}", value)

    def _refuse_decimal_commas(self, cells: Strings, is_number: Mask) -> None:
        others = compress(cells.values, ~is_number)
        if len(cells.values) > _FEW_LEVELS and all(map(DECIMAL_COMMA.fullmatch, others)):
            row, value = cells.first(~is_number)
            fix = "write a decimal point, or set the column's type to category"
            raise self.origin.error(row, f"{{value}} seems to have a decimal comma; {fix}", value)


def evenly_spaced(values: Sequence[str], count: int) -> Sequence[str]:
    """At most `count` of the values. They are sorted, so the sample does not depend on the order of rows."""
    if len(values) <= count:
        return values
    return [values[position * len(values) // count] for position in range(count)]


def _parse_numbers(values: list[str]) -> NDArray[np.float64]:
    """A value can be a number only if its shape is one, which rules out a column of dates or ids at once."""
    shapes, codes = shapes_of(values, LONGEST_NUMERAL)
    numbers = np.array([parse_number(shape) for shape in shapes], np.float64)[codes]
    may_be = ~np.isnan(numbers)
    numbers[may_be] = [parse_number(value) for value in compress(values, may_be)]
    return numbers


def _spell_one_value(values: Sequence[str]) -> bool:
    return all(level(value) == level(values[0]) for value in values)


def _identifier(reason: str) -> Parsed:
    return Parsed("ignored", f"an identifier: {reason}")


def _all_but_strays(fits: Mask, cells: Strings) -> bool:
    """Whether the values that do not fit are slips, and not levels of a category such as 1, 2, 3, 4+."""
    stray_rows = cells.counts[~fits]
    share = stray_rows.sum() / cells.filled
    if len(cells.values) <= _FEW_LEVELS:
        return bool(stray_rows.max() <= 2 and share <= 1 / 3 and fits.sum() > len(stray_rows))
    return bool(share <= 0.05 or (share <= 0.5 and fits.sum() >= 10 * len(stray_rows)))


def _count_words(value: str) -> int:
    """Words without digits, so that "Order 1042" has one."""
    value = value[:_SAMPLE_CHARACTERS]
    spaced = sum(any(map(str.isalpha, word)) and not _DIGIT.search(word) for word in value.split())
    return max(spaced, len(_UNSPACED_WORD.findall(value)))
