"""One number a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.client.labels.base import MISSING, Labels, PoolLists
from querypick.client.labels.lists import as_numbers
from querypick.common.errors import InvalidInput
from querypick.common.labels import Label
from querypick.v1 import service_pb2 as pb


class ValueLabels(Labels):
    field = "label_values"
    beside_predictions = ("confidence", "interval_low", "interval_high")

    def _read(self, labels: Any) -> list[float]:
        values = as_numbers("labels", labels)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InvalidInput("labels", MISSING if np.isnan(values[row]) else "is infinite", row=row)
        return list(values.tolist())

    def encode(self) -> tuple[list[float], int]:
        return self._labels, 8

    def name(self, field: str, label: Label) -> str:
        return ascii(label)  # there is no class to find, and the server says which goals there are

    def predictions(self, pool: PoolLists, classes: Sequence[Label]) -> NDArray[np.float64]:
        return pool.get("values", np.empty(0))

    def suggestions(self, picks: Sequence[pb.Pick], classes: Sequence[Label]) -> NDArray[np.float64]:
        return np.array([pick.suggested_value for pick in picks], np.float64)
