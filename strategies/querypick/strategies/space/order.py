"""Telling rows apart by what they hold, so that neither a seeded draw nor a sum depends on where they stand.

A fingerprint changes with the last bit of any cell, as it does when the data is put in other units.
Projections on fixed directions hardly move then, so orders and draws are built on those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Mask, Matrix
from querypick.strategies.numerics.blocks import map_rows, row_width, spans
from querypick.strategies.numerics.constants import by_width
from querypick.strategies.numerics.measures import lead
from querypick.strategies.numerics.once import is_computed, once
from querypick.strategies.run import Run
from querypick.strategies.space.copies import fingerprints, repeated

# For these positions, keys that tell them apart; the first key counts most.
TieBreak: TypeAlias = Callable[[Indices], Sequence[NDArray[Any]]]

DIRECTIONS = 3
# Rounding then moves about one row in 500 to another cell, and distinct rows seldom share one.
CELLS_PER_UNIT = 2**13


@dataclass(frozen=True, kw_only=True, eq=False)
class RowOrder:
    """Orders and names rows by their features, or without any by their probabilities."""

    run: Run
    numbers: Indices  # where the rows stand in the whole pool
    features: Matrix
    fingerprints: Hashes
    has_copy: Mask
    mean: Matrix
    varying: Mask | None
    probabilities: Floats | None
    member_probabilities: Floats | None
    barred: tuple[Indices, ...]  # rows that come last among their copies

    def sorted(self, rows: Indices) -> Indices:
        if self._content is None:
            return rows
        return rows[sorted_by(self._projected(rows)[:, 0], lambda tied: self._tie_break(rows[tied]))]

    def identities(self, rows: Indices) -> Hashes:
        """A distinct number for each of these rows."""
        is_whole = len(rows) == len(self.numbers) and (rows[1:] > rows[:-1]).all()
        return self._identities if is_whole else self._identify(rows)

    def copy_ranks(self, rows: Mask) -> Indices:
        """For each of these rows, how many of them are copies that come before it."""
        ranks = np.zeros(len(rows), np.intp)
        if self.has_copy.any():
            copies = self._sorted_copies[rows[self._sorted_copies]]
            ranks[copies] = ranks_in_runs(self.fingerprints[copies])
        return ranks

    def copy_counts(self, rows: Mask) -> Indices:
        """For the first of each set of copies among these rows, how many it stands for; 0 for the others."""
        counts = rows.astype(np.intp)
        copies = self._sorted_copies[rows[self._sorted_copies]]
        firsts = np.flatnonzero(ranks_in_runs(self.fingerprints[copies]) == 0)
        counts[copies] = 0
        counts[copies[firsts]] = np.diff(firsts, append=len(copies))
        return counts

    @once
    def _copy_ranks(self) -> Indices:
        return self.copy_ranks(self.has_copy)

    @once
    def _sorted_copies(self) -> Indices:
        """The rows that have a copy, set by set, each set in order of `_precedence`."""
        copies = np.flatnonzero(self.has_copy)
        return copies[sorted_by(self.fingerprints[copies], lambda tied: self._precedence(copies[tied]))]

    @property
    def _content(self) -> Matrix:
        return self.probabilities if self.features is None else self.features

    @once
    def _identities(self) -> Hashes:
        return self._identify(np.arange(len(self.numbers)))

    def _identify(self, rows: Indices) -> Hashes:
        if self.features is not None:
            # From the mean, which unlike the centre is the same for dense and sparse rows.
            keys = cells(self._projected(rows), self._projected_mean, self._copy_ranks[rows], self.run)
        elif self.probabilities is not None:
            # Sorted, so that the order of the classes does not count.
            with np.errstate(over="ignore"):  # values past float32 tie, and are then told apart exactly
                keys = fingerprints(np.sort(self.probabilities[rows].astype(np.float32)), self.run)
        else:
            return self.numbers[rows].astype(np.uint64)
        return made_distinct(keys, lambda tied: self._tie_break(rows[tied]))

    @once
    def _projections(self) -> Floats:
        return self._project(self._content)

    @once
    def _projected_mean(self) -> Floats:
        return np.zeros(1) if self.mean is None else self._project(self.mean[None])

    def _project(self, matrix: Matrix) -> Floats:
        return projections(matrix, self.run, None if self.features is None else self.varying)

    def _projected(self, rows: Indices) -> Floats:
        if len(rows) < len(self.numbers) // 8 and not is_computed(self, "_projections"):
            return self._project(self._content[rows])
        return self._projections.take(rows, axis=0)

    def _tie_break(self, rows: Indices) -> list[NDArray[Any]]:
        """Keys that order rows which are alike."""
        if self.features is None:
            return self._precedence(rows)
        return [self._projected(rows)[:, 0], self.fingerprints[rows], self._copy_ranks[rows]]

    def _precedence(self, copies: Indices) -> list[NDArray[Any]]:
        """Keys that order copies. Position comes last, and so decides only between rows that are the same."""
        keys: list[NDArray[Any]] = [np.isin(copies, barred) for barred in self.barred if len(barred)]
        if self.probabilities is not None and self.probabilities.shape[1] > 1:
            keys.append(lead(self.probabilities[copies]))
        for given in (self.probabilities, self.member_probabilities):
            if given is not None:
                blocks = spans(len(copies), given[0].size)
                keys.append(np.concatenate([_exact_hashes(given[copies[span]], self.run) for span in blocks]))
        return [*keys, self.run.lottery(self.numbers[copies], "copies")]


def _exact_hashes(values: Floats, run: Run) -> Hashes:
    return fingerprints(
        np.ascontiguousarray(values, np.float64).reshape(len(values), -1).view(np.float32), run
    )


def labeled_order(
    features: Matrix, labels: Indices, varying: Mask | None, run: Run, probabilities: Floats | None = None
) -> Indices:
    """The order in which every model sees the labeled rows, however they were sent."""

    def tie_break(rows: Indices) -> list[NDArray[Any]]:
        keys = [fingerprints(features[rows], run), labels[rows]]
        return keys if probabilities is None else [*keys, _exact_hashes(probabilities[rows], run)]

    return sorted_by(projections(features, run, varying)[:, 0], tie_break)


def projections(matrix: Matrix, run: Run, varying: Mask | None = None) -> Floats:
    """Rows x `DIRECTIONS`. BLAS is avoided, as its rounding depends on a row's place in the block.

    Only `varying` columns count, so that an empty or constant one, which sparse rows lose, changes nothing.
    """
    columns = np.arange(matrix.shape[1]) if varying is None else np.flatnonzero(varying)
    directions = np.zeros((DIRECTIONS, matrix.shape[1]), np.float32)
    directions[:, columns] = _directions(len(columns))

    def project(span: slice) -> Floats:
        block = matrix[span]
        if sparse.issparse(block):
            return np.stack([block @ direction for direction in directions], axis=1)
        block = np.ascontiguousarray(block)
        return np.stack([np.einsum("ij,j->i", block, direction) for direction in directions], axis=1)

    return map_rows(project, matrix.shape[0], row_width(matrix), run)


@by_width
def _directions(columns: int) -> Floats:
    return Run().rng("directions").standard_normal((columns, DIRECTIONS), np.float32).T


def cells(places: Floats, origin: Floats, copy_ranks: Indices, run: Run) -> Hashes:
    """A hash of the grid cell in which each row of projections lies, and of which copy of its row it is."""
    weights = Run().lottery(np.arange(DIRECTIONS + 1), "cells") | np.uint64(1)

    def hash_block(span: slice) -> Hashes:
        grid = np.rint((places[span].T - origin.T) * CELLS_PER_UNIT, order="C").astype(np.int64)
        terms = zip([*grid.view(np.uint64), copy_ranks[span].astype(np.uint64)], weights, strict=True)
        return np.asarray(sum(term * weight for term, weight in terms))

    return np.concatenate([np.empty(0, np.uint64), *run.map(hash_block, spans(len(places), 64))])


def sorted_by(keys: NDArray[Any], tie_break: TieBreak) -> Indices:
    """As `argsort`, with `tie_break` asked only about the entries that tie."""
    order = np.argsort(keys)
    ordered = keys[order]
    same = ordered[1:] == ordered[:-1]
    if not same.any():
        return order
    places = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    tied, together = order[places], same[places[:-1]]
    # A key that separates no tie would cost a sort for nothing.
    telling = [key for key in tie_break(tied) if (together & (key[1:] != key[:-1])).any()]
    order[places] = tied[np.lexsort([*reversed(telling), ordered[places]])]
    return order


def ranks_in_runs(ordered: Hashes) -> Indices:
    """For each entry of a sorted array, how many equal ones come before it."""
    positions = np.arange(len(ordered))
    return np.asarray(positions - np.maximum.accumulate(positions * (ordered != np.roll(ordered, 1))))


def made_distinct(keys: Hashes, tie_break: TieBreak) -> Hashes:
    """Of equal keys, the first by `tie_break` stays, and each later one is raised by its rank among them."""
    tied = np.flatnonzero(repeated(keys))
    if not len(tied):
        return keys
    tied = tied[sorted_by(keys[tied], lambda some: tie_break(tied[some]))]
    distinct = keys.copy()
    distinct[tied] += ranks_in_runs(keys[tied]).astype(np.uint64)
    return distinct
