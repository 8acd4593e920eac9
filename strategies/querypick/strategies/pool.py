"""One request's rows, and everything about them that strategies share."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Mask, Matrix
from querypick.strategies.numerics.blocks import Offsets, Points, spans, stack
from querypick.strategies.numerics.greedy import Ranked, top
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.numerics.once import is_computed, once
from querypick.strategies.space.copies import among, fingerprints, repeated
from querypick.strategies.space.far_values import FAR_ROW
from querypick.strategies.space.order import RowOrder
from querypick.strategies.space.outliers import OutlierSearch
from querypick.strategies.targets import TARGETS
from querypick.strategies.targets.base import Problem, Target, shared

# The distance to the nearest labeled row when there is none: beyond any real one, yet finite.
FAR = 1e6
TICKET_BLOCK = 1 << 15  # stays in cache through the lottery's ten steps


def _no_rows() -> Indices:
    return np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool(Problem):
    """A learning problem, and which of its rows may be picked. Read-only.

    The order in which rows were sent must leave no trace in the picks. So the labeled and pending rows are
    sorted by content, draws go through `tickets` or `sample`, and sums over rows follow `in_order`.
    """

    target: Target = TARGETS["classification"]
    scale: float = 1.0  # one unit of `features` in the caller's (scaled) units
    mean: Matrix = None  # of all rows, labeled ones and those of other partitions included
    exclude: Indices = field(default_factory=_no_rows)
    prices: Floats | None = None  # by which the greedy drivers divide gains
    score_all: bool = False
    omit_masses: bool = False  # of the whole pool, where it is scored
    row_numbers: Indices | None = None  # where these rows stand in a larger pool
    offered: Indices | None = None  # the candidates, if they are named and not worked out

    def __post_init__(self) -> None:
        object.__setattr__(self, "pending", self.in_order(self.pending))
        super().__post_init__()

    @shared
    def far(self) -> Mask:
        """Rows so far from the centre that they would rule a linear model's sums over the pool."""
        return self.points.norms > FAR_ROW**2

    @property
    def offsets(self) -> Offsets:
        return Offsets(self.features, self.mean)

    @property
    def outlier_search(self) -> OutlierSearch:
        return OutlierSearch(self.points, self.fingerprints, self.population, self.sample, self.run)

    @once
    def covered(self) -> Points:
        """The labeled rows, followed by those out for labeling."""
        if not len(self.pending):
            return self.labeled
        return Points.of(stack(self.labeled_features, self.features[self.pending]))

    @once
    def distance_to_covered(self) -> Floats:
        """From every row to the nearest labeled or pending one."""
        return np.minimum(nearest(self.points, self.covered, self.run, stage="measuring distances"), FAR)

    def distance_to_labeled(self, rows: Indices) -> Floats:
        """From these rows alone, so that a strategy with a shortlist need not search for the whole pool."""
        if is_computed(self, "distance_to_covered") and not len(self.pending):
            return self.distance_to_covered[rows]
        return np.minimum(nearest(self.points[rows], self.labeled, self.run), FAR)

    @property
    def label_codes(self) -> Indices:
        """The labels, numbered among `labeled_classes` alone."""
        return np.searchsorted(self.labeled_classes, self.labels)

    @property
    def probabilities(self) -> Floats:
        """The `outputs`, for a strategy that needs class probabilities."""
        return self.outputs

    @property
    def labeled_probabilities(self) -> Floats | None:
        return self.labeled_outputs

    @shared
    def fingerprints(self) -> Hashes:
        """Equal for equal rows. Without features, no row is a copy of another."""
        if self.features is None:
            return self._numbers.astype(np.uint64)
        return fingerprints(self.features, self.run)

    @shared
    def has_copy(self) -> Mask:
        """Rows that stand more than once in the pool."""
        return np.zeros(self.size, bool) if self.features is None else repeated(self.fingerprints)

    @once
    def eligible(self) -> Mask:
        """Rows that are neither excluded nor pending."""
        eligible = np.ones(self.size, bool)
        eligible[self.exclude] = eligible[self.pending] = False
        return eligible

    @once
    def candidates(self) -> Indices:
        """The rows that may be picked, in order: one of each set of copies, and none of a covered row."""
        if self.offered is not None:
            return self.offered
        if self.features is None:
            return np.flatnonzero(self.eligible)
        covered = among(self.fingerprints, self.covered_fingerprints)
        return self.one_of_each(self._cheapest_copies(self.eligible & ~covered))

    @property
    def covered_fingerprints(self) -> Hashes:
        return fingerprints(self.covered.values, self.run)

    def _cheapest_copies(self, rows: Mask) -> Mask:
        """These rows, less any that cost more than a copy among them."""
        if self.costs is None or not self.has_copy.any():
            return rows
        sets = np.unique(self.fingerprints, return_inverse=True)[1]
        least = np.full(self.size, np.inf)
        np.minimum.at(least, sets[rows], self.costs[rows])
        return np.asarray(rows & (self.costs == least[sets]))

    @property
    def population(self) -> Indices:
        """The rows that stand for the pool: all, unless it was put together from parts of a larger one."""
        return np.arange(self.size)

    def one_of_each(self, among_rows: Mask) -> Indices:
        """These rows, with each set of copies cut down to its least certain, or else a seeded, member."""
        if not self.has_copy.any():
            return np.flatnonzero(among_rows)
        return np.flatnonzero(among_rows & (self.order.copy_ranks(among_rows) == 0))

    def evenly_from_copies(self, count: int, spare: int = 0, picked: Indices | None = None) -> Indices:
        """As few eligible rows of each set of copies as make up `count`, and `spare` more of each.

        Offered every copy, a greedy strategy would score them all again after each pick, as they all tie.
        """
        rows = self.eligible.copy()
        rows[_no_rows() if picked is None else picked] = False
        ranks = self.order.copy_ranks(rows)
        last = np.searchsorted(np.cumsum(np.bincount(ranks[rows])), count)
        return np.flatnonzero(rows & (ranks <= last + spare))

    def top(self, scores: Floats, count: int) -> Ranked:
        """The `count` best candidates, best first. `scores` has one entry for each row of the pool."""
        return top(self, self.candidates, scores[self.candidates], count)

    def tickets(self, rows: Indices, purpose: str = "ties") -> Hashes:
        """A distinct pseudo-random number for each of these rows, from the seed and what the row holds.

        Copies among them get independent tickets, so a draw is uniform. Each new label makes a new draw,
        or else every round would be shown the same sample.
        """
        identities, draw = self.order.identities(rows), f"{purpose} {len(self.labels)}"
        blocks = spans(len(rows), 1, TICKET_BLOCK) or [slice(0, 0)]
        return np.concatenate([self.run.lottery(identities[span], draw) for span in blocks])

    def sample(self, rows: Indices, count: int, purpose: str) -> Indices:
        """A seeded sample of at most `count` of these rows, `in_order`."""
        if len(rows) > count:
            rows = rows[np.argpartition(self.tickets(rows, purpose), count)[:count]]
        return self.in_order(rows)

    def in_order(self, rows: Indices) -> Indices:
        """These rows, sorted by what they hold."""
        return rows if len(rows) < 2 else self.order.sorted(rows)

    @once
    def order(self) -> RowOrder:
        # Barring rows changes only the order among copies.
        if self.origin is not None and (self.offered is not None or not self.has_copy.any()):
            return self.origin.order
        return RowOrder(
            run=self.run,
            numbers=self._numbers,
            features=self.features,
            fingerprints=self.fingerprints,
            has_copy=self.has_copy,
            mean=self.mean,
            varying=self.varying,
            probabilities=self.given_outputs,
            member_probabilities=self.members,
            barred=(self.pending, self.exclude),
        )

    @property
    def _numbers(self) -> Indices:
        return np.arange(self.size) if self.row_numbers is None else self.row_numbers

    def barring(self, exclude: Indices, pending: Indices) -> Self:
        """The same rows and model, with other rows excluded and pending."""
        return replace(self, origin=self, exclude=exclude, pending=pending, offered=None)

    def offering(self, rows: Indices, picked: Indices | None = None) -> Self:
        """The same rows and model, with these as the candidates, and the `picked` ones pending."""
        pending = self.pending if picked is None else np.union1d(self.pending, picked)
        return replace(self, origin=self, offered=rows, pending=pending)
