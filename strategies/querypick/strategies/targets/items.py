"""Rows that hold tokens, spans or boxes, scored from the caller's model. docs/spans-and-boxes.md says why.

A row's worth is its surprise: -ln of the chance that a row of its length is at least as doubtful. That is
spread alike for every length, where a mean would favour short rows, and a sum or a maximum long ones.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betainc

from querypick.common.errors import InvalidInput
from querypick.strategies.numerics.arrays import Floats, Indices, Labels
from querypick.strategies.numerics.blocks import BLOCK_CELLS, map_rows
from querypick.strategies.numerics.measures import entropy, lead
from querypick.strategies.numerics.once import once
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Guide, Measure, Problem, Target
from querypick.strategies.targets.inputs import (
    Given,
    Sent,
    Work,
    are_probabilities,
    check_length,
    checked_probabilities,
    not_probabilities,
)

FIELD = "item_probabilities"
HEADROOM = 1.02  # the beta distribution ends a little above the highest doubt, which is then not impossible
ENOUGH_DOUBT = 0.5  # a row counts in full once its doubts add up to this share of a doubtful item's
LEAST_WORTH = 1e-9  # rows that are certain, or have no items, can still be spread out
LEAST_DOUBT = 1e-100
LEAST_VARIANCE = 1e-12  # of doubts from 0 to 1; less is rounding
NARROW = 128  # with up to so many classes, a pass for each class beats sorting each item's


class Items(Target):
    """The outputs are a `summary` of each row's doubts, so that `auto` passes over the items only once."""

    name = "items"
    offers = frozenset({"least_confidence", "margin", "entropy"})
    model_fields = ("item_counts", FIELD)
    outputs_name = FIELD
    without_model = "no row has an item"

    def check_labels(self, sent: Sent) -> tuple[Labels, int]:
        """Labeled rows only count as covered, so they all get one label."""
        labeled_rows = 0 if sent.labeled is None else sent.labeled.shape[0]
        return np.zeros(labeled_rows, np.intp), sent.class_count

    def check_model(self, sent: Sent, size: int, labels: Labels, classes: int, run: Run) -> Given:
        items, counts = sent.item_probabilities, sent.item_counts
        if items is None or counts is None:
            raise InvalidInput(FIELD, "and item_counts must be sent together")
        check_length(FIELD, len(counts), size, "unlabeled rows")
        if counts.min() < 0 or counts.sum() != len(items):
            raise InvalidInput("item_counts", f"must be 0 or more, and sum to the {len(items)} items")
        if not len(items):
            return Given(np.zeros((size, 4)))
        if items.ndim != 2:
            raise InvalidInput(FIELD, f"must be items x classes, but its shape is {items.shape}")
        checked_probabilities(items[:0], FIELD, 0, classes or items.shape[1], run)

        def doubts(span: slice) -> Floats:
            by_class = _by_class(items[span])
            with np.errstate(all="ignore"):
                if not are_probabilities(by_class.min(), by_class.sum(axis=0), len(by_class)):
                    raise _bad_item(by_class, span.start, counts)
            # The square keeps many items that are nearly settled from outweighing one that is not.
            return np.square(_closeness(by_class))

        return Given(summary(map_rows(doubts, len(items), items.shape[1], run), counts))

    def doubts(self, problem: Problem) -> Floats:
        return _worths(problem.outputs)

    def uncertainty(self, problem: Problem, measure: Measure) -> Floats:
        items, counts = problem.item_probabilities, _counts(problem)
        assert items is not None
        if not len(items):
            return problem.doubts

        def doubts(span: slice) -> Floats:
            return np.maximum(_MEASURES[measure](_by_class(items[span])), 0)

        rows = summary(map_rows(doubts, len(items), items.shape[1], problem.run), counts)
        return _at_cost(_worths(rows), problem)

    def blank_rows(self, problem: Problem) -> Indices:
        return np.flatnonzero(_counts(problem) == 0)

    def ambiguity(self, problem: Problem) -> float:
        """The items' mean doubt, which unlike a worth can be compared from round to round."""
        counts, sums = problem.outputs.T[:2]
        return float(min(sums.sum() / max(counts.sum(), 1), 1))

    def guide(self, problem: Problem) -> Guide:
        return _ItemGuide(problem)

    def row_bytes(self, work: Work) -> int:
        return 24 * work.items + 160 * work.rows

    def block_bytes(self, work: Work) -> int:
        return 20 * min(work.items * work.classes, work.threads * BLOCK_CELLS)


class _ItemGuide(Guide):
    # A row's features say little about its few doubtful items, so it does not stand in for its neighbours.
    covers = False

    @once
    def priority(self) -> Floats:
        return _at_cost(self.problem.doubts, self.problem)


