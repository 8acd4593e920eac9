"""A call's arguments, encoded by the table of fields: checked, and ready to be sent, once or again."""

import numbers
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from querypick.client.goals import Complete, Find
from querypick.client.images import with_images
from querypick.client.labels import KINDS
from querypick.client.labels.base import Labels
from querypick.client.labels.items import flatten_items
from querypick.client.labels.lists import as_list, as_numbers, is_gap, valid_text
from querypick.client.progress import OnProgress
from querypick.client.sources import DenseSource, FeatureSource, ListSource, Source, feature_source
from querypick.common.arrays import as_array, column_names
from querypick.common.choices import DEFAULT_BATCH_SIZE, Kind, kind_of
from querypick.common.errors import InvalidInput
from querypick.common.labels import Label, read_labels
from querypick.v1 import service_pb2 as pb
from querypick.v1 import sizes
from querypick.v1.fields import (
    FIELDS,
    LISTS,
    MATRICES,
    POOL_LISTS,
    Call,
    Field,
    Form,
    refuse_foreign,
)
from querypick.v1.parameters import encode_choice, encode_strategy, set_value
from querypick.v1.table_pb2 import ColumnOverride, ColumnType
from querypick.v1.tables import as_native

# These are not sent as they are given.
_OWN_CODE = {"labels", "classes", "ids", "strategy", "column_types", "descriptions", "goal"}
_OPTIONS = {name for name, field in FIELDS.items() if field.form is Form.OPTION} - _OWN_CODE
_DATA = FIELDS.keys() - _OPTIONS - _OWN_CODE
_VARINT_BYTES = 5
_LAST_ROW = 2**32 - 1


@dataclass(frozen=True)
class Request:
    """The options as a message, and the data still in the caller's own objects."""

    call: Call
    options: pb.SelectQueriesRequest
    sources: Sequence[Source]
    labels: Labels
    ids: Sequence[Any] | None
    reply_bytes: int

    @classmethod
    def gather(cls, arguments: Mapping[str, Any], call: Call = "select") -> "Request":
        """Check the arguments that are named after fields. Ids stay here: indices are enough to find them."""
        given = {name: value for name, value in arguments.items() if value is not None and name in _DATA}
        options = _options(arguments)
        kind = kind_of(arguments["task"], "item_probabilities" in given)
        refuse_foreign(
            kind, (name for name, value in arguments.items() if value is not None and name != "labels")
        )
        given = with_images(given, _mapping("column_types", arguments.get("column_types")))
        headers = {
            name: column_names(value) for name, value in given.items() if FIELDS[name].has_class_columns
        }
        labels = KINDS[kind](arguments["labels"], arguments["classes"], headers, _other_classes(arguments))
        if kind == "items":
            items = flatten_items(given["item_probabilities"], len(labels.classes))
            given["item_probabilities"], given["item_counts"] = items
        sources = {
            field.name: _matrix_source(field, value, labels)
            for field in MATRICES
            if (value := given.get(field.name)) is not None
            and not (field.name == "labeled" and _is_empty(value))
        }
        width = max((sources[name].shape[-1] for name in headers), default=0)
        labels.number_columns(
            width, is_job=any(arguments.get(name) is not None for name in ("goal", "receipts"))
        )
        options.descriptions.update(labels.describe(_mapping("descriptions", arguments.get("descriptions"))))
        _write_goal(options.goal, arguments.get("goal"), labels)
        options.classes.extend(labels.class_names)
        rows = next((source.shape[0] for name, source in sources.items() if FIELDS[name].has_pool_rows), None)
        if rows is None and (
            name := next((name for name in POOL_LISTS if given.get(name) is not None), None)
        ):
            given[name] = as_list(name, given[name])
            rows = len(given[name])
            if not rows:  # an empty list does not travel, but an empty pool must
                sources["unlabeled"] = feature_source("unlabeled", [])
        rows = rows or 0
        lists = [
            _list_source(field, given[field.name], labels, rows)
            for field in LISTS
            if field.name in given and not (field.form is Form.ROWS and _is_default(given[field.name]))
        ]
        labeled_rows = max([len(labels), *(source.shape[0] for source in sources.values())])
        ids = arguments.get("ids")
        return cls(
            call,
            options,
            [*sources.values(), ListSource(labels.field, *labels.encode()), *lists],
            labels,
            None if ids is None else _read_ids(ids, rows),
            _reply_bytes(
                options,
                call,
                kind,
                labeled_rows if call == "review" else rows,
                max(width, len(labels.classes)),
            ),
        )

    @property
    def is_small(self) -> bool:
        """Whether the unary call will do. It needs each source in one piece, and a reply that fits."""
        source_bytes = [source.size for source in self.sources]
        return (
            max(source_bytes, default=0) <= sizes.CHUNK_BYTES
            and sum(source_bytes) <= 2 * sizes.CHUNK_BYTES
            and self.reply_bytes <= sizes.UNARY_REPLY_BYTES // 2
        )

    def whole(self) -> pb.SelectQueriesRequest:
        """The unary request."""
        request = self._declared()
        for source in self.sources:
            for piece in source.pieces():
                piece.write(request)
        return request

    def parts(self, on_progress: OnProgress | None) -> Iterator[pb.StreamSelectQueriesRequest]:
        """The streamed request. Each chunk is made only when it is wanted."""
        yield pb.StreamSelectQueriesRequest(start=self._declared())
        sent, total = 0, sum(source.size for source in self.sources)
        for source in self.sources:
            for piece in source.pieces():
                part = pb.StreamSelectQueriesRequest()
                piece.write(part.chunk)
                yield part
                sent += piece.size
                if on_progress and sent < total:
                    on_progress("upload", sent, total)
        if on_progress:
            on_progress("upload", total, total)
        yield pb.StreamSelectQueriesRequest(end=pb.End())

    def _declared(self) -> pb.SelectQueriesRequest:
        request = pb.SelectQueriesRequest()
        request.CopyFrom(self.options)
        for source in self.sources:
            source.declare(request)
        return request


