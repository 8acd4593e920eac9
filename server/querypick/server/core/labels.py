"""Each kind of label, between its fields in messages and the engine's arrays."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from querypick.common.choices import Kind
from querypick.common.errors import InvalidInput
from querypick.common.labels import Classes, Wording, refuse_amounts
from querypick.server.settings import ServerSettings
from querypick.v1 import service_pb2 as pb
from querypick.v1.arrays import append_array

_PIECE_BYTES = 200


class LabelInput(ABC):
    """The labels of one call, gathered from its messages."""

    field: str

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.names: dict[str, int] = {}  # each class that a label names, numbered as it first appears
        self.rows = 0
        self._pieces: list[NDArray[Any]] = []
        self._bytes = 0

    @property
    def can_fit(self) -> bool:
        """Whether there may be enough to fit a model."""
        return self.rows > 1

    def memory(self, class_count: int) -> int:
        """Bytes held once `value` is made, apart from the names."""
        return self._bytes

    def classes(self, declared: Sequence[str] | None) -> Classes:
        """Those declared, or else those that the labels name."""
        return Classes(declared or [])

    def clear(self) -> None:
        self._pieces.clear()

    @abstractmethod
    def add(self, entries: Collection[Any]) -> None:
        """Take the next rows' labels."""

    @abstractmethod
    def value(self, classes: Sequence[str]) -> NDArray[Any]:
        """The engine's `labels`."""

    @staticmethod
    @abstractmethod
    def write_predictions(pool: pb.PoolScores, labels: NDArray[Any]) -> None:
        """Append labels in the engine's form to a reply."""

    @staticmethod
    @abstractmethod
    def write_suggestion(pick: pb.Pick, label: Any) -> None:
        """Set the better label that a review found."""

    def _keep(self, piece: NDArray[Any]) -> None:
        self._pieces.append(piece)
        self._bytes += 3 * piece.nbytes + _PIECE_BYTES

    def _joined(self) -> NDArray[Any]:
        return np.concatenate(self._pieces or [np.empty(0, np.int64)])


class _NamedInput(LabelInput):
    """Names are kept as codes, so that each is held once."""

    def _keep_names(self, names: Iterable[str]) -> None:
        codes = self.names
        self._keep(np.fromiter((codes.setdefault(name, len(codes)) for name in names), np.int64))

    def _counts(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self._joined()).tolist(), strict=True))

    def _first_use(self, name: object) -> int:
        return int(np.argmax(self._joined() == self.names[str(name)]))

    def _positions(self, classes: Sequence[str]) -> NDArray[np.int64]:
        positions = {name: position for position, name in enumerate(classes)}
        return np.array([positions[name] for name in self.names], np.int64)[self._joined()]  # type: ignore[no-any-return]


class ClassInput(_NamedInput):
    """One class a row."""

    field = "labels"

    @property
    def can_fit(self) -> bool:
        return len(self.names) > 1

    def add(self, entries: Collection[str]) -> None:
        self.rows += len(entries)
        self._keep_names(entries)
        if len(self.names) > self._settings.max_classes:  # a better reason than the limit
            refuse_amounts(self.names, self.rows, Wording(first_row=self._first_use))

    def classes(self, declared: Sequence[str] | None) -> Classes:
        return Classes.of(self._counts(), declared, Wording(first_row=self._first_use))

    def value(self, classes: Sequence[str]) -> NDArray[np.int64]:
        return self._positions(classes)

    @staticmethod
    def write_predictions(pool: pb.PoolScores, labels: NDArray[Any]) -> None:
        append_array(pool, "predictions", labels)

    @staticmethod
    def write_suggestion(pick: pb.Pick, label: Any) -> None:
        pick.suggested = int(label)


class ValueInput(LabelInput):
    """One number a row."""

    field = "label_values"

    def add(self, entries: Collection[float]) -> None:
        values = np.array(entries, np.float64)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            problem = "{place} is {value}, not a finite number; leave unlabeled rows out"
            raise InvalidInput(self.field, problem, row=self.rows + row, value=str(values[row]))
        self.rows += len(values)
        self._keep(values)

    def value(self, classes: Sequence[str]) -> NDArray[np.float64]:
        return self._joined()

    @staticmethod
    def write_predictions(pool: pb.PoolScores, labels: NDArray[Any]) -> None:
        append_array(pool, "values", labels)

    @staticmethod
    def write_suggestion(pick: pb.Pick, label: Any) -> None:
        pick.suggested_value = float(label)


class TagInput(_NamedInput):
    """Any number of classes a row."""

    field = "label_tags"

    def __init__(self, settings: ServerSettings) -> None:
        super().__init__(settings)
        self._tag_counts: list[int] = []

    def memory(self, class_count: int) -> int:
        return self._bytes + self.rows * (24 + class_count)

    def add(self, entries: Collection[pb.Tags]) -> None:
        self.rows += len(entries)
        self._tag_counts += (len(tags.names) for tags in entries)
        self._keep_names(name for tags in entries for name in tags.names)

    def classes(self, declared: Sequence[str] | None) -> Classes:
        wording = Wording(field=self.field, first_row=lambda name: self._owners()[self._first_use(name)])
        return Classes.of(self._counts(), declared, wording, are_tags=True)

    def value(self, classes: Sequence[str]) -> NDArray[np.bool_]:
        matrix = np.zeros((self.rows, len(classes)), bool)
        matrix[self._owners(), self._positions(classes)] = True
        return matrix

    @staticmethod
    def write_predictions(pool: pb.PoolScores, labels: NDArray[Any]) -> None:
        append_array(pool, "tag_counts", np.count_nonzero(labels, axis=1))
        append_array(pool, "tags", np.nonzero(labels)[1])

    @staticmethod
    def write_suggestion(pick: pb.Pick, label: Any) -> None:
        pick.suggested_tags.extend(np.flatnonzero(label).tolist())

    def _owners(self) -> NDArray[np.intp]:
        """The row of each name that came."""
        return np.repeat(np.arange(self.rows), self._tag_counts)


KINDS: Mapping[Kind, type[LabelInput]] = {
    "classification": ClassInput,
    "regression": ValueInput,
    "multilabel": TagInput,
    "items": ClassInput,  # which stays empty
}
