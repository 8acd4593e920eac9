"""What `auto` covers when labels are tags. docs/multilabel.md says why."""

from dataclasses import dataclass

import numpy as np

from querypick.strategies.models.ridge import evenly
from querypick.strategies.models.tagger import HEIGHT, tag_order
from querypick.strategies.numerics.arrays import Floats, Indices, Mask
from querypick.strategies.numerics.blocks import (
    Embedding,
    rbf,
    row_width,
    spans,
    squared_distances,
)
from querypick.strategies.numerics.greedy import Gains
from querypick.strategies.numerics.measures import ranks
from querypick.strategies.numerics.neighbours import nearest
from querypick.strategies.numerics.once import once
from querypick.strategies.space.sphere import UnitSphere
from querypick.strategies.targets.base import LEAST_UNCERTAINTY, Guide, Problem
from querypick.strategies.targets.tags.outputs import CHANCES

FOCUS = 4  # the power of a doubt's rank, with a goal
TAG_WIDTH = 1.7  # in median distances to a label
LIKELY_ROWS = 256  # that stand for a tag
TAGS_PER_ROW = 6  # a row's gain counts only the tags that want it most
KNOWN_LABELS = 50  # so many rows make a tag half known
CERTAINTY = 12
DOUBT_SHARES = (0.2, 0.5)  # between them it is the share of tags with no label, which only exploring finds
SCALE_ROWS = 256
RANKED_ROWS = 1024
TINY = 1e-30


class SetGuide(Guide):
    """Covers the rows whose predicted set is likeliest to be wrong, for a job that counts such rows."""

    oversampling = 1 + FOCUS / 3

    def weights(self, rows: Indices, stands_for: Floats) -> Floats:
        return stands_for * self.uncertainty[rows] * ranks(self.problem.doubts[rows], stands_for) ** FOCUS

    def embedding(self, sample: Indices) -> Embedding:
        return UnitSphere.fit(self.problem.points[sample], HEIGHT)


class TagGuide(Guide):
    """Covers each tag's likely rows with rows that have the tag, and rare tags first.

        gain(z) = sum_t worth_t(z) / (1 + n_t) * cover_t(z) + a share of the usual coverage of doubt
        worth_t = p_t^2 (1 - p_t n_t / (n_t + 50)) (1 - p_t^12)

    p_t is the chance of tag t, and n_t counts its labeled rows and those expected among the picks, so tags
    take turns. cover_t is what z adds to the mean kernel from the tag's likely rows to the nearest with it.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._chances = problem.outputs[CHANCES]
        self._counts = problem.labels.sum(axis=0)

    @once
    def priority(self) -> Floats:
        """A row's worth to the tag that wants it most, once the rows that it prefers have had their turn."""
        best, first = np.zeros(self.problem.size), max(self.problem.size - RANKED_ROWS, 0)
        for chances, count, known in zip(
            self._chances.T, self._counts, familiarity(self.problem.labels), strict=True
        ):
            self.problem.run.check()
            values = worth(chances, known)
            leading = np.sort(np.partition(values, first)[first:])
            ahead, rows = np.full(len(values), len(leading)), np.flatnonzero(values > leading[0])
            ahead[rows] -= np.searchsorted(leading, values[rows]) + 1
            np.maximum(best, values / (1 + count + ahead), out=best)
        return best

    @once
    def uncertainty(self) -> Floats:
        """Each tag's likely rows get as large a share of a sample as any other's."""
        chances, size = self._chances, self.problem.size
        means = np.maximum(chances.mean(axis=0, dtype=np.float64), 1 / size).astype(np.float32)
        lifts = self.problem.measure(lambda block: (block[CHANCES] / means).max(axis=1))
        return np.asarray(LEAST_UNCERTAINTY + self.problem.doubts + lifts)

    def weights(self, rows: Indices, stands_for: Floats) -> Floats:
        return stands_for * self._doubts(rows)

    def embedding(self, sample: Indices) -> Embedding:
        self._embed = UnitSphere.fit(self.problem.points[sample], HEIGHT)
        return self._embed

    def width(self, usual: float) -> float:
        self._width = TAG_WIDTH * usual
        return usual

    def gains(self, coverage: Gains, rows: Indices, weights: Floats, picked: Indices) -> Gains:
        tags = TagCover(self.problem, rows, weights / self._doubts(rows), self._embed, self._width)
        for row in np.r_[self.problem.pending, picked]:
            self.problem.run.check()
            tags.commit(row)
        # The two terms are put on one scale by the best that each finds among some likely winners.
        leading = rows[np.argsort(-self.priority[rows], kind="stable")[:SCALE_ROWS]]
        some = np.r_[leading, rows[evenly(len(rows), SCALE_ROWS)]]
        best_tags, best_coverage = (max(float(part.evaluate(some).max()), TINY) for part in (tags, coverage))
        share = float(np.clip(np.mean(self._counts == 0), *DOUBT_SHARES))
        return Blend((tags, coverage), ((1 - share) * best_coverage / best_tags, share))

    def _doubts(self, rows: Indices) -> Floats:
        return LEAST_UNCERTAINTY + self.problem.doubts[rows]


