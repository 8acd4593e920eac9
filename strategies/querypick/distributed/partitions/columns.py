"""Which columns of a table are read, and how an Arrow batch becomes a block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from querypick.common.errors import InvalidInput
from querypick.common.label_cells import SOURCE_COLUMN
from querypick.common.labels import Label
from querypick.common.phrases import listed
from querypick.distributed.partitions.blocks import (
    BadPartition,
    Block,
    MissingNumber,
    Partition,
    Place,
    Source,
    Tally,
    as_floats,
    cells_of,
)
from querypick.distributed.partitions.labels import LabelKind
from querypick.strategies.numerics.arrays import Floats, Indices

Kind: TypeAlias = Literal["number", "list", "cell", "other"]  # a "cell" is a string, a date or the like

_COUNTER_ROWS = 32  # a shorter run of rising numbers may be chance


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The part that each column plays. With `features` or `is_table` unset, `resolve` chooses.

    A table's features are encoded from its cells. Otherwise its numbers are the features, as a matrix's are.
    """

    features: Sequence[str] | None = None
    label: str | None = None
    ids: str | None = None
    probabilities: str | None = None
    ignore: Sequence[str] = ()
    blanks: Sequence[str] = ()
    label_kind: LabelKind = field(default_factory=LabelKind)
    is_table: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        named = [*(self.features or ()), self.label, self.ids, self.probabilities]
        return list(dict.fromkeys(name for name in named if name is not None))

    def resolve(self, kinds: Mapping[str, Kind], table: str) -> "Columns":
        """These columns as the table spells them."""
        if SOURCE_COLUMN in kinds:
            problem = f"holds a model's labels, as {SOURCE_COLUMN} shows; use the original or a merged copy"
            raise BadPartition(table, problem)
        label, ids, probabilities = (
            None if name is None else _find(name, kinds, table)
            for name in (self.label, self.ids, self.probabilities)
        )
        ignore = [_find(name, kinds, table) for name in self.ignore]
        if label is not None and label in (ids, probabilities):
            raise InvalidInput("label", "{place} cannot play two parts", column=label)
        if self.features is None:
            spare = {name: kind for name, kind in kinds.items() if name not in {label, ids, probabilities}}
            spare = {name: kind for name, kind in spare.items() if name not in ignore}
            features = _default_features(spare, self.is_table, table)
        else:
            features = [_find(name, kinds, table) for name in self.features]
        if label in features:
            raise InvalidInput("features", f"{label!r:.80} is the column of labels")
        if not features and probabilities is None:
            raise BadPartition(table, "has no column of numbers, texts, dates or embeddings")
        used = {kinds[name] for name in features}
        return replace(
            self,
            features=list(dict.fromkeys(features)),
            label=label,
            ids=ids,
            probabilities=probabilities,
            ignore=ignore,
            is_table="cell" in used and "list" not in used if self.is_table is None else self.is_table,
            types={_find(name, kinds, table): kind for name, kind in self.types.items()},
        )

    def source(
        self,
        partitions: Sequence[Partition],
        data: Sequence[Any],
        kinds: Mapping[str, Kind],
        by_default: bool,
    ) -> Source:
        """With features chosen `by_default`, it warns of the columns that a user may miss among them."""
        used = {*self.names, *self.ignore}
        unused = [name for name in kinds if name not in used and by_default]
        rule = "the embeddings" if "list" in map(kinds.get, self.features or ()) else "columns of numbers"
        rule = "numbers, texts, categories and dates" if self.is_table else rule
        warnings = [f"only {rule} are features, which leaves out {listed(unused)}"] if unused else []
        types = self.types if self.is_table else None
        return Source(partitions, data, self.features, self.label, warnings, ids=self.ids, column_types=types)

    def tally(self, batch: Any, place: Place) -> Tally:
        if self.label is None:
            return Tally(len(batch), len(batch))
        labeled = self.label_kind.has_label(batch[self.label], self.label, self.blanks, place)
        return Tally(len(batch), len(batch) - int(labeled.sum()))

    def block(self, batch: Any, place: Place) -> Block:
        every_row = np.arange(len(batch))
        labeled, labels = np.zeros(len(batch), bool), list[Label]()
        if self.label is not None:
            labeled, labels = self.label_kind.read(batch[self.label], self.label, self.blanks, place)
        numbers = () if self.is_table else self.features or ()
        if all(kind_of(batch[name].type) == "number" for name in numbers):
            _refuse_gaps(batch, numbers, place)
        parts = {name: _numbers(batch[name], name, place, every_row) for name in numbers}
        return Block(
            place=place,
            features=_side_by_side(list(parts.values()), len(batch)),
            lengths={name: part.shape[1] if part.ndim == 2 else None for name, part in parts.items()},
            cells=batch.select(self.features) if self.is_table else None,
            labeled=labeled,
            labels=labels,
            ids=None if self.ids is None else _ids(batch[self.ids], self.ids, place),
            probabilities=self._probabilities(batch, place, every_row[~labeled]),
        )

    def _probabilities(self, batch: Any, place: Place, rows: Indices) -> Floats | None:
        if (name := self.probabilities) is None or not len(rows):
            return None
        values = _numbers(batch[name].take(rows), name, place, rows).reshape(len(rows), -1)
        return place.probabilities(values, rows, {name: values.shape[1]})


