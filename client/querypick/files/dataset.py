"""A file as features, labels and ids."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from querypick.common.errors import InvalidInput, describe
from querypick.common.label_cells import read_cells
from querypick.common.label_slips import refuse_slips
from querypick.common.labels import Classes, Wording, doubtful_labels
from querypick.common.phrases import quoted
from querypick.files.cells import as_text, frame_of_objects, holds_nested
from querypick.files.errors import FileError
from querypick.files.images import ImageColumn, image_columns
from querypick.files.limits import check_columns
from querypick.files.provenance import peoples_labels
from querypick.files.reading.folder import FOLDER_COLUMN, read_folder
from querypick.files.reading.formats import read_table
from querypick.files.reading.grid import check_names
from querypick.files.reading.numerals import read_columns
from querypick.files.table import OWN_PREFIX, UNNAMED, ReadOptions, Table, find_name


@dataclass(frozen=True, kw_only=True)
class Dataset:
    table: Table
    label_column: str
    id_column: str | None
    labels: list[str | None]
    """One for each data row; None where the row is unlabeled."""
    ids: list[str] | None
    classes: tuple[str, ...]
    """The classes that the user declared, if any."""
    ignored: frozenset[str]
    verbatim: frozenset[str]
    declared_images: frozenset[str]
    options: ReadOptions

    @cached_property
    def features(self) -> pd.DataFrame:
        """Every column but the label, the id and those ignored, as floats, text or images' paths."""
        cells = pd.DataFrame(
            {name: column for name, column in self._candidates if name not in self.omitted},
            index=self.table.cells.index,
        )
        found = (find_name(self.table.path, name, list(cells.columns)) for name in self.verbatim)
        verbatim = [name for name in found if name is not None]
        frame = read_columns(self.table, cells, verbatim, self.options.decimal)
        for name, column in self.images.items():
            # Images may be their own ids, if nothing else describes the rows.
            if column.is_feature and (name in frame or column.is_declared or cells.columns.empty):
                frame[name] = pd.Series(column.paths, frame.index, dtype=object)
        return frame

    @cached_property
    def images(self) -> dict[str, ImageColumn]:
        """The columns that name image files, unless the user gave them another type."""
        declared = [self.table.require(name, "--column-type") for name in self.declared_images]
        others = {*map(self.table.find, self.verbatim - self.declared_images), *self.ignored}
        return image_columns(
            self.table, [name for name in self.content_columns if name not in others], declared
        )

    @cached_property
    def omitted(self) -> dict[str, str]:
        """The columns that cannot be features, each with the reason."""
        reasons = {name: _reason_to_omit(self.table, name, column) for name, column in self._candidates}
        return {name: reason for name, reason in reasons.items() if reason}

    @property
    def warnings(self) -> list[str]:
        return placeholder_warnings(self.labels, self.classes)

    @property
    def content_columns(self) -> list[str]:
        """The user's own columns apart from the label."""
        names = self.table.names
        return [name for name in names if name != self.label_column and not name.startswith(OWN_PREFIX)]

    @cached_property
    def _candidates(self) -> list[tuple[str, pd.Series]]:
        names = [name for name in self.content_columns if name != self.id_column and name not in self.ignored]
        path = self.table.path
        columns = [part for name in names for part in _flatten(path, name, self.table.cells[name])]
        check_columns(path, len(columns))
        check_names(path, [name for name, _ in columns])
        return columns


