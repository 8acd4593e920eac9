"""The target of classification."""

from typing import get_args

import numpy as np

from querypick.common.choices import ClassifierName
from querypick.common.errors import InvalidInput
from querypick.strategies.models.classifiers import Classifier, single_model
from querypick.strategies.models.ensemble import Ensemble, fit_classifier
from querypick.strategies.models.prior import Prior, class_prior
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask, Matrix
from querypick.strategies.numerics.measures import entropy
from querypick.strategies.run import Run
from querypick.strategies.targets.base import (
    Guide,
    Measure,
    Predictions,
    Problem,
    Reviewing,
    Suspicion,
    Target,
)
from querypick.strategies.targets.classes import memory
from querypick.strategies.targets.classes.guide import BoundaryGuide
from querypick.strategies.targets.classes.review import review
from querypick.strategies.targets.inputs import (
    Given,
    Sent,
    Work,
    check_length,
    checked_probabilities,
    given_probabilities,
)


class Classes(Target):
    """A label is a position in the list of classes. A row's doubt is 1 less its margin."""

    name = "classification"
    offers = frozenset({*get_args(Measure), "class_probabilities", "predictions", "has_class"})
    classifiers = get_args(ClassifierName)
    model_fields = ("probabilities", "member_probabilities", "model_labels")
    other_fields = (
        "labeled_probabilities",
        "model_confidence",
        "labeled_model_labels",
        "labeled_model_confidence",
        "previous_predictions",
        "label_votes",
    )
    without_model = "no probabilities, and fewer than two classes labeled"

    def check_labels(self, sent: Sent) -> tuple[Labels, int]:
        labels = np.asarray(() if sent.labels is None else sent.labels, np.intp)
        if labels.ndim != 1:
            raise InvalidInput("labels", 'must be one class for each row; for tags, the task is "multilabel"')
        widths = [
            each.shape[-1] for each in (sent.probabilities, sent.member_probabilities) if each is not None
        ]
        classes = sent.class_count or (widths[0] if widths else int(labels.max(initial=-1)) + 1)
        for row in np.flatnonzero((labels < 0) | (labels >= classes))[:1]:
            raise InvalidInput("labels", f"{{place}} is not one of the {classes} classes", row=row)
        return labels, classes

    def check_model(self, sent: Sent, size: int, labels: Labels, classes: int, run: Run) -> Given:
        _check_previous(sent.previous_predictions, size, classes)
        given = given_probabilities(sent, checked_probabilities, size, len(labels), classes, run)
        _check_model_labels(sent, size, len(labels), classes)
        return given

    def codes(self, labels: Labels) -> Indices:
        return labels

    def classes_in(self, labels: Labels) -> Indices:
        return np.unique(labels)

    def can_fit(self, labels: Labels) -> bool:
        return bool(len(labels) and np.ptp(labels))

    def single_model(self, name: ClassifierName) -> ClassifierName:
        return single_model(name)

    def prior(
        self, parts: list[Matrix], similarity: Floats, groups: Indices | None, run: Run
    ) -> Prior | None:
        return class_prior(parts, similarity, groups, run) if similarity.shape[1] > 1 else None

    def fit(self, problem: Problem, unlabeled: Matrix) -> Classifier | Ensemble:
        return fit_classifier(
            problem.classifier_name,
            problem.labeled_features,
            problem.labels,
            problem.class_count,
            problem.run,
            unlabeled=unlabeled,
            varying=problem.varying,
            prior=problem.labeled_prior,
        )

    def outputs(self, model: Classifier | Ensemble, features: Matrix, prior: Floats | None) -> Floats:
        return (
            model.probabilities(features, prior)
            if isinstance(model, Ensemble)
            else model.probabilities(features)
        )

    def doubts(self, problem: Problem) -> Floats:
        return 1 - problem.margins

    def uncertainty(self, problem: Problem, measure: Measure) -> Floats:
        """With class probabilities, the strategies that read an ensemble measure it themselves."""
        if measure == "least_confidence":
            return problem.measure(lambda block: 1 - block.max(axis=1).astype(np.float64))
        return problem.doubts if measure == "margin" else problem.measure(entropy)

    def has_members(self, problem: Problem) -> bool:
        return problem.members is not None or (problem.features is not None and self.can_fit(problem.labels))

    def ambiguity(self, problem: Problem) -> float:
        return float(problem.measure(entropy).mean() / np.log(problem.class_count))

    def guide(self, problem: Problem) -> Guide:
        return BoundaryGuide(problem)

    def model_bytes(self, work: Work) -> int:
        return memory.classifier_bytes(work)

    def block_bytes(self, work: Work) -> int:
        return memory.ensemble_block_bytes(work)

    def predict(self, outputs: Floats, tolerance: float | None) -> Predictions:
        likeliest = outputs.argmax(axis=1)
        return Predictions(likeliest, 1 - outputs[np.arange(len(outputs)), likeliest])

    def is_error(self, predictions: Labels, labels: Labels, tolerance: float | None) -> Mask:
        return np.asarray(predictions != labels)

    def hashes(self, labels: Labels, names: Hashes) -> Hashes:
        return np.asarray(names[labels])

    def recoded(self, labels: Labels, places: Indices, classes: int) -> Labels:
        return np.asarray(places[labels])

    def review(self, sent: Sent, reviewing: Reviewing) -> Suspicion:
        return review(sent, reviewing)

    def review_bytes(self, work: Work) -> int:
        return memory.review_bytes(work)

    def has_class(self, labels: Labels, position: int) -> Mask:
        return np.asarray(labels == position)


def _check_previous(predictions: Indices | None, size: int, classes: int) -> None:
    if predictions is None:
        return
    if predictions.shape != (size,):
        raise InvalidInput("previous_predictions", f"has {predictions.size} entries for {size} rows")
    for row in np.flatnonzero((predictions < -1) | (predictions >= classes))[:1]:
        raise InvalidInput("previous_predictions", f"{{place}} is not one of the {classes} classes", row=row)


def _check_model_labels(sent: Sent, size: int, label_count: int, classes: int) -> None:
    for prefix, rows, what in (("", size, "unlabeled rows"), ("labeled_", label_count, "labels")):
        fields = f"{prefix}model_labels", f"{prefix}model_confidence"
        labels, confidence = (getattr(sent, field) for field in fields)
        if labels is None and confidence is None:
            continue
        if sent.probabilities is not None or sent.member_probabilities is not None:
            raise InvalidInput(fields[0], "take the place of probabilities; send one or the other")
        for field, entries in zip(fields, (labels, confidence), strict=True):
            check_length(field, 0 if entries is None else len(entries), rows, what)
        for row in np.flatnonzero((labels < 0) | (labels >= classes))[:1]:
            raise InvalidInput(
                fields[0], f"{{place}} is missing, or not one of the {classes} `classes`", row=row
            )
        for row in np.flatnonzero(~((confidence >= 0) & (confidence <= 1)))[:1]:
            problem = "{place} is {value}, but a confidence is from 0 to 1"
            raise InvalidInput(fields[1], problem, row=row, value=f"{confidence[row]:g}")
