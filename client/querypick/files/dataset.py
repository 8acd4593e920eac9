"""A file as features, labels and ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from querypick.common.label_cells import fold
from querypick.common.phrases import quoted
from querypick.files.cells import as_text, frame_of_objects, holds_nested
from querypick.files.errors import FileError
from querypick.files.images import ImageColumn, image_columns
from querypick.files.labels import LabelKind, label_kind
from querypick.files.labels.classes import ItemColumn
from querypick.files.limits import check_columns
from querypick.files.provenance import PREDICTED_PREFIX, peoples_labels
from querypick.files.reading.folder import FOLDER_COLUMN, read_folder
from querypick.files.reading.formats import read_table
from querypick.files.reading.grid import check_names
from querypick.files.reading.numerals import read_columns
from querypick.files.table import OWN_PREFIX, UNNAMED, ReadOptions, Table, find_name


@dataclass(frozen=True, kw_only=True)
class Dataset:
    table: Table
    kind: LabelKind
    id_column: str | None
    labels: list[str | None]
    """One for each data row; None where the row is unlabeled."""
    ids: list[str] | None
    classes: tuple[str, ...]
    """The classes that the user declared, if any."""
    ignored: frozenset[str]
    verbatim: frozenset[str]
    declared_images: frozenset[str]
    changing: frozenset[str] = frozenset()
    """Columns that the user's model writes anew between rounds, and that so are no part of a row's key."""
    options: ReadOptions

    @property
    def label_column(self) -> str:
        """The first, if there are several."""
        return self.kind.names[0]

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
        return self.kind.warnings(self.labels, self.classes)

    @property
    def content_columns(self) -> list[str]:
        """The user's own columns apart from the label."""
        others = {*self.kind.names, *self.changing}
        return [name for name in self.table.names if name not in others and not name.startswith(OWN_PREFIX)]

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
    label: str | LabelKind,
    id_column: str | None = None,
    label_may_be_absent: bool = False,
    classes: Sequence[str] = (),
    ignore: Sequence[str] = (),
    set_aside: Mapping[str, str] | None = None,
    changing: Mapping[str, str] | None = None,
    verbatim: Sequence[str] = (),
    images: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> Dataset:
    """Read a delimited, JSON, Parquet, spreadsheet or RIS file or a folder of images, or raise `FileError`.

    Columns are named without regard to letter case or spacing. `verbatim` columns are never read as numbers.
    `images` columns hold paths, whatever they look like.
    `set_aside` has further columns that are no features, each with the option that names it. So has
    `changing`, whose columns are kept off sheets too. A plain name as `label` is a column of classes.
    """
    options = options or ReadOptions()
    path = Path(path)
    kind = label_kind([label]) if isinstance(label, str) else label
    table = read_folder(path, kind.names[0]) if path.is_dir() else read_table(path, kind.names[0], options)
    if len(table) == 0:
        raise FileError(f"{table.path} has no data rows")
    kind = kind.of_source(table, options, classes)
    if len(set(map(fold, kind.names))) < len(kind.names):
        raise FileError("each --label must name a column of its own")
    classes = kind.classes(classes)
    labels: list[str | None] = [None] * len(table)
    if not label_may_be_absent or kind.is_in(table):
        for name in kind.names:
            start = f". If nothing is labeled yet, pass --new-label {quoted(name)} in place of --label"
            if path.is_dir():
                start += f". If the subfolders are the classes, pass --label {FOLDER_COLUMN}"
            table.require(name, "--label", start)
        labels = read_labels(table, kind, options)
        kind.check(labels, classes, table.where)
    id_column = None if id_column is None else table.require(id_column, "--id")
    if id_column in kind.names:
        raise FileError(f"--id and --label both name the column {quoted(id_column)}")
    return Dataset(
        table=table,
        kind=kind,
        id_column=id_column,
        labels=labels,
        ids=None if id_column is None else read_ids(table, id_column),
        classes=tuple(classes),
        ignored=frozenset(
            table.require(*pair)
            for pair in (dict.fromkeys(ignore, "--ignore") | dict(set_aside or {})).items()
        ),
        changing=frozenset(table.require(*pair) for pair in (changing or {}).items()),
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


def read_labels(
    table: Table, kind: LabelKind, options: ReadOptions, columns: Sequence[str] | None = None
) -> list[str | None]:
    """People's labels, by default from the label columns. A row that `querypick predict` labeled has none."""
    own = [table.require(name, "--label") for name in columns or kind.names]
    copies = [copy for name in own if (copy := table.find(PREDICTED_PREFIX + name))]
    guesses = kind.read(table, copies, options) if len(copies) == len(own) else [None] * len(table)
    return peoples_labels(table, own, kind.read(table, own, options), guesses)


def count_labels(table: Table, kind: LabelKind, options: ReadOptions) -> int:
    """The rows in which a person has put something. It is not judged, since that may take the source."""
    columns = [column for name in kind.names if (column := table.find(name))]
    reader = kind if kind.is_one_class else ItemColumn(kind.names)
    cells = [reader.read(table, [column], options) for column in columns]
    given = [next(filter(None, row), None) for row in zip(*cells, strict=True)]
    return sum(map(bool, peoples_labels(table, columns, given, [None] * len(given)))) if columns else 0
