"""The tables that we hand out: a sheet to fill in, the ranked pool, and copies of the source with labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.label_cells import CONFIDENCE_COLUMN, INTERVAL_COLUMNS, MODEL, PERSON, SOURCE_COLUMN
from querypick.files.cells import as_text
from querypick.files.dataset import Dataset
from querypick.files.errors import FileError
from querypick.files.images import thumbnails
from querypick.files.provenance import PREDICTED_PREFIX, provenance_columns
from querypick.files.reading.numerals import is_plain_numbers
from querypick.files.rounds.filled import RANK_COLUMN, ROUND_COLUMN, Labeling
from querypick.files.rounds.keys import KEY_COLUMN, RowKeys, readable_columns
from querypick.files.strings import Shapes
from querypick.files.table import OWN_PREFIX, RECEIPT_COLUMN, Rows
from querypick.files.writing.formats import DELIMITED, write_frame
from querypick.files.writing.workbook import LabelChoices, Pictures


@dataclass(frozen=True)
class Handout:
    """Rows that go out for labeling."""

    rows: Rows
    known_labels: int = 0
    receipts: Sequence[str] = ()
    """One for each row, if they were picked toward a goal."""
    hidden: Collection[str] = ()
    """Columns that would show a model's guess."""

    def cells(self, path: Path, dataset: Dataset, names: Sequence[str]) -> pd.DataFrame:
        shown = [name for name in names if name not in self.hidden]
        return _cells_for(path, dataset, dataset.table.cells.iloc[self.rows][shown])

    @property
    def last_columns(self) -> dict[str, Any]:
        return ({RECEIPT_COLUMN: list(self.receipts)} if self.receipts else {}) | {
            ROUND_COLUMN: self.known_labels
        }


def write_sheet(path: Path, dataset: Dataset, handout: Handout, classes: Sequence[str]) -> None:
    """The picked rows, with their keys and an empty label column in front."""
    frame = handout.cells(path, dataset, readable_columns(dataset))
    kind = dataset.kind
    for name in reversed(kind.names):
        frame.insert(0, name, None)
    frame.insert(0, KEY_COLUMN, RowKeys(dataset).of(handout.rows))
    choices = LabelChoices(kind.names, kind.choices(classes), closed=bool(dataset.classes), hint=kind.hint)
    pictures = thumbnails(dataset.images, handout.rows) if path.suffix.lower() not in DELIMITED else []
    _write(path, dataset, _joined(frame, handout.last_columns), choices, pictures)


def write_ranked(path: Path, dataset: Dataset, handout: Handout, scores: NDArray[np.floating[Any]]) -> None:
    """Unlabeled rows, best first, for a labeling tool that serves them in the file's order."""
    own = {
        **dict.fromkeys(dataset.kind.names),
        RANK_COLUMN: np.arange(1, len(handout.rows) + 1),
        f"{OWN_PREFIX}score": scores.astype(np.float64),
        KEY_COLUMN: RowKeys(dataset).of(handout.rows),
    }
    frame = handout.cells(path, dataset, dataset.content_columns)
    _write(path, dataset, _joined(frame, own | handout.last_columns))


def write_merged(path: Path, dataset: Dataset, labeling: Labeling) -> None:
    """Every row and column of the source, with all of people's labels so far and their receipts."""
    _write(path, dataset, _joined(_copy(path, dataset, labeling.labels), _receipt_column(labeling)))


def write_predicted(
    path: Path,
    dataset: Dataset,
    labeling: Labeling,
    rows: Rows,
    predictions: Sequence[str],
    confidence: NDArray[np.floating[Any]] | None,
    intervals: NDArray[np.floating[Any]] | None = None,
) -> None:
    """The merged file, in which `rows` have a model's labels, and every label says who gave it."""
    kind, table = dataset.kind, dataset.table
    if table.find(SOURCE_COLUMN) and not provenance_columns(table, kind.names):
        raise FileError(
            f"{table.path} has a model's labels in another column; predict from the original file"
        )

    def column(predicted: NDArray[Any], others: float) -> NDArray[np.float64]:
        numbers = np.full(len(table), others)
        numbers[rows] = predicted
        return numbers

    labels = np.array(labeling.labels, object)
    labels[rows] = predictions
    is_predicted = np.isin(np.arange(len(table)), rows)
    frame = _copy(path, dataset, labels.tolist())
    own: dict[str, Any] = {SOURCE_COLUMN: np.where(is_predicted, MODEL, PERSON)}
    if confidence is not None:
        own[CONFIDENCE_COLUMN] = column(confidence, 1.0).round(4)
    if intervals is not None:
        for name, ends in zip(INTERVAL_COLUMNS, intervals.T, strict=True):
            own[name] = kind.written(column(ends, np.nan), as_text=_stays_text(path, dataset))
    own |= {PREDICTED_PREFIX + name: frame[name].where(is_predicted, None) for name in kind.names}
    _write(path, dataset, _joined(frame, own | _receipt_column(labeling)))


def _copy(path: Path, dataset: Dataset, labels: Sequence[str | None]) -> pd.DataFrame:
    table, kind = dataset.table, dataset.kind
    outdated = [*provenance_columns(table, kind.names), *filter(None, [table.find(RECEIPT_COLUMN)])]
    frame = _cells_for(path, dataset, table.cells.drop(columns=outdated))
    for name, cells in kind.cells(labels, frame, dataset.labels, as_text=_stays_text(path, dataset)).items():
        frame[name] = cells
    return frame


def _stays_text(path: Path, dataset: Dataset) -> bool:
    return dataset.table.delimiter is not None and path.suffix.lower() in DELIMITED


def _receipt_column(labeling: Labeling) -> dict[str, Any]:
    return {RECEIPT_COLUMN: pd.Series(labeling.receipts, dtype=object)} if labeling.receipts else {}


def _joined(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.concat([frame, pd.DataFrame(dict(columns), index=frame.index)], axis=1)


def _write(
    path: Path,
    dataset: Dataset,
    frame: pd.DataFrame,
    choices: LabelChoices | None = None,
    pictures: Pictures = (),
) -> None:
    encoding = dataset.options.encoding
    # Excel needs the byte-order mark to open a sheet as UTF-8; other programs trip over it.
    encoding = encoding if choices else encoding.removesuffix("-sig")
    write_frame(
        path, frame, delimiter=dataset.table.delimiter, encoding=encoding, choices=choices, pictures=pictures
    )


def _cells_for(path: Path, dataset: Dataset, cells: pd.DataFrame) -> pd.DataFrame:
    """Cells as the source has them. Going from CSV to a typed format, plain numbers become numbers."""
    if dataset.table.delimiter is None or path.suffix.lower() in DELIMITED:
        return cells.copy()
    typed = {}
    for name, column in cells.items():
        whole = as_text(dataset.table.cells[name])
        column = column.mask(column == "")
        if name != dataset.id_column and is_plain_numbers(Shapes.of(whole), dataset.table.delimiter):
            numbers = whole[cells.index].mask(lambda text: text == "")
            column = numbers.astype("Float64" if whole.str.contains(".", regex=False).any() else "Int64")
        typed[name] = column
    return pd.DataFrame(typed, index=cells.index)
