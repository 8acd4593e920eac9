"""The kinds of label that a project can ask for. The rest of the connector asks these, and never branches."""

import json
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from statistics import median
from typing import Any, ClassVar, Self

import numpy as np

from querypick.client import Complete, Find
from querypick.common.labels import sort_classes
from querypick.common.phrases import listed
from querypick.common.task_cells import tags_cell
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.records import Label, ModelLabel

_ON_STEP = 1e-8  # the editor takes a number for a multiple of its step within this
_SHORT_OF_A_TIE = 1 - 1e-6  # a prediction halfway between two steps could be rounded either way
_LEAST_SURE = 0.51


@dataclass(frozen=True)
class Kind(ABC):
    """One question of a label config."""

    control: str  # the name of its tag
    target: str  # the name of the tag that it is about

    type: ClassVar[str]  # of its regions
    task: ClassVar[str] = "classification"
    is_learned: ClassVar[bool] = True  # whether querypick has a model of its own for it

    def read(self, result: object) -> Label | None:
        """The label that an annotation's or a prediction's result gives, if any."""
        for region in result if isinstance(result, list) else ():
            match region:
                case {"from_name": self.control, "value": dict(value)} if self.type in value:
                    return self._label(value[self.type])
        return self._label(None)

    def region(self, label: Label | None = None) -> dict[str, Any]:
        """The part of a result that gives this label. Without one, the emptiest that can be stored."""
        value = {self.type: self._value(label)}
        return {"from_name": self.control, "to_name": self.target, "type": self.type, "value": value}

    def encode(self, label: Label) -> str:
        return json.dumps(label)

    def decode(self, text: str) -> Label | None:
        """None if the config no longer has such a label."""
        with suppress(ValueError):
            return self._label(json.loads(text))
        return None

    def cell(self, label: Any) -> str:
        """As people read it."""
        return str(label)

    @abstractmethod
    def combine(self, votes: Sequence[Any]) -> Label | None:
        """One label from one or more people's. None for a tie."""

    def fitted(self, labels: Collection[Any]) -> Self:
        """Without any rule of the config that people's labels break."""
        return self

    def written(self, prediction: Any) -> Label:
        """The label that is stored for one of the service's predictions."""
        label: Label = prediction
        return label

    def has(self, label: Any, wanted: object) -> bool:
        return bool(label == wanted)

    @abstractmethod
    def goal(self, goal: Complete | Find) -> Complete | Find:
        """What the service must prove, for `goal` to hold of the `written` labels."""

    def arguments(self, labels: Sequence[Label]) -> dict[str, Any]:
        """Of `Client.select`."""
        return {"task": self.task, "labels": list(labels) or None}

    def review_arguments(self, labels: Sequence[Any], votes: Sequence[Sequence[Any]]) -> dict[str, Any]:
        return self.arguments(labels)

    def model_arguments(self, predictions: Sequence[ModelLabel]) -> dict[str, Any]:
        """The project's own predictions, as `Client.select` takes them for unlabeled rows."""
        return {"model_values": [prediction.label for prediction in predictions]}

    @abstractmethod
    def _label(self, value: object) -> Label | None:
        """From what a region holds, or from None if there is no region."""

    def _value(self, label: Any) -> object:
        return label


@dataclass(frozen=True)
class _Choices(Kind):
    classes: frozenset[str]  # as annotations store them

    type = "choices"

    def goal(self, goal: Complete | Find) -> Complete | Find:
        if isinstance(goal, Find) and goal.wanted not in self.classes:
            classes = listed(sorted(self.classes))
            raise LabelStudioError(f"--find {goal.wanted!r} is not one of the project's choices: {classes}")
        if isinstance(goal, Complete) and goal.tolerance is not None:
            raise LabelStudioError("--tolerance is for <Number> and <Rating>, and the project has <Choices>")
        return goal

    def arguments(self, labels: Sequence[Label]) -> dict[str, Any]:
        return super().arguments(labels) | {"classes": sort_classes(self.classes)}


@dataclass(frozen=True)
class Choice(_Choices):
    """One class. The most votes win."""

    def encode(self, label: Label) -> str:
        return str(label)

    def decode(self, text: str) -> Label | None:
        return self._label([text])

    def combine(self, votes: Sequence[str]) -> Label | None:
        (first, most), *second = Counter(votes).most_common(2)
        return None if second and second[0][1] == most else first

    def review_arguments(self, labels: Sequence[Any], votes: Sequence[Sequence[str]]) -> dict[str, Any]:
        classes = sort_classes({vote for cast in votes for vote in cast})
        if all(len(cast) == 1 for cast in votes):
            return {"classes": classes, "labels": labels}
        return {"classes": classes, "votes": [[cast.count(name) for name in classes] for cast in votes]}

    def model_arguments(self, predictions: Sequence[ModelLabel]) -> dict[str, Any]:
        labels = [prediction.label for prediction in predictions]
        return {"model_labels": labels, "model_confidence": _confidences(predictions)}

    def _label(self, value: object) -> Label | None:
        match value:
            case [str(choice)] if choice in self.classes:
                return choice
        return None

    def _value(self, label: str | None) -> object:
        return [] if label is None else [label]