def summary(doubts: Floats, counts: Indices) -> Floats:
    """For each row: how many items it has, the sum of their doubts and of the squares, and the highest."""
    rows, has_items = np.zeros((len(counts), 4)), counts > 0
    starts = (np.cumsum(counts, dtype=np.intp) - counts)[has_items]
    doubts = np.asarray(doubts, np.float64)
    rows[:, 0] = counts
    rows[has_items, 1] = np.add.reduceat(doubts, starts)
    rows[has_items, 2] = np.add.reduceat(np.square(doubts), starts)
    rows[has_items, 3] = np.maximum.reduceat(doubts, starts)
    return rows


def surprise(rows: Floats) -> Floats:
    """For the `summary` of rows that have items.

    The mean doubt of n items is taken as beta distributed, with the mean of all doubts and their variance
    times rho + (1 - rho) / n. The intraclass correlation rho says how far a row's items go together. At 1,
    rows rank by their mean doubt.
    """
    unit = HEADROOM * rows[:, 3].max(initial=0)
    if unit < LEAST_DOUBT:
        return np.zeros(len(rows))
    sizes, sums, squares = rows[:, 0], rows[:, 1] / unit, rows[:, 2].sum() / unit**2
    means, mean = sums / sizes, sums.sum() / sizes.sum()
    variance = squares / sizes.sum() - mean**2
    if variance < LEAST_VARIANCE:
        return np.ones(len(rows))

    within = (squares - sums @ means) / max(sizes.sum() - len(rows), 1)
    correlation = np.clip(1 - within / variance, 0, 1)
    concentration = mean * (1 - mean) / (variance * (correlation + (1 - correlation) / sizes)) - 1
    chances = betainc(concentration * (1 - mean), concentration * mean, 1 - means)
    # The means order the rows whose chance rounds to 0 or to 1.
    surprises = LEAST_WORTH * means - np.log(np.maximum(chances, np.finfo(np.float64).tiny))
    # Among items that are all but certain, even the least certain is no reason to label a row.
    doubtful_item = squares / sums.sum()
    return np.asarray(surprises * np.minimum(sums / (ENOUGH_DOUBT * doubtful_item), 1))


def _worths(rows: Floats) -> Floats:
    """Each row's surprise as a share of the highest."""
    worths, has_items = np.full(len(rows), LEAST_WORTH**2), rows[:, 0] > 0
    worths[has_items] = LEAST_WORTH + surprise(rows[has_items])
    return np.asarray(worths / max(worths.max(), LEAST_WORTH))


def _at_cost(worths: Floats, problem: Problem) -> Floats:
    """Scaled by what a row of each length usually costs, or worth per cost would favour short rows."""
    if problem.costs is None:
        return worths
    _, lengths, rows = np.unique(_counts(problem), return_inverse=True, return_counts=True)
    usual = isotonic_regression(np.bincount(lengths, problem.costs) / rows, weights=rows).x
    return np.asarray(worths * np.maximum(usual / (usual.max() or 1), LEAST_WORTH)[lengths])


def _by_class(block: Floats) -> Floats:
    """A copy of classes x items: with few classes, a pass over each is many times faster than over items."""
    return np.array(block.T, np.promote_types(block.dtype, np.float32), order="C")


def _closeness(by_class: Floats) -> Floats:
    """1 less the lead of each item's most likely class over its second."""
    if len(by_class) > NARROW:
        return 1 - lead(by_class.T)
    first, second = by_class[0].copy(), np.zeros_like(by_class[0])
    for column in by_class[1:]:
        np.maximum(second, np.minimum(first, column), out=second)
        np.maximum(first, column, out=first)
    return np.asarray(1 - first + second)


_MEASURES: dict[Measure, Callable[[Floats], Floats]] = {
    "least_confidence": lambda by_class: 1 - by_class.max(axis=0),
    "margin": _closeness,
    "entropy": lambda by_class: entropy(by_class.T),
}


def _counts(problem: Problem) -> Indices:
    assert problem.item_counts is not None
    return np.asarray(problem.item_counts, np.intp)


def _bad_item(by_class: Floats, first_item: int, counts: Indices) -> InvalidInput:
    error = not_probabilities(by_class.T, by_class.sum(axis=0), FIELD, first_item)
    assert error.row is not None
    ends = np.cumsum(counts, dtype=np.intp)
    row = int(np.searchsorted(ends, error.row, side="right"))
    place = f"{{place}}, item {error.row - ends[row] + counts[row]}"
    if error.column is None:
        problem = error.problem + "; of sigmoid scores, send each item's highest as [score, 1 - score]"
    else:
        problem, place = error.problem, f"{place}, class {error.column}"
    return InvalidInput(FIELD, problem.replace("{place}", place), row=row, value=error.value)
