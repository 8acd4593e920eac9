"""Tags and values as files store them. A column is read whole, since its cells explain each other."""

import json
import math
import re
from collections.abc import Collection, Iterable, Sequence

from querypick.common.errors import InvalidInput
from querypick.common.label_cells import fold, kind_of_several, listed_choices, read_cell, tags_among
from querypick.common.numerals import DecimalMark, parse_number, shared_unit
from querypick.common.phrases import quoted

_OTHER_SEPARATORS = "#;,"
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((.*,.*)\)|set\(()\)", re.DOTALL)
_ENTRY = re.compile(r"""'([^']*)'|"([^"]*)"|([^,'"\s][^,]*)""")
_TICK = re.compile(r"[01](\.0*)?|true|false", re.IGNORECASE)
_SET = re.compile(r"\{[^:]*\}")
_NUMBERS = re.compile(r"[-\d.\s]+")


def read_tags(
    cells: Sequence[str | None], no_label: Iterable[str] = (), classes: Collection[str] = ()
) -> list[list[str] | None]:
    """Each cell's tags, from a list as JSON or Python writes it, or from `a|b`. `[]` is an answer.

    A cell that is empty, or one of the words in `no_label`, gives None. Tags may also be joined by `#`, `;`
    or `,`, if the column or `classes` shows that the parts are tags. A name in `classes` is never split.
    """
    texts, declared = answers(cells, no_label), set(classes)
    tags: dict[str | None, list[str]] = {}
    joined: dict[str | None, list[str]] = {}
    for cell, text in texts.items():
        if (entries := listed_choices(text)) is not None:
            tags[cell] = entries
        elif text in declared:
            tags[cell] = [text]
        elif (kind := kind_of_several(text)) and not _SET.fullmatch(text):
            problem = f"{{place}} has {kind} ({{value}}), not a list of tags"
            raise InvalidInput("labels", problem, row=cells.index(cell), value=quoted(text))
        elif (entries := _printed(text)) is not None:
            tags[cell] = entries
        else:
            joined[cell] = [part.strip() for part in text.split("|")]
    for cell in (cell for cell, entries in tags.items() if _is_indicator_row(entries)):
        problem = "{place} is {value}, a 0 or 1 for each tag; list the row's tags, or give each tag a column"
        raise InvalidInput("labels", problem, row=cells.index(cell), value=quoted(texts[cell]))
    parts = {part for entries in joined.values() for part in entries} - declared
    known = tags_among(parts.union(declared, *tags.values()))
    marks = {
        mark for part in parts if kind_of_several(part, known) for mark in _OTHER_SEPARATORS if mark in part
    }
    to_bars = str.maketrans(dict.fromkeys(marks, "|"))
    for cell, entries in joined.items():
        split = ([part] if part in declared else part.translate(to_bars).split("|") for part in entries)
        tags[cell] = [tag for some in split for tag in some]
    names = {tag: tag if tag in declared else read_cell(tag) for tag in set().union(*tags.values())}
    named = {cell: [*filter(None, dict.fromkeys(map(names.get, entries)))] for cell, entries in tags.items()}
    return [named[cell].copy() if cell in named else None for cell in cells]


def _is_indicator_row(entries: list[str]) -> bool:
    """As tags, [1, 0, 1] would be read as the two tags 0 and 1."""
    distinct = set(entries)
    return len(distinct) < len(entries) and all(map(_TICK.fullmatch, distinct))


def tags_cell(tags: Iterable[str]) -> str:
    """The cell that `read_tags` reads as these tags, whatever else its column holds."""
    names = list(tags)
    is_plain = names and not any(re.search(r"[|#;,]|^[\[{(]|^set\(", name) for name in names)
    return "|".join(names) if is_plain else json.dumps(names, ensure_ascii=False)


def read_values(
    cells: Sequence[str | None], no_label: Iterable[str] = (), mark: DecimalMark = "point"
) -> list[float | None]:
    """Each cell's number; None where it is empty or one of the words in `no_label`.

    The decimal mark is the one that fits every cell, and `mark` if both do.
    """
    texts = answers(cells, no_label)
    unit = shared_unit(list(texts.values()))
    marks: tuple[DecimalMark, ...] = (mark, "comma" if mark == "point" else "point")
    readings = [
        {cell: parse_number(text.removesuffix(unit), each) for cell, text in texts.items()} for each in marks
    ]
    values = max(readings, key=lambda reading: sum(map(math.isfinite, reading.values())))
    for cell in (cell for cell, value in values.items() if not math.isfinite(value)):
        is_number = any(math.isfinite(reading[cell]) for reading in readings)
        problem = "whose decimal mark is not that of the other cells" if is_number else "not a finite number"
        raise InvalidInput(
            "labels", "{place} is {value}, " + problem, row=cells.index(cell), value=quoted(cell)
        )
    return [values.get(cell) for cell in cells]


def answers(cells: Sequence[str | None], no_label: Iterable[str]) -> dict[str | None, str]:
    """The text of each distinct cell that has a label."""
    gaps = {"", *(_gap_key(word) for word in no_label)}
    return {cell: cell.strip() for cell in dict.fromkeys(cells) if cell and _gap_key(cell) not in gaps}


def _gap_key(text: str) -> str:
    """-1.0 is -1, but a list stays a list, so that `[]` is no gap."""
    return fold(text if text.lstrip().startswith(("[", "{")) else read_cell(text))


def _printed(text: str) -> list[str] | None:
    """The entries of a list, tuple, set or array as Python prints one."""
    if not (match := _BRACKETED.fullmatch(text)):
        return None
    inside = "".join(match.groups(""))
    return (
        inside.split() if _NUMBERS.fullmatch(inside) else ["".join(entry) for entry in _ENTRY.findall(inside)]
    )