@dataclass(frozen=True)
class Tags(_Choices):
    """Any number of classes, as a sorted tuple. To tick none is an answer."""

    task = "multilabel"

    def cell(self, label: Sequence[str]) -> str:
        return tags_cell(label)

    def combine(self, votes: Sequence[tuple[str, ...]]) -> Label:
        """Half of the votes are enough: a tag is more easily overlooked than ticked by mistake."""
        counts = Counter(tag for vote in votes for tag in vote)
        return tuple(sorted(tag for tag, count in counts.items() if 2 * count >= len(votes)))

    def written(self, prediction: Sequence[str]) -> Label:
        return tuple(sorted(prediction))

    def has(self, label: Any, wanted: object) -> bool:
        return wanted in label

    def model_arguments(self, predictions: Sequence[ModelLabel]) -> dict[str, Any]:
        """A prediction has one score for all its tags, which is shared out among them."""
        classes = sort_classes(self.classes)
        ticked = [[self.has(p.label, name) for name in classes] for p in predictions]
        sure = np.maximum(np.power(_confidences(predictions), 1 / len(classes)), _LEAST_SURE)[:, None]
        return {"probabilities": np.where(ticked, sure, 1 - sure)}

    def _label(self, value: object) -> Label:
        ticked = value if isinstance(value, list) else []
        return tuple(sorted({tag for tag in ticked if isinstance(tag, str)} & self.classes))

    def _value(self, label: Sequence[str] | None) -> object:
        return list(label or ())


@dataclass(frozen=True)
class Number(Kind):
    """A value. The editor accepts only those within its range that lie on a step, counted from `least`."""

    least: Decimal | None = None
    most: Decimal | None = None
    step: Decimal | None = None

    type = "number"
    task = "regression"

    def cell(self, label: float) -> str:
        return f"{label:.15g}"

    def combine(self, votes: Sequence[float]) -> Label:
        """The median, which one slip of the keyboard does not move far."""
        return self.fitted(votes).written(median(votes))

    def fitted(self, labels: Collection[float]) -> Self:
        if all(abs(self.written(label) - label) <= _ON_STEP for label in set(labels)):
            return self
        return replace(self, least=None, most=None, step=None)

    def written(self, prediction: float) -> float:
        """The nearest value that the editor accepts."""
        value = Decimal(repr(prediction))
        value = min(value, value if self.most is None else self.most)
        value = max(value, value if self.least is None else self.least)
        if self.step:
            origin = self.least or 0
            value = origin + round((value - origin) / self.step) * self.step
            if self.most is not None and value > self.most:
                value -= self.step
        return float(value)

    def goal(self, goal: Complete | Find) -> Complete | Find:
        """True values lie on steps. So a rounded prediction is within k steps of one if the prediction itself
        is within k and a half. To move it into the range only brings it nearer."""
        if isinstance(goal, Find):
            raise LabelStudioError("--find is for <Choices>; numbers and ratings take --max-error E")
        if goal.tolerance is None:
            raise LabelStudioError(
                "--max-error needs --tolerance X here: how far off a number is still right"
            )
        if not self.step:
            return goal
        steps = math.floor(Decimal(repr(goal.tolerance)) / self.step)
        return replace(goal, tolerance=(steps + _SHORT_OF_A_TIE / 2) * float(self.step))

    def _label(self, value: object) -> Label | None:
        return finite(value)

    def _value(self, label: float | None) -> object:
        return self.written(0) if label is None else label


@dataclass(frozen=True)
class Rating(Number):
    """Whole stars. A rating that was cleared is stored as 0."""

    least: Decimal | None = field(default=Decimal(1), kw_only=True)
    step: Decimal | None = field(default=Decimal(1), kw_only=True)

    type = "rating"

    def goal(self, goal: Complete | Find) -> Complete | Find:
        """Without a tolerance, only the very same rating is right."""
        if isinstance(goal, Complete) and goal.tolerance is None:
            goal = replace(goal, tolerance=0)
        return super().goal(goal)

    def _label(self, value: object) -> Label | None:
        stars = finite(value)
        return stars if stars is not None and stars == self.written(stars) else None

    def _value(self, label: float | None) -> object:
        return round(label or 0)


@dataclass(frozen=True)
class Regions(Kind):
    """Spans or boxes. All that counts of an annotation is that it was made, even with no region."""

    type = "labels"
    is_learned = False

    def combine(self, votes: Sequence[Any]) -> Label:
        return ()

    def goal(self, goal: Complete | Find) -> Complete | Find:
        raise no_meaning("--find" if isinstance(goal, Find) else "--max-error")

    def arguments(self, labels: Sequence[Label]) -> dict[str, Any]:
        return {}

    def _label(self, value: object) -> Label:
        return ()


def no_meaning(what: str) -> LabelStudioError:
    return LabelStudioError(
        f"{what} is for <Choices>, <Number> and <Rating>; spans and boxes are only ranked, by a plain `sync`"
    )


def finite(value: object) -> float | None:
    """A number, or the text of one."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return number if math.isfinite(number := float(value)) else None
    return None


def _confidences(predictions: Sequence[ModelLabel]) -> list[float]:
    """They only steer the audit, so a missing or odd score costs labels and never the guarantee."""
    return [0.5 if score is None else min(max(score, 0), 1) for _, score in predictions]
