"""Arrays that depend on nothing but a width, kept between calls."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from numpy.typing import NDArray

_WIDEST_KEPT = 4096


def by_width(make: Callable[[int], NDArray[Any]]) -> Callable[[int], NDArray[Any]]:
    """Seeding a generator costs a small call more than using it. A wide array is not worth its memory."""

    @lru_cache(16)
    def kept(width: int) -> NDArray[Any]:
        array = make(width)
        array.flags.writeable = False
        return array

    return wraps(make)(lambda width: kept(width) if width <= _WIDEST_KEPT else make(width))
