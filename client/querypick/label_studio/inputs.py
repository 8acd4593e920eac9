"""Turn tasks' data into what the service selects from: a table, or a matrix of embeddings."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from querypick.label_studio.config import LabelConfig
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.images import Download, TaskImages

MAX_COLUMNS = 5_000


class Inputs(Protocol):
    @property
    def description(self) -> str:
        """What a task needs in order to be ranked."""

    def read(self, data: Mapping[str, Any]) -> Any | None:
        """One task's row, or None if the task has nothing to rank it by."""

    def usable(self, rows: Mapping[int, Any]) -> list[int]:
        """The tasks whose rows fit together."""

    def stack(self, rows: Sequence[Any]) -> Any:
        """The rows as one data frame or array."""


@dataclass(frozen=True)
class Fields:
    """Texts, numbers and tables. The service works out each column's type."""

    names: tuple[str, ...]
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # all that is read of a list's items

    @property
    def description(self) -> str:
        return f"a value in {' or '.join(map(repr, self.names))}"

    def read(self, data: Mapping[str, Any]) -> dict[str, Any] | None:
        cells = {}
        for name in self.names:
            value = look_up(data, name)
            if name in self.keys:
                items = value if isinstance(value, list) else []
                value = [[_child(item, key) for key in self.keys[name]] for item in items] or None
            if isinstance(value, dict):
                cells.update({f"{name}.{key}": _cell(cell) for key, cell in value.items()})
            else:
                cells[name] = _cell(value)
        return {column: cell for column, cell in cells.items() if cell not in (None, "")} or None

    def usable(self, rows: Mapping[int, Any]) -> list[int]:
        return list(rows)

    def stack(self, rows: Sequence[dict[str, Any]]) -> Any:
        import pandas as pd

        columns = sorted({column for row in rows for column in row})
        if len(columns) > MAX_COLUMNS:
            raise LabelStudioError(
                f"the tasks have {len(columns):,} different columns and the limit is {MAX_COLUMNS:,}; "
                "choose some with --field"
            )
        return pd.DataFrame(rows, columns=columns, dtype=object)


class ImageFields:
    """`fields`, of which those in `names` link to images. Links are never sent on as if they were paths."""

    def __init__(self, fields: Fields, names: Sequence[str], download: Download) -> None:
        self._fields, self._names, self._images = fields, names, TaskImages(download)
        self.warnings: list[str] = []

    @property
    def description(self) -> str:
        causes = Counter(self._images.failures.values()).most_common(1)
        cause = "".join(f" ({why})" for why, _ in causes)
        return f"a readable image in {' or '.join(map(repr, self._names))}{cause}"

    def read(self, data: Mapping[str, Any]) -> dict[str, Any] | None:
        return self._fields.read(data)

    def usable(self, rows: Mapping[int, dict[str, Any]]) -> list[int]:
        links = {task: {str(row[name]) for name in self._names if name in row} for task, row in rows.items()}
        self._images.refresh(set[str]().union(*links.values()))
        self.warnings = []
        if not self._images.images and (others := [t for t, row in rows.items() if row.keys() - self._names]):
            self.warnings = [f"ranked by the other fields, since no task has {self.description}"]
            return others
        return [task for task, own in links.items() if own <= self._images.images.keys()]

    def stack(self, rows: Sequence[dict[str, Any]]) -> Any:
        images = self._images.images
        return self._fields.stack(
            [row | {name: images.get(str(row.get(name))) for name in self._names} for row in rows]
        )


@dataclass(frozen=True)
class Embedding:
    """A list of numbers in each task, or that list as JSON text, as a CSV import leaves it."""

    name: str

    @property
    def description(self) -> str:
        return f"a list of finite numbers, of the usual length, in {self.name!r}"

    def read(self, data: Mapping[str, Any]) -> NDArray[np.float32] | None:
        value = look_up(data, self.name)
        try:
            with np.errstate(over="ignore"):
                vector = np.asarray(json.loads(value) if isinstance(value, str) else value, np.float32)
        except (ValueError, TypeError, OverflowError, RecursionError):
            return None
        return vector if vector.ndim == 1 and vector.size and np.isfinite(vector).all() else None

    def usable(self, rows: Mapping[int, NDArray[np.float32]]) -> list[int]:
        lengths = Counter(map(len, rows.values()))
        usual = max(lengths, key=lengths.__getitem__, default=0)
        return [task for task, vector in rows.items() if len(vector) == usual]

    def stack(self, rows: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        return np.stack(rows)


def choose_inputs(
    config: LabelConfig,
    fields: Sequence[str],
    embedding_field: str | None,
    column_types: Mapping[str, str],
    download: Download,
) -> Inputs:
    """By default only what annotators see: a hidden field may be bookkeeping, or may hold the answer."""
    if fields and embedding_field:
        raise LabelStudioError("give --field or --embedding-field, not both")
    if embedding_field:
        return Embedding(embedding_field)
    if not (names := tuple(fields or dict.fromkeys(config.shown_fields + config.image_fields))):
        raise LabelStudioError(
            "unsupported label config: it shows no text, table or image from the task; "
            "name what to rank by with --embedding-field or --field"
        )
    chosen = Fields(names, {} if fields else config.shown_keys)
    types = dict.fromkeys(set(names).intersection(config.image_fields), "image") | dict(column_types)
    images = sorted(name for name, kind in types.items() if kind == "image")
    return ImageFields(chosen, images, download) if images else chosen


def look_up(data: Mapping[str, Any], name: str) -> Any:
    if name in data:
        return data[name]
    value: Any = data
    for key in re.findall(r"[^.\[\]]+", name):
        value = _child(value, key)
    return value


def _child(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return value[int(key)] if re.fullmatch("[0-9]{1,9}", key) and int(key) < len(value) else None
    return value.get(key) if isinstance(value, dict) else None


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
