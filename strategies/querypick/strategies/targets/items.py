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
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.numerics.measures import entropy
from querypick.strategies.numerics.once import once
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Guide, Measure, Problem, Target
from querypick.strategies.targets.inputs import Given, Sent, Work, check_length, checked_probabilities

FIELD = "item_probabilities"
HEADROOM = 1.02  # the beta distribution ends a little above the highest doubt, which is then not impossible
ENOUGH_DOUBT = 0.5  # a row counts in full once its doubts add up to this share of a doubtful item's
LEAST_WORTH = 1e-9  # rows that are certain, or have no items, can still be spread out
LEAST_VARIANCE = 1e-12  # of doubts from 0 to 1; less is rounding
NARROW = 32  # with up to so many classes, a pass for each class beats sorting each item's


class Items(Target):
    """The outputs are a row's mean Gini impurity and its number of items, which serve to tell rows apart."""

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
            return Given(np.zeros((size, 2)))
        if items.ndim != 2:
            raise InvalidInput(FIELD, f"must be items x classes, but its shape is {items.shape}")

        def impurity(span: slice) -> Floats:
            block = _checked_items(items, span, counts, classes or items.shape[1], run)
            return np.asarray(1 - np.einsum("ik,ik->i", block, block))

        impurities = map_rows(impurity, len(items), items.shape[1], run)
        return Given(np.column_stack([_row_sums(impurities, counts) / np.maximum(counts, 1), counts]))

    def doubts(self, problem: Problem) -> Floats:
        """The square keeps many items that are nearly settled from outweighing one that is not."""
        return _worths(problem, lambda block: np.square(_closeness(block)))

    def uncertainty(self, problem: Problem, measure: Measure) -> Floats:
        return _at_cost(_worths(problem, _MEASURES[measure]), problem)

    def blank_rows(self, problem: Problem) -> Indices:
        return np.flatnonzero(_counts(problem) == 0)

    def ambiguity(self, problem: Problem) -> float:
        """The items' mean Gini impurity, which unlike a worth can be compared from round to round."""
        impurities, counts = problem.outputs.T
        return float(np.clip(impurities @ counts / max(counts.sum(), 1), 0, 1))

    def guide(self, problem: Problem) -> Guide:
        return _ItemGuide(problem)

    def row_bytes(self, work: Work) -> int:
        return 24 * work.items + 160 * work.rows


class _ItemGuide(Guide):
    # A row's features say little about its few doubtful items, so it does not stand in for its neighbours.
    covers = False

    @once
    def priority(self) -> Floats:
        return _at_cost(self.problem.doubts, self.problem)


def surprise(doubts: Floats, counts: Indices) -> Floats:
    """For each row, from the doubts of all items, row after row. A row with no items has 0.

    The mean doubt of n items is taken as beta distributed, with the mean of all doubts and their variance
    times rho + (1 - rho) / n. The intraclass correlation rho says how far a row's items go together. At 1,
    rows rank by their mean doubt.
    """
    worths, has_items = np.zeros(len(counts)), counts > 0
    if not doubts.max(initial=0) > 0:
        return worths
    sizes, unit = counts[has_items], HEADROOM * float(doubts.max())
    sums = _row_sums(doubts, sizes) / unit
    means, mean = sums / sizes, sums.sum() / len(doubts)
    squares = np.einsum("i,i->", doubts, doubts, dtype=np.float64) / unit**2
    variance = squares / len(doubts) - mean**2
    if variance < LEAST_VARIANCE:
        return has_items.astype(np.float64)

    within = (squares - sums @ means) / max(len(doubts) - len(sizes), 1)
    correlation = np.clip(1 - within / variance, 0, 1)
    concentration = mean * (1 - mean) / (variance * (correlation + (1 - correlation) / sizes)) - 1
    chances = betainc(concentration * (1 - mean), concentration * mean, 1 - means)
    # The means order the rows whose chance rounds to 0 or to 1.
    surprises = LEAST_WORTH * means - np.log(np.maximum(chances, np.finfo(np.float64).tiny))
    # Among items that are all but certain, even the least certain is no reason to label a row.
    doubtful_item = squares / sums.sum()
    worths[has_items] = surprises * np.minimum(sums / (ENOUGH_DOUBT * doubtful_item), 1)
    return worths


def _worths(problem: Problem, measure: Callable[[Floats], Floats]) -> Floats:
    """Each row's surprise as a share of the highest, by this measure of an item's doubt."""
    items, counts = problem.item_probabilities, _counts(problem)
    assert items is not None
    if not len(items):
        return np.full(len(counts), LEAST_WORTH)
    dtype = np.promote_types(items.dtype, np.float32)

    def doubts(span: slice) -> Floats:
        return np.maximum(measure(np.asarray(items[span], dtype)), 0)

    worths = surprise(map_rows(doubts, len(items), items.shape[1], problem.run), counts)
    worths += np.where(counts > 0, LEAST_WORTH, LEAST_WORTH**2)
    return np.asarray(worths / worths.max())


def _at_cost(worths: Floats, problem: Problem) -> Floats:
    """Scaled by what a row of each length usually costs, or worth per cost would favour short rows."""
    if problem.costs is None:
        return worths
    _, lengths, rows = np.unique(_counts(problem), return_inverse=True, return_counts=True)
    usual = isotonic_regression(np.bincount(lengths, problem.costs) / rows, weights=rows).x
    return np.asarray(worths * np.maximum(usual / (usual.max() or 1), LEAST_WORTH)[lengths])


def _top_two(block: Floats) -> tuple[Floats, Floats]:
    """Each item's highest probability, and its second."""
    if block.shape[1] > NARROW:
        ordered = np.partition(block, -2, axis=1)
        return ordered[:, -1], ordered[:, -2]
    first, *others = block.T.copy()
    second = np.zeros_like(first)
    for column in others:
        np.maximum(second, np.minimum(first, column), out=second)
        np.maximum(first, column, out=first)
    return first, second


def _closeness(block: Floats) -> Floats:
    first, second = _top_two(block)
    return np.asarray(1 - first + second)


_MEASURES: dict[Measure, Callable[[Floats], Floats]] = {
    "least_confidence": lambda block: 1 - _top_two(block)[0],
    "margin": _closeness,
    "entropy": entropy,
}


def _counts(problem: Problem) -> Indices:
    assert problem.item_counts is not None
    return np.asarray(problem.item_counts, np.intp)


def _row_sums(values: Floats, counts: Indices) -> Floats:
    sums, has_items = np.zeros(len(counts)), counts > 0
    starts = np.cumsum(counts, dtype=np.intp) - counts
    sums[has_items] = np.add.reduceat(values, starts[has_items], dtype=np.float64)
    return sums


def _checked_items(items: Floats, span: slice, counts: Indices, classes: int, run: Run) -> Floats:
    try:
        block = checked_probabilities(items[span], FIELD, span.stop - span.start, classes, run)
    except InvalidInput as error:
        if error.row is None:
            raise
        item, ends = span.start + error.row, np.cumsum(counts, dtype=np.intp)
        row = np.searchsorted(ends, item, side="right")
        place = f"{{place}}, item {item - ends[row] + counts[row]}"
        if error.column is not None:
            place += f", class {error.column}"
        raise InvalidInput(FIELD, error.problem.replace("{place}", place), row=row, value=error.value) from None
    assert block is not None
    return block
