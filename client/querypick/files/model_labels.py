"""What columns say about each row beside its label: a model's predictions, and the cost of labeling it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.phrases import quoted
from querypick.files.cells import as_text
from querypick.files.dataset import Dataset
from querypick.files.errors import FileError
from querypick.files.reading.numerals import read_columns
from querypick.files.table import Rows


@dataclass(frozen=True)
class ModelLabels:
    labels: NDArray[np.object_]
    confidence: NDArray[np.float64]
    missing: NDArray[np.bool_]
    """Rows that the model gave no answer for. They get a class at a confidence of 0, so people are asked."""


def read_model_labels(
    dataset: Dataset, label: str, confidence: str, peoples: Sequence[str | None], origins: Mapping[int, str]
) -> ModelLabels:
    """`peoples` are the labels so far, which must name the classes as the model does."""
    table = dataset.table
    column = table.require(label, "--model-label")
    if column == dataset.label_column:
        raise FileError(
            f"--model-label and --label both name {quoted(column)}; people's labels need their own"
        )
    given = dataset.kind.read(table, [column], dataset.options)
    if not any(given):
        raise FileError(f"{table.path}: column {quoted(column)} (--model-label) is empty")

    def where(at: int) -> str:
        row = at % len(table)
        return (
            f"{table.where(row)}, column {quoted(column)}"
            if at == row
            else origins.get(row) or table.where(row)
        )

    dataset.kind.check([*given, *peoples], dataset.classes, where)
    labels, shares = (
        np.array(given, object),
        _read_shares(dataset, table.require(confidence, "--model-confidence")),
    )
    missing = pd.isna(labels) | np.isnan(shares)
    labels[pd.isna(labels)] = min(filter(None, given))
    return ModelLabels(labels, np.where(missing, 0.0, shares), missing)


def read_numbers(
    dataset: Dataset, name: str, option: str, rows: Rows, *, signed: bool
) -> NDArray[np.float64]:
    """A number for each row of the file. Only `rows` need one; the others may have NaN."""
    table, column = dataset.table, dataset.table.require(name, option)
    numbers = _numbers(dataset, column)[1]
    for row in rows[~(np.isfinite(numbers[rows]) & (signed | (numbers[rows] >= 0)))][:1]:
        cell = as_text(table.cells[column])[row]
        raise FileError(
            f"{table.where(row)}, column {quoted(column)} is {quoted(cell) if cell else 'empty'}, "
            f"but {option} needs a number{'' if signed else ' of at least 0'} there"
        )
    return numbers


def read_items(dataset: Dataset, name: str, rows: Rows) -> list[Any]:
    """For each of `rows`, its items x classes as nested lists or arrays, which the SDK checks."""
    table, column = dataset.table, dataset.table.require(name, "--item-probabilities")
    cells: list[Any] = table.cells[column].iloc[rows].tolist()
    for at, cell in enumerate(cells):
        try:
            if isinstance(cell, str):
                cells[at] = json.loads(cell) if cell.strip() else None
        except (ValueError, RecursionError):
            raise FileError(
                f"{table.where(rows[at])}, column {quoted(column)} is not JSON; "
                "it needs a list of probabilities for each item, as in [[0.9, 0.1], [0.4, 0.6]]"
            ) from None
    return cells


def _numbers(dataset: Dataset, column: str) -> tuple[pd.Series, NDArray[np.float64]]:
    """The cells, and their numbers or NaN."""
    table = dataset.table
    cells = read_columns(table, table.cells[[column]], (), dataset.options.decimal)[column]
    return cells, pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _read_shares(dataset: Dataset, column: str) -> NDArray[np.float64]:
    table, (cells, shares) = dataset.table, _numbers(dataset, column)
    if len(bad := np.flatnonzero(cells.notna() & ~((shares >= 0) & (shares <= 1)))):
        raise FileError(
            f"{table.where(bad[0])}, column {quoted(column)}: {quoted(as_text(table.cells[column])[bad[0]])} "
            "is not a confidence from 0 to 1, or from 0% to 100%"
        )
    return shares
