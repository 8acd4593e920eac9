"""Whole columns of text, searched and rewritten by Arrow. No cell is missing, and patterns are RE2's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TEXT = pd.StringDtype("pyarrow")
Mask = NDArray[np.bool_]

_ALIKE_DIGITS = bytes.maketrans(b"23456789", b"11111111")


def as_arrow(text: pd.Series) -> pa.Array:
    """In one piece, from the start of its buffers: in Arrow 21, `if_else` garbles a slice."""
    array = pa.array((text if text.dtype == TEXT else text.astype(TEXT)).array)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return pa.concat_arrays([array]) if array.offset else array


def as_series(array: pa.Array, index: Any = None) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(array), index=index, copy=False)


def cut(data: Any, offsets: NDArray[np.int64]) -> pa.Array:
    """The cells between these offsets into UTF-8 bytes, which are not copied."""
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """For each row, its cells end to end. A `str` stands in every row."""
    cells = (
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, separator)
    )
    return pc.binary_join_element_wise(*cells)


def end_to_end(text: pd.Series) -> str:
    return _bytes(text).decode()


def holds(text: pd.Series, characters: str) -> bool:
    """Whether any cell has one of these characters. Far quicker than asking each cell."""
    data = _bytes(text)
    return any(character.encode() in data for character in characters)


def is_printable_ascii(text: pd.Series) -> bool:
    codes = np.frombuffer(_bytes(text), np.uint8)
    return bool(codes.min(initial=32) >= 32 and codes.max(initial=0) < 127)


def containing(text: pd.Series, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(as_arrow(text), pattern), bool)


def rewritten(text: pd.Series, chosen: Mask, rewrite: Callable[[str], str]) -> pd.Series:
    """Calls `rewrite` once for each distinct text among the chosen cells."""
    if not chosen.any():
        return text
    array = as_arrow(text)
    old = array.filter(chosen).dictionary_encode()
    new = pa.array(map(rewrite, old.dictionary.to_pylist()), array.type)
    return as_series(pc.replace_with_mask(array, chosen, new.take(old.indices)), text.index)


def replaced(text: pd.Series, chosen: Mask, rewrite: Callable[[pa.Array], pa.Array]) -> pd.Series:
    """Calls `rewrite` once, for all the chosen cells."""
    if not chosen.any():
        return text
    array = as_arrow(text)
    new = (
        rewrite(array) if chosen.all() else pc.replace_with_mask(array, chosen, rewrite(array.filter(chosen)))
    )
    return as_series(new, text.index)


@dataclass(frozen=True)
class Shapes:
    """Cells with 1 for every digit but 0.

    A million numbers or dates have a few shapes, so a pattern that tells only 0 from the other digits is
    matched a few times.
    """

    distinct: pd.Series
    """In the order in which they first occur."""
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, text: pd.Series) -> "Shapes":
        offsets = _offsets(as_arrow(text))
        shapes = cut(_bytes(text).translate(_ALIKE_DIGITS), offsets - offsets[0]).dictionary_encode()
        return cls(as_series(shapes.dictionary), shapes.indices.to_numpy())

    def containing(self, pattern: str) -> Mask:
        """For each cell."""
        return containing(self.distinct, pattern).take(self.codes)

    def matching(self, pattern: str) -> Mask:
        """For each cell, as a whole."""
        return self.containing(f"^(?:{pattern})$")


def _bytes(text: pd.Series) -> bytes:
    array = as_arrow(text)
    offsets = _offsets(array)
    return bytes(array.buffers()[2][offsets[0] : offsets[-1]])


def _offsets(array: pa.Array) -> NDArray[np.int64]:
    return np.frombuffer(array.buffers()[1], np.int64, len(array) + 1)
