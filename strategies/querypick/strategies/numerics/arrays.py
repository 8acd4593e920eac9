"""Names for the kinds of array that the mathematics passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]
# For each row a position in the list of classes, or a value, or a mask of its tags.
Labels: TypeAlias = NDArray[Any]
# A dense array or a scipy CSR array. scipy ships no types, so a union would be Any all the same.
Matrix: TypeAlias = Any
Predictor: TypeAlias = Callable[[Matrix], Floats]  # from rows to a value for each class