def kind_of(arrow_type: Any) -> Kind:
    types = pa.types
    if types.is_list(arrow_type) or types.is_large_list(arrow_type) or types.is_fixed_size_list(arrow_type):
        return "list" if kind_of(arrow_type.value_type) == "number" else "other"
    numeric = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
    if any(holds(arrow_type) for holds in numeric):
        return "number"
    values = arrow_type.value_type if types.is_dictionary(arrow_type) else arrow_type
    is_opaque = types.is_nested(values) or "binary" in str(values) or isinstance(values, pa.BaseExtensionType)
    return "other" if is_opaque else "cell"


def counters(block: Block) -> set[str] | None:
    """The columns of whole numbers that rise from each row to the next, as identifiers do. None if unsure."""
    if len(block.features) < _COUNTER_ROWS or not block.lengths:
        return None
    head = block.features[: _COUNTER_ROWS**2]
    rising = (head[1:] > head[:-1]).all(axis=0) & (head == np.round(head)).all(axis=0)
    return {f"{name!r:.80}{entry}" for name, entry in compress(cells_of(block.lengths), rising)}


def _find(name: str, kinds: Mapping[str, Kind], table: str) -> str:
    alike = [own for own in kinds if own.casefold().split() == str(name).casefold().split()]
    if name in kinds or len(alike) == 1:
        return name if name in kinds else alike[0]
    raise BadPartition(table, f"has no column {name!r:.80}; its columns are {listed(list(kinds))}")


def _default_features(kinds: Mapping[str, Kind], is_table: bool | None, table: str) -> list[str]:
    lists = [name for name, kind in kinds.items() if kind == "list" and not is_table]
    if len(lists) > 1:
        raise BadPartition(table, f"has several columns of lists ({listed(lists)}); name the embeddings")
    usable = ("number",) if is_table is False else ("number", "cell")
    return lists or [name for name, kind in kinds.items() if kind in usable]


def _refuse_gaps(batch: Any, names: Sequence[str], place: Place) -> None:
    for name in names:
        if (row := pc.index(pc.is_null(batch[name], nan_is_null=True), True).as_py()) >= 0:
            raise MissingNumber(place.partition, "{place} is empty or NaN", row=place.row + row, column=name)


def _numbers(cells: Any, name: str, place: Place, rows: Indices) -> Floats:
    """A column as a vector, or as a matrix if its cells are lists. Gaps within a list become NaN."""
    if cells.null_count:
        raise place.fault(rows[pc.index(cells.is_null(), True).as_py()], name, "is empty or NaN")
    kind = kind_of(cells.type)
    if kind not in ("number", "list"):
        problem = f"{{place}} holds {cells.type}, not numbers or lists of numbers"
        raise BadPartition(place.partition, problem, column=name)
    if kind == "number":
        return _floats(cells)
    lengths = np.asarray(pc.list_value_length(cells))
    usual = int(np.sort(lengths)[len(lengths) // 2])
    for at in np.flatnonzero((lengths != usual) | (lengths == 0))[:1]:
        others = f", where others have {usual}" if usual != lengths[at] else ""
        raise place.fault(rows[at], name, f"has {lengths[at]} numbers{others}")
    return _floats(pc.list_flatten(cells)).reshape(len(cells), usual)


def _floats(cells: Any) -> Floats:
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return as_floats(np.asarray(cells))


def _side_by_side(parts: Sequence[Floats], rows: int) -> Floats:
    if len(parts) == 1:
        return parts[0].reshape(rows, -1)
    return np.column_stack(parts) if parts else np.empty((rows, 0), np.float32)


def _ids(cells: Any, name: str, place: Place) -> Any:
    if cells.null_count:
        raise place.fault(pc.index(cells.is_null(), True).as_py(), name, "has no id")
    return np.asarray(cells if pa.types.is_integer(cells.type) else cells.cast(pa.large_string()))