def _options(arguments: Mapping[str, Any]) -> pb.SelectQueriesRequest:
    options = pb.SelectQueriesRequest(column_types=_column_overrides(arguments.get("column_types")))
    if "strategy" in arguments:
        options.strategy.CopyFrom(
            encode_strategy(arguments["strategy"], _mapping("params", arguments["params"]))
        )
    for name in filter(_OPTIONS.__contains__, arguments):
        descriptor, value = FIELDS[name].descriptor, arguments[name]
        if descriptor.type == FieldDescriptor.TYPE_BOOL and isinstance(value, numbers.Integral):
            value = bool(value)
        if not (value is None and descriptor.has_presence):
            set_value(options, descriptor, value, name)
    options.signals |= arguments.get("previous_predictions") is not None
    return options


def _other_classes(arguments: Mapping[str, Any]) -> set[Label]:
    named = {name: arguments.get(name) for name in ("model_labels", "labeled_model_labels")}
    if isinstance(goal := arguments.get("goal"), Find) and arguments["task"] != "regression":
        named["goal.find.wanted"] = [goal.wanted]
    lists = (read_labels(name, as_list(name, values)) for name, values in named.items() if values is not None)
    return set().union(*lists)


def _write_goal(message: pb.Goal, goal: Any, labels: Labels) -> None:
    if goal is None:
        return
    if not isinstance(goal, Complete | Find):
        raise InvalidInput("goal", f"must be Complete(...), Find(...) or None, not {goal!r:.60}")
    kind = "find" if isinstance(goal, Find) else "complete"
    settings = getattr(message, kind)
    for descriptor in settings.DESCRIPTOR.fields:
        field, value = f"goal.{kind}.{descriptor.name}", getattr(goal, descriptor.name)
        if descriptor.name == "wanted":
            value = labels.name(field, value)
        if value is not None or descriptor.name != "tolerance":
            set_value(settings, descriptor, value, field)


