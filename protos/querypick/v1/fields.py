"""The request's fields and the form in which each travels, read from service.proto.

The SDK encodes its arguments by this table, and the server decodes by it. So a new field takes three edits:
service.proto, the signature of `Client.select`, and the engine's `Query`. Each uses the same name.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, TypeAlias

from google.protobuf.descriptor import FieldDescriptor

from querypick.common.choices import Kind
from querypick.common.errors import InvalidInput
from querypick.v1.matrix_pb2 import Matrix
from querypick.v1.service_pb2 import Chunk, Features, SelectQueriesRequest, Tags

Call: TypeAlias = Literal["select", "predict", "review"]
# The calls that take these fields, and each one's unary method. "Stream" before its name gives the other.
METHOD_NAMES: dict[Call, str] = {"select": "SelectQueries", "predict": "Predict", "review": "Review"}


class Form(Enum):
    """A field that `Chunk` has too is data, and may come in pieces. Any other is an option."""

    OPTION = auto()
    FEATURES = auto()  # a dense matrix, a sparse matrix or a table
    MATRIX = auto()
    ROWS = auto()  # positions in the pool
    COUNTS = auto()
    CLASSES = auto()  # a position in `classes` for each row
    NUMBERS = auto()
    TEXTS = auto()
    TAGS = auto()  # a list of names for each row


_DATA_FORMS: dict[Any, Form] = {
    Features.DESCRIPTOR: Form.FEATURES,
    Matrix.DESCRIPTOR: Form.MATRIX,
    Tags.DESCRIPTOR: Form.TAGS,
    FieldDescriptor.TYPE_UINT32: Form.ROWS,
    FieldDescriptor.TYPE_SINT32: Form.CLASSES,
    FieldDescriptor.TYPE_DOUBLE: Form.NUMBERS,
    FieldDescriptor.TYPE_STRING: Form.TEXTS,
}
_AXES = {
    "member_probabilities": ("rows", "members", "classes"),
    "member_values": ("rows", "members"),
    "item_probabilities": ("items", "classes"),
}


@dataclass(frozen=True)
class Field:
    name: str
    form: Form
    descriptor: Any

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """What a matrix's axes count."""
        return _AXES.get(self.name, ("rows", "columns" if self.form is Form.FEATURES else "classes"))

    @cached_property
    def has_class_columns(self) -> bool:
        """Whether it is a matrix with a column for each class."""
        return self.form is Form.MATRIX and self.axes[-1] == "classes"

    @cached_property
    def has_pool_rows(self) -> bool:
        """Whether a matrix has one row for each row of the pool."""
        return not self.is_labeled and self.axes[0] == "rows"

    @cached_property
    def is_labeled(self) -> bool:
        """Whether its rows are the labeled ones, and not the pool's."""
        return self.name.startswith("label") or self.name == "receipts"


def _field(descriptor: Any) -> Field:
    is_data = descriptor.name in Chunk.DESCRIPTOR.fields_by_name
    form = _DATA_FORMS[descriptor.message_type or descriptor.type] if is_data else Form.OPTION
    return Field(descriptor.name, Form.COUNTS if descriptor.name.endswith("_counts") else form, descriptor)


FIELDS = {descriptor.name: _field(descriptor) for descriptor in SelectQueriesRequest.DESCRIPTOR.fields}
# Without a matrix, one of these gives the size of the pool.
POOL_LISTS = ("item_counts", "model_labels", "model_values", "model_spread")
MATRICES = [field for field in FIELDS.values() if field.form in (Form.FEATURES, Form.MATRIX)]
LISTS = [field for field in FIELDS.values() if field.form is not Form.OPTION and field not in MATRICES]

_OF_CLASSES = {"classes", "probabilities", "labeled_probabilities", "member_probabilities", "descriptions"}
_OF_A_MODEL = {"model_labels", "model_confidence", "labeled_model_labels", "labeled_model_confidence"}
_OF_A_REGRESSOR = {"model_values", "model_spread", "labeled_model_values", "labeled_model_spread"}
# A field that is in none of these serves every kind.
_FIELDS_OF: dict[Kind, set[str]] = {
    "classification": {"labels", "label_votes", "previous_predictions", *_OF_CLASSES, *_OF_A_MODEL},
    "regression": {"label_values", "member_values", *_OF_A_REGRESSOR},
    "multilabel": {"label_tags", *_OF_CLASSES},
    "items": {"item_probabilities", "item_counts", "classes"},
}
_FOREIGN_TO = {kind: set[str]().union(*_FIELDS_OF.values()) - own for kind, own in _FIELDS_OF.items()}
_LABEL_FIELDS = {"classification": "labels", "regression": "label_values", "multilabel": "label_tags"}


def refuse_foreign(kind: Kind, names: Iterable[str]) -> None:
    """Raise at the first of these fields that serves only other kinds of call."""
    for name in filter(_FOREIGN_TO[kind].__contains__, names):
        served = [other for other, fields in _FIELDS_OF.items() if name in fields]
        problem = f"is for {' or '.join(map(_spelled, served))}, but this call has {_spelled(kind)}"
        if name in _LABEL_FIELDS.values():
            field = _LABEL_FIELDS.get(kind)
            problem += f", whose labels go in `{field}`" if field else ", which need no labels"
        raise InvalidInput(name, problem)


def _spelled(kind: Kind) -> str:
    return "item_probabilities" if kind == "items" else f'task="{kind}"'
