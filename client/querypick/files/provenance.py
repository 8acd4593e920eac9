"""Which labels of a file are a model's. Every reader takes those rows as unlabeled."""

from collections.abc import Sequence

from querypick.common.label_cells import (
    CONFIDENCE_COLUMN,
    INTERVAL_COLUMNS,
    MODEL,
    PERSON,
    SOURCE_COLUMN,
    fold,
)
from querypick.common.phrases import quoted
from querypick.files.cells import as_text
from querypick.files.errors import FileError
from querypick.files.table import OWN_PREFIX, Table

PREDICTED_PREFIX = f"{OWN_PREFIX}predicted_"
"""With the label column's name: a copy of the model's labels, which shows if someone has changed one."""


def provenance_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """The columns that say who gave the labels in `columns`. Those about other columns do not count."""
    predicted = [name for name in table.names if name.startswith(PREDICTED_PREFIX)]
    about = {table.find(name.removeprefix(PREDICTED_PREFIX)) for name in predicted} - {None}
    if about and about.isdisjoint(columns):
        return []
    return [*filter(None, map(table.find, (SOURCE_COLUMN, CONFIDENCE_COLUMN, *INTERVAL_COLUMNS))), *predicted]


def peoples_labels(
    table: Table, columns: Sequence[str], labels: Sequence[str | None], guesses: Sequence[str | None]
) -> list[str | None]:
    """`labels`, as read from `columns`, without those that a model gave. `guesses` are the copy of those."""
    if not (marks := provenance_columns(table, columns)):
        return list(labels)
    if fold(marks[0]) != SOURCE_COLUMN:
        raise FileError(
            f"{table.path} holds a model's labels, but has lost the column {SOURCE_COLUMN} that says which; "
            "restore it, or use the file that the labels were predicted for"
        )
    sources = as_text(table.cells[marks[0]]).str.lower().tolist()
    kept = list(labels)
    for row, (label, source, guess) in enumerate(zip(labels, sources, guesses, strict=True)):
        if label is None or source == PERSON or not (source or guess):
            continue
        if source not in (MODEL, ""):
            raise FileError(
                f"{table.where(row)}: {SOURCE_COLUMN} is {quoted(source)}; write {PERSON} or {MODEL}"
            )
        if guess and guess != label:
            raise FileError(
                f"{table.where(row)} says {quoted(label)} where the model said {quoted(guess)}; "
                f"if a person chose it, set its {SOURCE_COLUMN} to {PERSON}"
            )
        kept[row] = None
    return kept
