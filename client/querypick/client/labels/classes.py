"""One class a row, which travels as its name."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from querypick.client.labels.base import Labels, PoolLists, class_array
from querypick.client.labels.lists import as_list
from querypick.common.labels import Label, Wording, read_labels
from querypick.v1 import service_pb2 as pb


class ClassLabels(Labels):
    field = "labels"

    def _read(self, labels: Any) -> list[Label]:
        named = read_labels("labels", as_list("labels", labels))
        self._find_classes(named, Wording(first_row=named.index))
        return named

    def encode(self) -> tuple[list[str], int]:
        names = self._names(set(self._labels))
        longest = max((len(name.encode()) for name in names.values()), default=0)
        return [names[label] for label in self._labels], longest + 3

    def predictions(self, pool: PoolLists, classes: Sequence[Label]) -> NDArray[Any]:
        return class_array(classes)[pool.get("predictions", [])]

    def suggestions(self, picks: Sequence[pb.Pick], classes: Sequence[Label]) -> NDArray[Any]:
        return class_array(classes)[[pick.suggested for pick in picks]]
