"""numpy arrays, to and from the fields of messages."""

from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import BytesValue
from numpy.typing import NDArray

from querypick.v1.matrix_pb2 import Dtype

NUMBER_TYPES: dict[Dtype.ValueType, np.dtype[Any]] = {
    Dtype.DTYPE_FLOAT16: np.dtype("<f2"),
    Dtype.DTYPE_FLOAT32: np.dtype("<f4"),
    Dtype.DTYPE_FLOAT64: np.dtype("<f8"),
}

_PACKED_TYPES = {
    FieldDescriptor.TYPE_BOOL: "?",
    FieldDescriptor.TYPE_DOUBLE: "<f8",
    FieldDescriptor.TYPE_FIXED32: "<u4",
    FieldDescriptor.TYPE_FLOAT: "<f4",
    FieldDescriptor.TYPE_SFIXED32: "<i4",
}
_LENGTH_DELIMITED = 2


def append_array(message: Message, field: str, array: NDArray[Any]) -> None:
    """Append to a repeated field of fixed width, numbered below 16, at the speed of a memory copy.

    `extend` takes 150 ns a number. A packed field is encoded just as bytes are, so this retags a bytes value.
    """
    descriptor = message.DESCRIPTOR.fields_by_name[field]
    raw = np.asarray(array, _PACKED_TYPES[descriptor.type]).tobytes()
    if raw:
        tag = bytes([descriptor.number << 3 | _LENGTH_DELIMITED])
        message.MergeFromString(tag + BytesValue(value=raw).SerializeToString()[1:])
