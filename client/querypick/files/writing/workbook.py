"""xlsx output: typed cells, never a formula, and for a sheet a drop-down of the classes."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from querypick.common.images import THUMBNAIL_SIDE
from querypick.common.phrases import quoted
from querypick.files.cells import spell
from querypick.files.errors import FileError
from querypick.files.table import OWN_PREFIX, RECEIPT_COLUMN

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_WIDEST = 70
_CLASSES = "Classes"
_LINE_PIXELS, _MARGIN_PIXELS = 20, 4

Pictures = Sequence[Mapping[str, bytes]]
"""For each row, thumbnails by the name of their column."""


@dataclass(frozen=True)
class LabelChoices:
    columns: Sequence[str]
    classes: Sequence[str]
    closed: bool
    """Whether the classes are all that there are, so that no other may be typed."""
    hint: str = ""
    """Shown beside the cell. With one, the drop-down is only an offer, and anything may be typed."""


class _ExactFloat(float):
    """XlsxWriter formats a number to 16 digits, one too few to read every float back."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0").upper()


def users_worksheets(path: Path) -> list[str]:
    """A workbook's worksheets, hidden ones too, but for the list behind our drop-down."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.name != _CLASSES or sheet.visible == SheetVisibleEnum.Visible
        ]


def write_workbook(
    path: Path, names: list[str], rows: list[list[Any]], choices: LabelChoices | None, pictures: Pictures = ()
) -> None:
    import xlsxwriter  # slow to import

    _check_size(names, rows, whole_texts=choices is None)
    # In memory, since XlsxWriter leaves its temporary files behind when it fails.
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, {"in_memory": True})
    sheet = book.add_worksheet("To label" if choices else "Data")
    heading = book.add_format({"bold": True, "bg_color": "#E8ECF1", "bottom": 1})
    day = book.add_format({"num_format": "yyyy-mm-dd", "valign": "top"})
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss", "valign": "top"})
    for column, name in enumerate(names):
        style = book.add_format(_style(name, choices))
        sheet.set_column(column, column, _width(name, column, rows, choices))
        _write_cell(sheet, 0, column, name, heading)
        for row, values in enumerate(rows, start=1):
            if _fits_a_date_cell(value := values[column]):
                sheet.write_datetime(row, column, value, moment if value.time() != time.min else day)
            else:
                _write_cell(sheet, row, column, value, style)
    _add_pictures(sheet, names, pictures)
    sheet.autofilter(0, 0, len(rows), len(names) - 1)
    labels = [names.index(name) for name in choices.columns] if choices else []
    sheet.freeze_panes(1, labels[0] + 1 if len(labels) == 1 else 0)
    if choices and (choices.classes or choices.hint):
        sheet.data_validation(1, min(labels), len(rows), max(labels), _rule(book, choices))
    book.close()
    path.write_bytes(packed.getbuffer())


def _check_size(names: list[str], rows: list[list[Any]], *, whole_texts: bool) -> None:
    if len(rows) > _MAX_ROWS or len(names) > _MAX_COLUMNS:
        raise FileError(f"xlsx holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns; write .csv instead")
    for row in rows if whole_texts else ():
        for name, value in zip(names, row, strict=True):
            if len(spell(value)) > _MAX_CHARACTERS:
                raise FileError(
                    f"column {quoted(name)} has a cell of more than the {_MAX_CHARACTERS:,} "
                    "characters that xlsx holds; write .csv instead"
                )


def _style(name: str, choices: LabelChoices | None) -> dict[str, object]:
    if choices is None:
        return {}
    if name in choices.columns:
        # The text format keeps a typed 007 or 1-2 from becoming a number or a date.
        return {
            "num_format": "@",
            "bg_color": "#FFF8DC",
            "valign": "top",
            "border": 1,
            "border_color": "#D9D2B0",
        }
    if name.startswith(OWN_PREFIX):
        return {"font_color": "#8A919A", "font_size": 8, "valign": "top"}
    return {"text_wrap": True, "valign": "top"}


def _width(name: str, column: int, rows: list[list[Any]], choices: LabelChoices | None) -> int:
    texts = [name, *(spell(row[column]) for row in rows[:200] if name != RECEIPT_COLUMN)]
    if choices and list(choices.columns) == [name]:
        texts += [" " * 14, *choices.classes]
    return min(max(map(len, texts)) + 3, _WIDEST)


def _fits_a_date_cell(value: object) -> bool:
    """xlsx has no time zones, no early years, and rounds fractions of a second."""
    return isinstance(value, datetime) and value.year > 1900 and not value.tzinfo and not value.microsecond


def _write_cell(sheet: Worksheet, row: int, column: int, value: Any, style: object = None) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif isinstance(value, int | float) and abs(value) < 10**15:
        sheet.write_number(row, column, _ExactFloat(value), style)
    elif text := spell(value):
        # XlsxWriter takes text between <r> and </r> for its own markup, and would not escape it.
        sheet.write_string(row, column, " " + text if text.startswith("<r>") else text, style)
    else:
        sheet.write_blank(row, column, None, style)


def _add_pictures(sheet: Worksheet, names: list[str], pictures: Pictures) -> None:
    """Each lies wholly within its cell, under the file's name, so that sorting moves it with its row."""
    for name in {name for row in pictures for name in row}.intersection(names):
        column = names.index(name)
        sheet.set_column_pixels(column, column, 2 * THUMBNAIL_SIDE)
        for row, own in enumerate(pictures, start=1):
            if name in own:
                sheet.set_row_pixels(row, 2 * _LINE_PIXELS + THUMBNAIL_SIDE + _MARGIN_PIXELS)
                place = {"x_offset": _MARGIN_PIXELS, "y_offset": 2 * _LINE_PIXELS, "object_position": 1}
                sheet.insert_image(row, column, "thumbnail", {**place, "image_data": io.BytesIO(own[name])})


def _rule(book: Any, choices: LabelChoices) -> dict[str, object]:
    """The label cells' drop-down and hint."""
    hint = {"input_message": choices.hint, "show_error": False} if choices.hint else {}
    if not choices.classes:
        return {"validate": "any", **hint}
    # A list kept in cells may be long and hold commas; one kept in the rule may not.
    classes = book.add_worksheet(_CLASSES)
    for row, name in enumerate(choices.classes):
        _write_cell(classes, row, 0, name)
    classes.hide()
    return {
        "validate": "list",
        "source": f"={_CLASSES}!$A$1:$A${len(choices.classes)}",
        "error_type": "stop" if choices.closed else "warning",
        "error_title": "Not one of the classes",
        "error_message": "Choose a class from the list." if choices.closed else "Add it as a new class?",
        **hint,
    }