def _mapping(field: str, value: Any) -> Mapping[Any, Any]:
    """An argument that must be a dict, or None for an empty one."""
    if value is not None and not isinstance(value, Mapping):
        raise InvalidInput(field, f"must be a dict, not {type(value).__name__}")
    return value or {}


def _column_overrides(column_types: Any) -> list[ColumnOverride]:
    return [
        ColumnOverride(
            name=valid_text("column_types", str(name)),
            type=encode_choice(ColumnType.DESCRIPTOR, kind, "column_types"),
        )
        for name, kind in _mapping("column_types", column_types).items()
    ]


def _is_default(rows: Any) -> bool:
    return type(rows) is tuple and not rows


def _is_empty(value: Any) -> bool:
    return (isinstance(value, list | tuple) and not value) or getattr(value, "shape", ())[:1] == (0,)


def _matrix_source(field: Field, value: Any, labels: Labels) -> FeatureSource:
    if field.form is Form.FEATURES:
        return feature_source(field.name, value)
    return DenseSource(field.name, as_native(value), field.axes, labels.column_orders.get(field.name))


def _list_source(field: Field, value: Any, labels: Labels, rows: int) -> ListSource:
    name = field.name
    if field.form is Form.ROWS:
        return ListSource(name, _row_numbers(name, value, rows), _VARINT_BYTES)
    if field.form is Form.CLASSES:
        return ListSource(name, labels.positions(name, value), _VARINT_BYTES)
    if field.form is Form.TEXTS:
        return _text_source(name, as_list(name, value))
    entries = as_list(name, value) if field.form is Form.COUNTS else as_numbers(name, value).tolist()
    if rows and len(entries) != rows and not field.is_labeled:  # an empty list would pass for none at all
        argument = "item_probabilities" if field.form is Form.COUNTS else name
        raise InvalidInput(argument, f"has {len(entries)} entries for {rows} unlabeled rows")
    return ListSource(name, entries, 8)


def _text_source(field: str, entries: list[Any]) -> ListSource:
    for row, entry in enumerate(entries):
        if not isinstance(entry, str) and not is_gap(entry):
            raise InvalidInput(field, "{value} is not a string", row=row, value=f"{entry!r:.60}")
    texts = [entry if isinstance(entry, str) else "" for entry in entries]
    longest = max((len(valid_text(field, text).encode()) for text in set(texts)), default=0)
    return ListSource(field, texts, longest + 3)


def _reply_bytes(options: pb.SelectQueriesRequest, call: Call, kind: Kind, rows: int, classes: int) -> int:
    """At most how large the reply is."""
    predicts = call != "select" or options.HasField("goal")
    picks = options.batch_size or (rows if options.HasField("budget") else DEFAULT_BATCH_SIZE)
    return sizes.ReplyShape(classes + 2, sizes.label_bytes(kind, classes), predicts).reply_bytes(
        options, rows, picks
    )


def _row_numbers(field: str, value: Any, rows: int) -> list[int]:
    entries = as_list(field, list(value) if isinstance(value, Set) else value)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != rows:
            raise InvalidInput(
                field, f"a mask must have one entry for each of the {rows} rows, not {len(entries)}"
            )
        return [row for row, entry in enumerate(entries) if entry]
    for entry in entries:
        if isinstance(entry, bool) or not isinstance(entry, int | np.integer) or not 0 <= entry <= _LAST_ROW:
            raise InvalidInput(
                field, f"{entry!r:.60} is not a row number: give positions in `unlabeled`, from 0"
            )
    return entries


def _read_ids(ids: Any, rows: int) -> Sequence[Any]:
    """Long lists and arrays are not copied: only the picked entries are ever read."""
    if isinstance(ids, list | tuple | range):
        entries: Any = ids
    elif getattr(ids, "ndim", None) == 1:
        entries = ids.array if hasattr(ids, "array") else as_array(ids)  # a pandas series by position
    else:
        entries = as_list("ids", ids)
    if len(entries) != rows and rows:
        raise InvalidInput("ids", f"has {len(entries)} entries for {rows} unlabeled rows")
    return entries  # type: ignore[no-any-return]
