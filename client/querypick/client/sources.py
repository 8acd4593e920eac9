"""The caller's arrays, sparse matrices and data frames, cut into messages without being copied whole."""

import math
import mmap
import numbers
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.common.arrays import as_array
from querypick.common.errors import InvalidInput
from querypick.v1.arrays import NUMBER_TYPES, append_array
from querypick.v1.matrix_pb2 import Dtype
from querypick.v1.sizes import CHUNK_BYTES
from querypick.v1.table_pb2 import Table
from querypick.v1.tables import as_native, encode_table, is_raw, stacked_vectors

_LONGEST_AXIS = 2**32 - 1
_CHUNKS_BETWEEN_RELEASES = 16


@dataclass(frozen=True)
class Piece:
    """About a chunk of data, and how to write it into a request or a chunk."""

    size: int
    write: Callable[[Any], object]


class DenseSource:
    """A numeric array. It may be memory-mapped, strided or of any number type. `order` is its columns'."""

    def __init__(
        self,
        field: str,
        value: Any,
        axes: tuple[str, ...] = ("rows", "columns"),
        order: list[int] | None = None,
    ) -> None:
        self._field = field
        array = _numeric_array(field, value, axes)
        self._array = array if order is None else array[:, order]
        self._dtype = _wire_dtype(self._array.dtype)
        self.shape = _checked_shape(field, self._array.shape)
        self.size = self._array.size * NUMBER_TYPES[self._dtype].itemsize

    def declare(self, request: Any) -> None:
        """State the shape and the dtype."""
        matrix = self._matrix(request)
        matrix.shape.extend(self.shape)
        matrix.dtype = self._dtype

    def pieces(self) -> Iterator[Piece]:
        """The rows, a slice at a time."""
        if not self.size:
            return
        row_bytes = self.size // self.shape[0]
        step = max(CHUNK_BYTES // row_bytes, 1)
        for count, start in enumerate(range(0, self.shape[0], step), 1):
            data = self._array[start : start + step].astype(NUMBER_TYPES[self._dtype], copy=False).tobytes()
            stride = CHUNK_BYTES if row_bytes > CHUNK_BYTES else len(data)
            yield from (self._piece(data[at : at + stride]) for at in range(0, len(data), stride))
            if count % _CHUNKS_BETWEEN_RELEASES == 0:
                _release_pages(self._array)

    def _piece(self, data: bytes) -> Piece:
        return Piece(len(data), lambda message: setattr(self._matrix(message), "data", data))

    def _matrix(self, message: Any) -> Any:
        target = getattr(message, self._field)
        return getattr(target, "dense", target)


class SparseSource:
    """A scipy sparse matrix or array, in any format."""

    def __init__(self, field: str, value: Any) -> None:
        if value.ndim != 2 or value.dtype.kind not in "biuf":
            raise InvalidInput(
                field, f"a sparse matrix must be 2-D and real, not {value.ndim}-D {value.dtype}"
            )
        self._field = field
        self.shape = _checked_shape(field, value.shape)
        self._matrix = value.tocsr()
        self.size = 8 * self._matrix.nnz + 4 * self.shape[0]

    def declare(self, request: Any) -> None:
        """State the shape."""
        getattr(request, self._field).sparse.shape.extend(self.shape)

    def pieces(self) -> Iterator[Piece]:
        """The rows, a slice at a time."""
        offsets = 8 * self._matrix.indptr.astype(np.int64) + 4 * np.arange(self.shape[0] + 1)
        start = 0
        while start < self.shape[0]:
            stop = max(int(np.searchsorted(offsets, offsets[start] + CHUNK_BYTES, "right")) - 1, start + 1)
            yield self._piece(start, stop, int(offsets[stop] - offsets[start]))
            start = stop

    def _piece(self, start: int, stop: int, size: int) -> Piece:
        def write(message: Any) -> None:
            target, indptr = getattr(message, self._field).sparse, self._matrix.indptr[start : stop + 1]
            append_array(target, "indptr", indptr - indptr[0])
            append_array(target, "indices", self._matrix.indices[indptr[0] : indptr[-1]])
            with np.errstate(over="ignore"):  # the server names the cell
                append_array(target, "values", self._matrix.data[indptr[0] : indptr[-1]])

        return Piece(size, write)


class TableSource:
    """A data frame, or a list of texts."""

    def __init__(self, field: str, value: Any) -> None:
        self._field, self._value = field, value
        tables = encode_table(value, field, CHUNK_BYTES)
        head = list(islice(tables, 2))
        self._unsent: Iterator[Table] | None = chain(head, tables)
        self.shape = (len(value), len(head[0].columns))
        # Past one slice the size is a guess, from the first; it only scales the progress bar.
        first = head[0].columns[0]
        rows = len(first.strings) or len(first.float32) // 4 or len(first.float64) // 8
        self.size = head[0].ByteSize() * max(len(value), 1) // max(rows, 1)
        if len(head) > 1:
            self.size = max(self.size, CHUNK_BYTES + 1)

    def declare(self, request: Any) -> None:
        """Say that a table follows."""
        getattr(request, self._field).table.SetInParent()

    def pieces(self) -> Iterator[Piece]:
        """The rows, a slice at a time. Only a retry encodes them again."""
        tables, self._unsent = self._unsent or encode_table(self._value, self._field, CHUNK_BYTES), None
        return map(self._piece, tables)

    def _piece(self, table: Table) -> Piece:
        return Piece(table.ByteSize(), lambda message: getattr(message, self._field).table.CopyFrom(table))


class ListSource:
    """The entries of a repeated field."""

    def __init__(self, field: str, entries: list[Any], entry_bytes: int) -> None:
        self._field, self._entries, self._entry_bytes = field, entries, entry_bytes
        self.size = len(entries) * entry_bytes

    def declare(self, request: Any) -> None:
        """A list declares nothing."""

    def pieces(self) -> Iterator[Piece]:
        """The entries, a slice at a time."""
        step = max(CHUNK_BYTES // self._entry_bytes, 1)
        return (self._piece(self._entries[at : at + step]) for at in range(0, len(self._entries), step))

    def _piece(self, entries: list[Any]) -> Piece:
        return Piece(
            len(entries) * self._entry_bytes, lambda message: getattr(message, self._field).extend(entries)
        )


FeatureSource = DenseSource | SparseSource | TableSource
Source = FeatureSource | ListSource


def feature_source(field: str, value: Any) -> FeatureSource:
    """Choose how samples travel, by their type."""
    if type(value) is np.ndarray and value.dtype.kind == "f":  # the usual case
        return DenseSource(field, value)
    scipy_sparse = sys.modules.get("scipy.sparse")
    if scipy_sparse and scipy_sparse.issparse(value):
        return SparseSource(field, value)
    value = as_native(value)
    vectors = stacked_vectors(value, field)
    if vectors is not None:
        return DenseSource(field, vectors)
    return TableSource(field, value) if is_raw(value) else DenseSource(field, value)


def _numeric_array(field: str, value: Any, axes: tuple[str, ...]) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        at = np.argwhere(np.ma.getmaskarray(value))[0]
        raise InvalidInput(field, "{place} is masked", row=at[0], column=at[-1])
    try:
        array = as_array(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise _ragged_row(field, value) or InvalidInput(
            field, f"cannot be read as an array: {error}"
        ) from None
    if array.shape == (0,):
        return np.empty((0,) * len(axes))
    if array.ndim > 2 and axes[-1] == "columns":  # images, or any other samples with several axes
        value = array = array.reshape(len(array), math.prod(array.shape[1:]))
    if array.ndim != len(axes):
        got = f"shape {array.shape}" if array.ndim else type(value).__name__
        raise InvalidInput(field, f"must be an array of {' x '.join(axes)}, not {got}")
    if array.dtype.kind not in "biuf":
        for position, cell in np.ndenumerate(np.asarray(value, object) if array.dtype.kind == "U" else array):
            if not isinstance(cell, numbers.Real | np.bool_) or abs(cell) > sys.float_info.max:  # type: ignore[operator]
                problem = "{place} is {value}, not a real number"
                raise InvalidInput(
                    field, problem, row=position[0], column=position[-1], value=f"{cell!r:.60}"
                )
    return array


def _ragged_row(field: str, rows: Any) -> InvalidInput | None:
    if not isinstance(rows, list | tuple):
        return None
    widths = [len(row) if hasattr(row, "__len__") and getattr(row, "ndim", None) != 0 else 1 for row in rows]
    odd = next((row for row, width in enumerate(widths) if width != widths[0]), None)
    if odd is None:
        return None
    return InvalidInput(field, f"{{place}} has {widths[odd]} columns, but row 0 has {widths[0]}", row=odd)


def _checked_shape(field: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if max(shape) > _LONGEST_AXIS:
        raise InvalidInput(field, f"shape {shape} has an axis longer than {_LONGEST_AXIS:,}")
    return shape


@cache
def _wire_dtype(dtype: np.dtype[Any]) -> Dtype.ValueType:
    """The narrowest type that loses nothing."""
    exact = (code for code, number in NUMBER_TYPES.items() if np.can_cast(dtype, number))
    return next(exact, Dtype.DTYPE_FLOAT64)


def _release_pages(array: Any) -> None:
    """Let the system drop the pages of a memory map that have been read, so that they do not pile up."""
    # A copy-on-write map is left alone: its changed pages exist nowhere else.
    while array is not None and not (isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)):
        array = getattr(array, "base", None)
    if array is not None and array.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)