def read_dataset(
    path: str | Path,
    *,
    label: str,
    id_column: str | None = None,
    label_may_be_absent: bool = False,
    classes: Sequence[str] = (),
    ignore: Sequence[str] = (),
    set_aside: Mapping[str, str] | None = None,
    verbatim: Sequence[str] = (),
    images: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> Dataset:
    """Read a delimited, JSON, Parquet, spreadsheet or RIS file or a folder of images, or raise `FileError`.

    Columns are named without regard to letter case or spacing. `verbatim` columns are never read as numbers.
    `images` columns hold paths, whatever they look like.
    `set_aside` has further columns that are no features, each with the option that names it.
    """
    options = options or ReadOptions()
    path = Path(path)
    table = read_folder(path, label) if path.is_dir() else read_table(path, label, options)
    if len(table) == 0:
        raise FileError(f"{table.path} has no data rows")
    labels: list[str | None] = [None] * len(table)
    if not label_may_be_absent or table.find(label):
        start = f". If nothing is labeled yet, pass --new-label {quoted(label)} in place of --label"
        if path.is_dir():
            start += f". If the subfolders are the classes, pass --label {FOLDER_COLUMN}"
        label = table.require(label, "--label", start)
        labels = read_labels(table, label, options.unlabeled)
        check_labels(labels, classes, table.where)
    id_column = None if id_column is None else table.require(id_column, "--id")
    if id_column == label:
        raise FileError(f"--id and --label both name the column {quoted(label)}")
    return Dataset(
        table=table,
        label_column=label,
        id_column=id_column,
        labels=labels,
        ids=None if id_column is None else read_ids(table, id_column),
        classes=tuple(classes),
        ignored=frozenset(
            table.require(*pair)
            for pair in (dict.fromkeys(ignore, "--ignore") | dict(set_aside or {})).items()
        ),
        verbatim=frozenset(verbatim),
        declared_images=frozenset(images),
        options=options,
    )


def read_ids(table: Table, column: str) -> list[str]:
    text = as_text(table.cells[column])
    ids: list[str] = text.tolist()
    if not len(faulty := np.flatnonzero((text == "") | text.duplicated())):
        return ids
    row = faulty[0]
    if not ids[row]:
        raise FileError(f"{table.where(row)} has no id in {quoted(column)}; fill it in, or leave out --id")
    raise FileError(
        f"{table.where(row)} repeats the id {quoted(ids[row])} of {table.place(ids.index(ids[row]))}; "
        "make the ids unique, or leave out --id"
    )


def _flatten(path: Path, name: str, column: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """A column of JSON objects or Parquet structs gives one column for each field, as `meta.source`."""
    values = column.dropna() if column.dtype == object else ()
    if len(values) == 0 or not all(isinstance(value, dict) for value in values):
        yield name, column
        return
    fields = frame_of_objects(path, [value if isinstance(value, dict) else {} for value in column])
    for field, part in fields.items():
        yield from _flatten(path, f"{name}.{field}", part)


def _reason_to_omit(table: Table, name: str, column: pd.Series) -> str | None:
    if name in table.details:
        return "it is the subfolder" if table.path.is_dir() else "it is a detail of the citation"
    if UNNAMED.fullmatch(name):
        return "it has no name"
    if holds_nested(column):
        return "it holds lists or bytes; if they are embeddings, name it with --embeddings"
    return None


def read_labels(table: Table, column: str, unlabeled: Sequence[str]) -> list[str | None]:
    """People's labels. A row that `querypick predict` labeled has none."""
    return peoples_labels(table, column, read_classes(table, column, unlabeled))


def read_classes(table: Table, column: str, unlabeled: Sequence[str]) -> list[str | None]:
    cells = as_text(table.cells[column]).tolist()
    names = read_cells(set(cells), unlabeled)
    return [names[cell] for cell in cells]


def check_labels(labels: Sequence[str | None], classes: Sequence[str], where: Callable[[int], str]) -> None:
    """Refuse labels outside `classes`, or if there are none, labels that are unlikely to be classes."""
    counts = Counter(label for label in labels if label is not None)
    wording = _wording(labels, where)
    try:
        Classes.of(counts, classes or None, wording)
        if not classes:
            refuse_slips(counts, wording)
    except InvalidInput as error:
        raise FileError(
            "--classes: " * (error.field == "classes") + describe(error.problem, "", error.value)
        ) from None


def placeholder_warnings(labels: Sequence[str | None], classes: Sequence[str]) -> list[str]:
    return [] if classes else doubtful_labels(filter(None, dict.fromkeys(labels)), _wording(labels, str))


def _wording(labels: Sequence[str | None], where: Callable[[int], str]) -> Wording:
    return Wording(
        lambda label: where(labels.index(label)), "{label} ({where})", "--classes", "pass --unlabeled={!r}"
    )
