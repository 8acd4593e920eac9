"""The target of multi-label classification."""

from typing import get_args

import numpy as np
from scipy.special import entr

from querypick.strategies.models.prior import Prior, tag_prior
from querypick.strategies.models.tagger import Tagger
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask, Matrix
from querypick.strategies.numerics.blocks import map_rows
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
from querypick.strategies.targets.inputs import Given, Sent, Work, given_probabilities
from querypick.strategies.targets.tags import memory
from querypick.strategies.targets.tags.guide import SetGuide, TagGuide
from querypick.strategies.targets.tags.outputs import (
    CHANCES,
    CONFIDENCE,
    CUT,
    checked_outputs,
    checked_tags,
    set_keys,
    set_sums,
)
from querypick.strategies.targets.tags.review import review


class Tags(Target):
    """A label is a row of booleans, one for each tag. A row's doubt is the chance that any tag is wrong."""

    name = "multilabel"
    offers = frozenset({*get_args(Measure), "predictions", "has_class"})
    model_fields = ("probabilities", "member_probabilities")
    other_fields = ("labeled_probabilities",)
    without_model = "no probabilities, and no tag that some labeled rows have and others lack"

    def check_labels(self, sent: Sent) -> tuple[Labels, int]:
        labels = checked_tags(sent)
        return labels, labels.shape[1]

    def check_model(self, sent: Sent, size: int, labels: Labels, classes: int, run: Run) -> Given:
        return given_probabilities(sent, checked_outputs, size, len(labels), classes, run)

    def codes(self, labels: Labels) -> Indices:
        """A row's group is the tag of it that splits the rows most evenly. Tags that tie share a group."""
        counts = labels.sum(axis=0)
        evenness = np.broadcast_to(np.minimum(counts, len(labels) - counts), labels.shape)
        return np.unique(evenness.max(axis=1, where=labels, initial=0), return_inverse=True)[1]

    def sort_keys(self, labels: Labels) -> Labels:
        return set_keys(labels)

    def classes_in(self, labels: Labels) -> Indices:
        return np.flatnonzero(labels.any(axis=0))

    def can_fit(self, labels: Labels) -> bool:
        return bool((labels != labels[:1]).any())

    def prior(
        self, parts: list[Matrix], similarity: Floats, groups: Indices | None, run: Run
    ) -> Prior | None:
        return tag_prior(similarity) if similarity.any() else None

    def fit(self, problem: Problem, unlabeled: Matrix) -> Tagger:
        return Tagger(
            problem.labeled_features,
            problem.labels,
            problem.run,
            unlabeled=unlabeled,
            varying=problem.varying,
            prior=problem.labeled_prior,
        )

    def outputs(self, model: Tagger, features: Matrix, prior: Floats | None) -> Floats:
        return model.outputs(features, prior)

    def doubts(self, problem: Problem) -> Floats:
        return 1 - problem.outputs[CONFIDENCE].astype(np.float64)

    def uncertainty(self, problem: Problem, measure: Measure) -> Floats:
        """`margin` is that of the least sure tag. The entropies are means over the tags, in nats."""
        if measure == "least_confidence":
            return problem.doubts
        if measure == "margin":
            return problem.measure(
                lambda block: 1 - np.abs(2 * block[CHANCES].astype(np.float64) - 1).min(axis=1)
            )
        if measure == "entropy":
            return problem.measure(lambda block: _mean(_entropy(block[CHANCES])))
        members = problem.members
        assert members is not None

        def disagreement(span: slice) -> Floats:
            block = np.clip(members[span], 0, 1, dtype=np.float64)
            if measure == "vote_entropy":
                return _mean(_entropy((block > 0.5).mean(axis=1)))
            return _mean(np.maximum(_entropy(block.mean(axis=1)) - _entropy(block).mean(axis=1), 0))

        return map_rows(disagreement, problem.size, 4 * members[0].size, problem.run)

    def ambiguity(self, problem: Problem) -> float:
        return float(self.uncertainty(problem, "entropy").mean() / np.log(2))

    def guide(self, problem: Problem) -> Guide:
        return SetGuide(problem) if problem.has_goal else TagGuide(problem)

    def row_bytes(self, work: Work) -> int:
        return memory.row_bytes(work)

    def model_bytes(self, work: Work) -> int:
        return memory.tagger_bytes(work)

    def block_bytes(self, work: Work) -> int:
        return memory.block_bytes(work)

    def predict(self, outputs: Floats, tolerance: float | None) -> Predictions:
        return Predictions(outputs[CHANCES] >= outputs[CUT], 1 - outputs[CONFIDENCE])

    def is_error(self, predictions: Labels, labels: Labels, tolerance: float | None) -> Mask:
        return np.asarray((predictions != labels).any(axis=1))

    def hashes(self, labels: Labels, names: Hashes) -> Hashes:
        return Run().lottery(set_sums(labels, names), "tags")

    def recoded(self, labels: Labels, places: Indices, classes: int) -> Labels:
        recoded = np.zeros((len(labels), classes), bool)
        recoded[:, places[places >= 0]] = labels[:, places >= 0]
        return recoded

    def review(self, sent: Sent, reviewing: Reviewing) -> Suspicion:
        return review(sent, reviewing)

    def review_bytes(self, work: Work) -> int:
        return memory.review_bytes(work)

    def has_class(self, labels: Labels, position: int) -> Mask:
        return np.asarray(labels[:, position])


def _entropy(chances: Floats) -> Floats:
    chances = chances.astype(np.float64, copy=False)
    return np.asarray(entr(chances) + entr(1 - chances))


def _mean(by_tag: Floats) -> Floats:
    """The same to the last bit in any order of the tags."""
    return np.asarray(np.sort(by_tag).mean(axis=1))
