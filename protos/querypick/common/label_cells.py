"""Labels as files store them: what spreadsheet programs and labeling tools make of a class's name."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Set
from typing import Any

SOURCE_COLUMN = "querypick_source"
"""In a file that `querypick predict` wrote: whether a person or the model gave each row's label."""
PERSON, MODEL = "person", "model"
CONFIDENCE_COLUMN = "querypick_confidence"
INTERVAL_COLUMNS = ("querypick_low", "querypick_high")

_WHOLE = re.compile(r"([-+]?\d+)[.,]0{1,2}")
_PRINTED_LIST = re.compile(r"\[(?:'[^']*',?\s*)+\]")  # as pandas and numpy write one
_RECORDS = re.compile(r"""[\[{\s]*\{\s*["']|\[\s*[\[(]""")
_SPAN = re.compile(r"""["'](?:start|start_?offset|begin)["']\s*:|[\[(]\s*\d+,\s*\d+,\s*["']""", re.IGNORECASE)
_SEPARATORS = re.compile("[|#;,]")


def fold(name: str) -> str:
    """What is left of a name when letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def read_cell(text: str) -> str:
    """The class that a cell names, or nothing: 1 for 1.0, true for TRUE, spam for ["spam"], none for []."""
    text = text.strip()
    if (choices := listed_choices(text)) is not None and len(choices) < 2:
        text = "".join(choices).strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def read_cells(cells: Iterable[str], no_label: Iterable[str]) -> dict[str, str | None]:
    """The class of each distinct cell; None where it is empty or one of the words in `no_label`."""
    gaps = {"", *(fold(read_cell(word)) for word in no_label)}
    return {cell: None if fold(name := read_cell(cell)) in gaps else name for cell in cells}


def tags_among(labels: Collection[object]) -> Set[object]:
    """The labels, and the parts of joined ones if these change places, as the levels of a path do not."""
    joined = [parts for label in labels if len(parts := _parts(str(label))) > 1]
    first, later = {parts[0] for parts in joined}, {part for parts in joined for part in parts[1:]}
    return {*labels, *first, *later} - {""} if len(first & later) > 1 else {*labels}


def kind_of_several(name: str, tags: Collection[object] = ()) -> str | None:
    """What `name` holds if it is more than one class: a list, spans, or `tags` joined, as in a|b."""
    if (choices := listed_choices(name)) is not None:
        return "several labels" if len(choices) > 1 else None
    if _RECORDS.match(name):
        return "spans" if _SPAN.search(name) else "a structured annotation"
    parts = _parts(name)
    return "several labels" if len(set(parts)) > 1 and all(part in tags for part in parts) else None


def _parts(name: str) -> list[str]:
    return [part.strip() for part in _SEPARATORS.split(name)]


def listed_choices(text: str) -> list[str] | None:
    """The entries of a list of plain values, bare or as Label Studio wraps it. None for any other text."""
    if not text.startswith(("[", "{")):
        return None
    if _PRINTED_LIST.fullmatch(text):
        return text.split("'")[1::2]
    try:
        value: Any = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match value:
        case {"choices": value} | [{"choices": value}]:
            pass
    if not value:
        return []
    if not isinstance(value, list) or any(isinstance(entry, list | dict) for entry in value):
        return None
    return [str(entry) for entry in value if entry is not None]