def familiarity(labels: Mask) -> Floats:
    """From 0 to 1 for each tag. A model that comes with no labels has learned its tags elsewhere."""
    counts = labels.sum(axis=0)
    return np.asarray(counts / (counts + KNOWN_LABELS) if len(labels) else np.ones(len(counts)), np.float32)


def worth(chances: Floats, known: Floats) -> Floats:
    """A tag with few rows needs likely ones, and a well `known` tag those that its model might miss.

    A model that is certain learns nothing from the label, however few there are.
    """
    certainty = np.maximum(chances, 0.1) ** CERTAINTY  # the floor avoids denormals
    return np.asarray(chances**2 * (1 - known * chances) * (1 - certainty))


class TagCover:
    """The first term of `TagGuide`'s gain, over `rows` that stand for `weights` of the pool's."""

    def __init__(
        self, problem: Problem, rows: Indices, weights: Floats, embed: Embedding, width: float
    ) -> None:
        self._problem, self._embed, self._width = problem, embed, width
        chances = problem.outputs[CHANCES][rows]
        self._tags = tag_order([problem.labels, chances], problem.run)
        chances, labels = chances[:, self._tags].T, problem.labels[:, self._tags].T
        likely = np.argsort(-chances, axis=1, kind="stable")[:, :LIKELY_ROWS]
        masses = np.take_along_axis(chances, likely, axis=1) * weights[likely]
        self._weights = (masses / np.maximum(masses.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
        used, places = np.unique(likely, return_inverse=True)
        self._points, self._likely = embed(problem.points[rows[used]]), places.reshape(likely.shape)
        self._counts, self._known = labels.sum(axis=1), familiarity(labels.T)
        self._expected = 1.0 + self._counts
        labeled = embed(problem.labeled)
        distances = [
            nearest(self._points[own], labeled[np.flatnonzero(has)], problem.run)
            for own, has in zip(self._likely, labels, strict=True)
        ]
        self._covered = rbf(np.square(distances, dtype=np.float32), width)

    def evaluate(self, rows: Indices) -> Floats:
        def gains(span: slice) -> Floats:
            _, tags, worths, kernels = self._view(rows[span])
            kernels -= self._covered[tags]
            added = np.einsum("itx,itx->it", np.maximum(kernels, 0, out=kernels), self._weights[tags])
            return np.asarray((added * worths / self._expected[tags]).sum(axis=1))

        width = max(
            len(self._points), 2 * TAGS_PER_ROW * LIKELY_ROWS, len(self._tags), row_width(self._points.matrix)
        )
        return np.concatenate(self._problem.run.map(gains, spans(len(rows), width)))

    def commit(self, row: int) -> None:
        """It covers in full the tag that it is picked for, since a row like it would share its fate."""
        chances, tags, worths, kernels = (each[0] for each in self._view(np.array([row])))
        wants = worths / self._expected[tags]
        shares = np.maximum(chances[tags], wants == wants.max())[:, None]
        self._covered[tags] += shares * np.maximum(kernels - self._covered[tags], 0)
        self._expected += chances

    def _view(self, rows: Indices) -> tuple[Floats, Indices, Floats, Floats]:
        """Each row's chances, the tags that want it most, its worth to them, and its kernels to theirs."""
        chances = self._problem.outputs[rows][:, self._tags]
        worths = worth(chances, self._known)
        most = min(TAGS_PER_ROW, len(self._tags))
        tags = np.argpartition(-worths / (1 + self._counts), most - 1, axis=1)[:, :most]
        tile = squared_distances(self._embed(self._problem.points[rows]), self._points)
        squared = tile.take(self._likely[tags] + tile.shape[1] * np.arange(len(rows))[:, None, None])
        return chances, tags, np.take_along_axis(worths, tags, axis=1), rbf(squared, self._width)


@dataclass(frozen=True)
class Blend:
    """A weighted sum of gains."""

    parts: tuple[Gains, ...]
    weights: tuple[float, ...]

    def evaluate(self, rows: Indices) -> Floats:
        return np.asarray(
            sum(weight * part.evaluate(rows) for part, weight in zip(self.parts, self.weights, strict=True))
        )

    def commit(self, row: int) -> None:
        for part in self.parts:
            part.commit(row)
