"""What every kind of label has: a call's classes, and a way to and from the wire."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from querypick.client.labels.lists import as_list, valid_text
from querypick.common.class_columns import classes_of_columns
from querypick.common.errors import InvalidInput
from querypick.common.labels import Classes, Label, Wording, as_label, name_of, read_labels, sort_classes
from querypick.v1 import service_pb2 as pb

Headers: TypeAlias = Mapping[str, Sequence[Any] | None]
PoolLists: TypeAlias = Mapping[str, NDArray[Any]]

MISSING = "is missing; leave unlabeled rows out"


class Labels(ABC):
    """A call's labels and classes. `headers` names the columns of each of its matrices of probabilities.

    `others` are classes that no label need show yet: a model's labels, or the class to find.
    """

    field: str  # where the labels travel
    beside_predictions: tuple[str, ...] = ("confidence",)  # the lists that a job's reply has for each row

    def __init__(self, labels: Any, classes: Any, headers: Headers, others: Set[Label] = frozenset()) -> None:
        self._others, self._headers = others, headers
        self._declared = None if classes is None else read_labels("classes", as_list("classes", classes))
        self.column_orders: dict[str, list[int]] = {}
        self._set_classes(Classes(self._declared or []), "classes")
        self._labels = self._read([] if labels is None else labels)

    def __len__(self) -> int:
        return len(self._labels)

    @abstractmethod
    def _read(self, labels: Any) -> list[Any]:
        """Check the caller's labels, and give one entry for each."""

    @abstractmethod
    def encode(self) -> tuple[list[Any], int]:
        """The entries of `field`, and at most how many bytes one takes."""

    @abstractmethod
    def predictions(self, pool: PoolLists, classes: Sequence[Label]) -> NDArray[Any]:
        """A reply's label for each row; none at all if it has no predictions."""

    @abstractmethod
    def suggestions(self, picks: Sequence[pb.Pick], classes: Sequence[Label]) -> NDArray[Any]:
        """A review's better label for each pick."""

    def number_columns(self, count: int, is_job: bool) -> None:
        """A job meets its classes one by one. Until it has all, ints or bools that fit number the columns."""
        known = [*self.classes, *self._others]
        for kind, numbers in ((bool, [False, True]), (int, list(range(count)))):
            fit = all(type(label) is kind and label in numbers for label in known)
            if (
                is_job
                and self._declared is None
                and known
                and fit
                and len(self.classes) < count == len(numbers)
            ):
                self._set_classes(Classes(numbers), "labels")

    def describe(self, descriptions: Mapping[Any, Any]) -> dict[str, str]:
        """The descriptions by class name. While the classes are open, one that no label has joins them."""
        described = read_labels("descriptions", list(descriptions))
        if self._are_open and (
            new := [label for label in described if self._classes.position(label) is None]
        ):
            self._set_classes(Classes(sort_classes([*self.classes, *new])), "descriptions")
        named = {}
        for label, text in zip(described, descriptions.values(), strict=True):
            if not isinstance(text, str):
                raise InvalidInput("descriptions", f"must hold strings, not {type(text).__name__}")
            position = self._classes.position(label)
            name = name_of(label) if position is None else self.class_names[position]
            named[valid_text("descriptions", name)] = valid_text("descriptions", text)
        return named

    def name(self, field: str, label: Label) -> str:
        """A class's name."""
        (position,) = self.positions(field, [label])
        return self.class_names[position] if self.classes else str(position)

    def positions(self, field: str, predictions: Any) -> list[int]:
        """Each prediction's position among the classes; -1 for None or NaN."""
        positions = []
        for row, cell in enumerate(as_list(field, predictions)):
            try:
                positions.append(-1 if (label := as_label(cell)) is None else self._position(label))
            except ValueError as error:
                raise InvalidInput(field, str(error), row=row) from None
        return positions

    @property
    def _are_open(self) -> bool:
        """Whether neither the caller nor the columns of probabilities have settled the classes."""
        return self._declared is None and not self._headers

    def _find_classes(self, named: Sequence[Label], wording: Wording, are_tags: bool = False) -> None:
        found, self.column_orders = classes_of_columns(
            named, self._declared, self._headers, wording, are_tags
        )
        if self._are_open and self._others:
            others = sort_classes(self._others)
            new = {name_of(label): label for label in others if found.position(label) is None}
            found = Classes(sort_classes([*found.values, *new.values()]))
        self._set_classes(found, "labels" if self._declared is None else "classes")

    def _set_classes(self, classes: Classes, field: str) -> None:
        self._classes, self.classes = classes, classes.values
        self.class_names = [valid_text(field, name_of(value)) for value in self.classes]

    def _names(self, labels: Set[Label]) -> dict[Label, str]:
        return {label: self.class_names[self._position(label)] for label in labels}

    def _position(self, label: Any) -> int:
        if not self.classes and type(label) is int and 0 <= label < 2**31:
            return label  # the classes are the column numbers
        if (position := self._classes.position(label)) is None:
            raise ValueError(f"{label!r:.80} is not in `classes`")
        return position


def class_array(classes: Sequence[Label]) -> NDArray[Any]:
    """Strings stay Python objects, since fixed-width text would repeat the longest name for every row."""
    kinds = set(map(type, classes))
    return np.array(classes, None if kinds in ({int}, {bool}) else object)
