"""The data of one call, gathered from one message or many, and held to the limits as it grows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from querypick.common.choices import kind_of
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.labels import sort_classes
from querypick.common.phrases import quoted
from querypick.server.core.inputs import DenseInput, Input, SparseInput, TableInput
from querypick.server.core.labels import KINDS
from querypick.server.settings import ServerSettings
from querypick.v1.fields import FIELDS, MATRICES, POOL_LISTS, Call, Field, Form, refuse_foreign
from querypick.v1.parameters import decode_choice
from querypick.v1.service_pb2 import Chunk, SelectQueriesRequest, Task
from querypick.v1.table_pb2 import ColumnType

_KINDS: dict[str, Any] = {"dense": DenseInput, "sparse": SparseInput, "table": TableInput}
_NAME_BYTES = 100  # a Python string, and the pointers to it

Kind = TypeVar("Kind", bound=Input)


def check_limit(settings: ServerSettings, limit: str, amount: int, what: str) -> None:
    """Refuse, for good, an amount above the setting called `limit`."""
    if amount > (most := getattr(settings, limit)):
        raise LimitExceeded(limit, f"{what.format(f'{amount:,}')}, but this server takes at most {most:,}")


class Upload:
    """Starts from the shapes that a request declares, and takes no memory for them until `add`."""

    def __init__(
        self, request: SelectQueriesRequest, settings: ServerSettings, call: Call = "select"
    ) -> None:
        self._settings, self.call = settings, call
        self._has_goal = request.goal.WhichOneof("kind") is not None
        self._wanted = request.goal.find.wanted
        self._list_bytes = 0
        task: Any = decode_choice(Task.DESCRIPTOR, request.task, "task") or "classification"
        self.kind = kind_of(task, request.HasField("item_probabilities"))
        refuse_foreign(self.kind, (field.name for field, _ in request.ListFields()))
        self.labels = KINDS[self.kind](settings)
        self.affordable: int | None = None  # the most rows that the budget buys, once all costs have come
        self._numbers: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._lengths: Counter[str] = Counter()
        self.longest_id = 0
        self.column_types = _read_column_types(request, settings)
        self.inputs: dict[str, Input] = {}
        for field in MATRICES:
            name, message = field.name, getattr(request, field.name)
            if field.form is Form.MATRIX:
                if request.HasField(name):  # type: ignore[arg-type]
                    self.inputs[name] = DenseInput(name, message, field.axes)
            elif kind := message.WhichOneof("kind"):
                self.inputs[name] = _KINDS[kind](name, getattr(message, kind))
        self._check_shapes()
        check_limit(settings, "max_classes", len(request.classes), "classes has {} entries")
        self._given_classes = list(request.classes)
        self._weigh_names("classes", self._given_classes)
        check_limit(settings, "max_classes", len(request.descriptions), "descriptions has {} entries")
        self.descriptions = dict(request.descriptions)
        self._weigh_names("descriptions", [*self.descriptions, *self.descriptions.values()])
        self._weigh_names("goal.find.wanted", [self._wanted])

    @property
    def rows(self) -> int:
        """The rows of the pool."""
        declared = (source.shape[0] for name, source in self.inputs.items() if FIELDS[name].has_pool_rows)
        rows = next(declared, None)
        return max(self._lengths[name] for name in POOL_LISTS) if rows is None else rows

    @property
    def item_count(self) -> int:
        """The items of all rows of the pool."""
        return items.shape[0] if (items := self.inputs.get("item_probabilities")) else 0

    @property
    def member_count(self) -> int:
        """The members of the caller's ensemble."""
        sent = (source.shape[1] for name, source in self.inputs.items() if "members" in FIELDS[name].axes)
        return next(sent, 0)

    @property
    def rows_to_score(self) -> int:
        """The rows that the reply is about."""
        return self.labeled_rows if self.call == "review" else self.rows

    @property
    def is_all_labeled(self) -> bool:
        """Whether a job has used up its pool. One that was left out by mistake must not pass for that."""
        is_declared = any(not FIELDS[name].is_labeled for name in self.inputs)
        is_job = self._has_goal or self.call == "predict"
        return is_job and is_declared and not self.rows and self.labels.rows > 0

    @property
    def ids(self) -> list[str]:
        """The caller's name for each row of the pool, if any."""
        return self._texts.get("ids", [])

    @property
    def labeled_rows(self) -> int:
        """The labeled rows, as far as is known."""
        declared = (source.shape[0] for name, source in self.inputs.items() if FIELDS[name].is_labeled)
        return max([self.labels.rows, *declared])

    @property
    def class_count(self) -> int:
        """The classes, as far as is known."""
        named = len(self._given_classes) or len(self.labels.names) + len(self.descriptions)
        return max(named, len(self.labels.names), *self._probability_widths().values())

    @property
    def has_model(self) -> bool:
        """Whether there are a caller's predictions, or labels enough to fit a model."""
        sent = any(
            FIELDS[name].form is Form.MATRIX and source.shape[0] for name, source in self.inputs.items()
        )
        return sent or self._lengths["model_spread"] > 0 or self.labels.can_fit

    @property
    def memory(self) -> int:
        """Bytes that the data so far, and every declared matrix, will take."""
        lists = self._list_bytes + self.labels.memory(self.class_count)
        return lists + sum(source.memory for source in self.inputs.values())

    @property
    def memory_in_use(self) -> int:
        """The part of `memory` that has been written to so far."""
        return self.memory - sum(source.missing_bytes for source in self.inputs_of(DenseInput))

    def length(self, field: str) -> int:
        """The entries of a list so far."""
        return self._lengths[field]

    def inputs_of(self, kind: type[Kind]) -> list[Kind]:
        """The matrices or tables of one kind."""
        return [source for source in self.inputs.values() if isinstance(source, kind)]

    def add(self, part: SelectQueriesRequest | Chunk) -> None:
        """Take the data of the request itself, or of a chunk."""
        for descriptor, value in part.ListFields():
            field = FIELDS[descriptor.name]
            refuse_foreign(self.kind, [field.name])
            if field.form is Form.FEATURES:
                if kind := value.WhichOneof("kind"):
                    self._add_rows(field.name, _KINDS[kind], getattr(value, kind))
            elif field.form is Form.MATRIX:
                self._add_rows(field.name, DenseInput, value)
            elif field.form is not Form.OPTION:
                self._add_entries(field, value)
        self._check_shapes()

    def check_whole(self) -> None:
        """Raise if less came than was declared."""
        for source in self.inputs.values():
            source.check_whole()
        self._check_items()
        if not (self.rows or self.is_all_labeled or self.call == "review"):
            raise InvalidInput(
                "unlabeled", "the pool is empty: send at least one row of features or probabilities"
            )
        if self.ids and len(self.ids) != self.rows:
            raise InvalidInput("ids", f"has {len(self.ids)} entries for {self.rows} unlabeled rows")

    def data(self, classes: Sequence[str]) -> dict[str, Any]:
        """What the engine takes, by field: all but the ids."""
        data: dict[str, Any] = {
            name: source.value()
            for name, source in self.inputs.items()
            if source.shape[0] or name in ("probabilities", "item_probabilities")
        }
        data |= {name: np.concatenate(pieces) for name, pieces in self._numbers.items()}
        data |= {name: texts for name, texts in self._texts.items() if name != "ids"}
        if self.labels.rows:
            data["labels"] = self.labels.value(classes)
        return data

    def classes(self) -> list[str]:
        """The classes, checked against the width of the probabilities."""
        widths = self._probability_widths()
        found = self.labels.classes(self._given_classes or None)
        if widths and not self._given_classes:
            found.require_one_order(next(iter(widths)))
        classes = [str(name) for name in found.values or range(next(iter(widths.values()), 0))]
        if self._wanted and self._wanted not in classes and not (widths or self._given_classes):
            classes.append(self._wanted)
        for field, width in widths.items():
            if width != len(classes):
                raise InvalidInput(
                    field,
                    f"has {width} columns for {len(classes)} classes; send `classes`, one for each column",
                )
        if unknown := sorted(self.descriptions.keys() - classes):
            if self._given_classes or widths or not unknown[0]:
                raise InvalidInput(
                    "descriptions", "{value} is not one of the classes", value=quoted(unknown[0])
                )
            return [str(name) for name in sort_classes([*classes, *unknown])]
        return classes

    def clear(self) -> None:
        """Let go of the data now, even if a traceback still refers to this object."""
        self.inputs.clear()
        self.ids.clear()
        self.labels.clear()
        self._texts.clear()
        self._numbers.clear()

    def _add_rows(self, field: str, kind: type, piece: Any) -> None:
        source = self.inputs.get(field)
        if source is None or type(source) is not kind:
            raise InvalidInput(
                field, "a chunk must continue a matrix or table of the same kind, declared in `start`"
            )
        source.add(piece)

    def _add_entries(self, field: Field, entries: Collection[Any]) -> None:
        name = field.name
        self._lengths[name] += len(entries)
        check_limit(self._settings, _row_limit(field), self._lengths[name], name + " has {} entries")
        if name == self.labels.field:
            self._add_labels(entries)
        elif field.form is Form.TEXTS:
            texts = list(entries)
            self._weigh_names(name, texts, is_name=not name.endswith("receipts"))
            self._texts[name] += texts
            if name == "ids":
                self.longest_id = max(self.longest_id, max(map(len, map(str.encode, texts))))
        else:
            self._extend(name, np.array(entries, np.float64 if field.form is Form.NUMBERS else np.int64))

    def _add_labels(self, entries: Collection[Any]) -> None:
        names, known = self.labels.names, len(self.labels.names)
        self.labels.add(entries)
        check_limit(self._settings, "max_classes", len(names), self.labels.field + " has {} distinct values")
        self._weigh_names(self.labels.field, list(names)[known:])

    def _check_items(self) -> None:
        items, counted = (
            self.item_count,
            sum(int(piece.sum()) for piece in self._numbers.get("item_counts", ())),
        )
        if items != counted:
            raise InvalidInput("item_counts", f"sum to {counted}, but item_probabilities has {items} items")

    def _extend(self, field: str, numbers: NDArray[Any]) -> None:
        self._numbers[field].append(numbers)
        self._list_bytes += 2 * numbers.nbytes + 2 * _NAME_BYTES

    def _weigh_names(self, field: str, names: list[str], is_name: bool = True) -> None:
        longest = max(map(len, names), default=0) if is_name else 0
        check_limit(self._settings, "max_name_length", longest, field + " has an entry of {} characters")
        self._list_bytes += _NAME_BYTES * len(names) + 4 * sum(map(len, names))

    def _probability_widths(self) -> dict[str, int]:
        sent = (source for name, source in self.inputs.items() if FIELDS[name].has_class_columns)
        return {source.field: source.shape[-1] for source in sent if source.shape[0]}

    def _check_shapes(self) -> None:
        for name, source in self.inputs.items():
            field = FIELDS[name]
            limits = {  # items have none but memory
                "rows": _row_limit(field),
                "columns": "max_sparse_columns" if isinstance(source, SparseInput) else "max_columns",
                "classes": "max_classes",
                "members": "max_members",
            }
            for axis, length in zip(field.axes, source.shape, strict=True):
                if axis in limits:
                    unit = "columns" if axis == "classes" else axis
                    check_limit(self._settings, limits[axis], length, f"{name} has {{}} {unit}")


def _row_limit(field: Field) -> str:
    return "max_labeled_rows" if field.is_labeled else "max_rows"


def _read_column_types(request: SelectQueriesRequest, settings: ServerSettings) -> dict[str, str]:
    check_limit(settings, "max_columns", len(request.column_types), "column_types has {} entries")
    if request.column_types and not any(
        rows.HasField("table") for rows in (request.unlabeled, request.labeled)
    ):
        raise InvalidInput("column_types", "applies only when the rows are a table")
    types: dict[str, str] = {}
    for column in request.column_types:
        kind = decode_choice(ColumnType.DESCRIPTOR, column.type, "column_types")
        if kind is None or column.name in types:
            raise InvalidInput("column_types", f"column {column.name!r:.80} must be given exactly one type")
        types[column.name] = kind
    return types
