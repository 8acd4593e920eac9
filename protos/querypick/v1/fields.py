"""The request's fields and the form in which each travels, read from service.proto.

The SDK encodes its arguments by this table, and the server decodes by it. So a new field takes three edits:
service.proto, the signature of `Client.select`, and the engine's `Query`. Each uses the same name.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, TypeAlias

from google.protobuf.descriptor import FieldDescriptor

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

    @property
    def axes(self) -> tuple[str, ...]:
        """What a matrix's axes count."""
        return _AXES.get(self.name, ("rows", "columns" if self.form is Form.FEATURES else "classes"))

    @property
    def has_class_columns(self) -> bool:
        """Whether it is a matrix with a column for each class."""
        return self.form is Form.MATRIX and self.axes[-1] == "classes"

    @property
    def is_labeled(self) -> bool:
        """Whether its rows are the labeled ones, and not the pool's."""
        return self.name.startswith("label") or self.name == "receipts"


def _field(descriptor: Any) -> Field:
    is_data = descriptor.name in Chunk.DESCRIPTOR.fields_by_name
    form = _DATA_FORMS[descriptor.message_type or descriptor.type] if is_data else Form.OPTION
    return Field(descriptor.name, Form.COUNTS if descriptor.name.endswith("_counts") else form, descriptor)


FIELDS = {descriptor.name: _field(descriptor) for descriptor in SelectQueriesRequest.DESCRIPTOR.fields}
MATRICES = [field for field in FIELDS.values() if field.form in (Form.FEATURES, Form.MATRIX)]
LISTS = [field for field in FIELDS.values() if field.form is not Form.OPTION and field not in MATRICES]
