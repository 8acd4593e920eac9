"""Rows, inputs and figures as the commands put them into words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from querypick.cli.inputs import Inputs, Split
from querypick.client import Accuracy, Column, Complete, Find
from querypick.common.phrases import counted, listed, quoted, shortened
from querypick.files.cells import as_text
from querypick.files.rounds.filled import Sheet
from querypick.files.rounds.keys import readable_columns
from querypick.files.table import UNNAMED, Rows

_PREVIEW_CHARACTERS = 240
_PREVIEW_COLUMNS = 12
_SHEETS_SHOWN = 3
_NAMES_SHOWN = 8


def previews(inputs: Inputs, rows: Rows, columns: Sequence[Column]) -> list[str]:
    """Enough of each row to recognise it: its text if it has any, and otherwise its first cells."""
    dataset = inputs.dataset
    unused = {dataset.id_column, *dataset.ignored}
    names = [name for name in readable_columns(dataset) if name not in unused and not UNNAMED.fullmatch(name)]
    texts = [column.name for column in columns if column.type == "text" and column.name in names]
    shown = (texts or names)[:_PREVIEW_COLUMNS]
    if not shown:
        return [""] * len(rows)
    cells = zip(*(as_text(dataset.table.cells[name].iloc[rows]) for name in shown), strict=True)
    if texts or len(shown) == 1:
        return [_shorten(" | ".join(filter(None, row))) for row in cells]
    more = ", ..." * (len(names) > len(shown))
    fields = ([f"{name}={cell}" for name, cell in zip(shown, row, strict=True) if cell] for row in cells)
    return [_shorten(", ".join(row) + more) for row in fields]


def _shorten(text: str) -> str:
    return shortened(" ".join(text[: 4 * _PREVIEW_CHARACTERS].split()), _PREVIEW_CHARACTERS)


def describe_inputs(inputs: Inputs, split: Split) -> Iterator[str]:
    table, labeling = inputs.dataset.table, inputs.labeling
    yield from (f"{table.path}: {note}" for note in table.notes)
    yield from (f"{folder.path} has no sheet yet" for folder in inputs.sources.folders if not folder.sheets)
    yield from _describe_sheets(labeling.sheets)
    labeled = "none labeled"
    if split.labels:
        labeled = f"{len(split.labels):,} labeled ({inputs.dataset.kind.summary(split.labels)})"
    waiting = f", {len(labeling.pending):,} waiting on a sheet" if labeling.pending else ""
    yield f"{table.path}: {counted(len(table), 'row')}, {labeled}{waiting}"


def describe_reading(columns: Sequence[Column], encoder: str | None) -> Iterator[str]:
    by_type = defaultdict(list)
    for column in columns:
        by_type[column.type].append(
            f"{column.name} ({column.note})" if column.type == "ignored" else column.name
        )
    yield from (f"  {kind}: {listed(names, _NAMES_SHOWN, str)}" for kind, names in by_type.items())
    if encoder:
        yield f"  encoder: {encoder}"


def _describe_sheets(sheets: Sequence[Sheet]) -> Iterator[str]:
    if len(sheets) > _SHEETS_SHOWN + 1:
        earlier, sheets = sheets[:-_SHEETS_SHOWN], sheets[-_SHEETS_SHOWN:]
        labels = sum(sheet.new_labels for sheet in earlier)
        yield f"{len(earlier):,} earlier sheets: {counted(labels, 'label')}"
    for sheet in sheets:
        blank = f", {len(sheet.blank):,} left blank" * bool(sheet.blank)
        yield f"{sheet.path}: {counted(sheet.new_labels, 'new label')}{blank}"


def describe_accuracy(accuracy: Accuracy) -> str:
    return f"The model's labels are about {accuracy.estimate:.1%} right (95% interval: {interval(accuracy)})."


def promised(goal: Complete | Find, share: str) -> str:
    """What a goal claims, at this share."""
    if isinstance(goal, Find):
        return f"at least {share} of the {quoted(goal.wanted)} rows are found"
    wrong = "wrong" if goal.tolerance is None else f"off by more than {amount(goal.tolerance)}"
    return f"at most {share} of all labels are {wrong}"


def amount(value: float) -> str:
    return f"{value:,.10g}"


def interval(accuracy: Accuracy) -> str:
    return f"{rounded_down(accuracy.low)} to {rounded_up(accuracy.high)}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def rounded_up(share: float) -> str:
    """To a tenth of a percent, or below 1% to a thousandth."""
    steps = 1000 if share >= 0.01 else 100_000
    return percent(math.ceil(share * steps - 1e-6) / steps)


def rounded_down(share: float) -> str:
    steps = 1000 if share <= 0.99 else 100_000
    return percent(math.floor(share * steps + 1e-6) / steps)
