"""One class a row, and the annotations of spans or boxes, of which only their presence counts."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from querypick.common.errors import InvalidInput, describe
from querypick.common.label_cells import fold, read_cells
from querypick.common.label_slips import refuse_slips
from querypick.common.labels import Classes, Wording, doubtful_labels
from querypick.files.cells import as_text, is_stored_number
from querypick.files.errors import FileError
from querypick.files.labels.base import (
    LabelKind,
    Labels,
    Where,
    filled,
    keeping,
    own_cells,
    respelled,
    spread,
)
from querypick.files.table import ReadOptions, Table


@dataclass(frozen=True)
class ClassColumn(LabelKind):
    options = frozenset(
        {"--classes", "--probabilities", "--model-label", "--vote", "--describe", "--find", "--max-error"}
    )
    is_one_class = True

    def read(self, table: Table, columns: Sequence[str], options: ReadOptions) -> list[str | None]:
        cells = as_text(table.cells[columns[0]]).tolist()
        names = read_cells(set(cells), options.unlabeled)
        return [names[cell] for cell in cells]

    def check(self, labels: Labels, classes: Sequence[str], where: Where) -> None:
        check_names(Counter(filter(None, labels)), classes, lambda label: where(labels.index(label)))

    def warnings(self, labels: Labels, classes: Sequence[str]) -> list[str]:
        return [] if classes else doubtful_labels(filter(None, dict.fromkeys(labels)), _wording(str))

    def cells(self, labels: Labels, old: pd.DataFrame, had: Labels, *, as_text: bool) -> dict[str, pd.Series]:
        """Each class as the source stores it, so that new labels match the old in spelling and type."""
        (name,) = self.names
        stored = dict(zip(filter(None, had), own_cells(old, had, name), strict=True))
        numeric = bool(stored) and all(map(is_stored_number, stored.values()))
        return {
            name: respelled(
                labels,
                lambda label: stored.get(label, int(label) if numeric and label.isdecimal() else label),
            )
        }

    def choices(self, classes: Sequence[str]) -> Sequence[str]:
        return classes


@dataclass(frozen=True)
class ItemColumn(LabelKind):
    """What people marked is for the user's own model. Any cell that is not empty says that a row is done."""

    options = frozenset({"--classes"})
    hint = "Anything written here marks the row as done."

    @property
    def subject(self) -> str:
        return "--item-probabilities"

    def read(self, table: Table, columns: Sequence[str], options: ReadOptions) -> list[str | None]:
        rows, cells = filled(as_text(table.cells[columns[0]]))
        gaps = set(map(fold, options.unlabeled))
        return spread(len(table), rows, [None if fold(cell) in gaps else cell for cell in cells])

    def cells(self, labels: Labels, old: pd.DataFrame, had: Labels, *, as_text: bool) -> dict[str, pd.Series]:
        (name,) = self.names
        return {name: keeping(old, had, name, pd.Series(labels, dtype=object))}

    def groups(self, labels: Sequence[str]) -> list[list[str]]:
        return [["done"]] * len(labels)


def check_names(
    counts: Mapping[str, int], classes: Sequence[str], where: Callable[[str], str], *, are_tags: bool = False
) -> None:
    """Refuse names outside `classes`, or if there are none, names that are unlikely to be classes."""
    wording = _wording(where)
    try:
        Classes.of(counts, classes or None, wording, are_tags)
        if not classes:
            refuse_slips(counts, wording)
    except InvalidInput as error:
        raise FileError(
            "--classes: " * (error.field == "classes") + describe(error.problem, "", error.value)
        ) from None


def _wording(where: Callable[[str], str]) -> Wording:
    return Wording(
        lambda label: where(str(label)),
        "{label} ({where})",
        "--classes",
        "pass --unlabeled={!r}",
        task="--task {}",
    )
