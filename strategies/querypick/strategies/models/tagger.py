"""The default model of tags: members that fit all tags at once, weighed and calibrated on held-out scores.

docs/multilabel.md says what each part is for.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit

from querypick.strategies.models import graph
from querypick.strategies.models.extra_trees import tag_trees
from querypick.strategies.models.member import Member
from querypick.strategies.models.ridge import MAX_CENTRES, evenly, kernel_ridge, linear_ridge, matern
from querypick.strategies.models.tag_odds import TagOdds, TagSets, base_rates
from querypick.strategies.models.views import TYPICAL_ROWS, in_use, scaled, short_tailed, unchanged
from querypick.strategies.numerics.arrays import Floats, Indices, Mask, Matrix
from querypick.strategies.numerics.blocks import BLOCK_CELLS, Points, map_rows, row_width
from querypick.strategies.run import Run, single_threaded_blas
from querypick.strategies.space.copies import fingerprints
from querypick.strategies.space.sphere import UnitSphere

STACKED_ROWS = 4096
LEAST_SHARE = 0.1
HEIGHT = 0.25
LEAST_SPREAD = 1e-3  # of a tag's scores
FADING_LABELS = 3  # so many rows with a tag halve the say of its name
MEMBERS = ("linear", "smooth kernel", "sharp kernel", "trees", "graph")


class Tagger:
    """A fitted model, which is the same in whatever order the tags and the unlabeled rows come.

    Rows are in units of the data's scale, and the labeled ones are sorted by content. `labels` is labeled
    rows x tags, and `prior` is those rows' part of `prior.tag_prior`.
    """

    def __init__(
        self,
        labeled: Matrix,
        labels: Mask,
        run: Run,
        *,
        unlabeled: Matrix | None = None,
        varying: Mask | None = None,
        prior: Floats | None = None,
    ) -> None:
        self._run, self._tags = run, tag_order([labels] if prior is None else [labels, prior], run)
        labels, self._prior = labels[:, self._tags], None if prior is None else prior[:, self._tags]
        self._labels, self._counts = labels, labels.sum(axis=0)
        self._varied = np.flatnonzero((self._counts > 0) & (self._counts < len(labels)))
        self._members: list[Member] = []
        with single_threaded_blas():
            if len(self._varied):
                parts = [labeled] if unlabeled is None else [labeled, unlabeled]
                self._fit(graph.landmarks(parts, run, varying), labeled)
            self._weigh()

    def outputs(self, features: Matrix, prior: Floats | None = None) -> Floats:
        """Rows x (tags + 2): each tag's chance, and then the columns of `TagSets`."""
        # BLAS rounds a row by its place in a block, so distinct rows are scored in the order of their hashes.
        _, distinct, places = np.unique(
            fingerprints(features, self._run), return_index=True, return_inverse=True
        )
        columns = np.argsort(self._tags)

        def block(span: slice) -> Floats:
            rows = distinct[span]
            seen = self._view(features[rows]) if self._members else None
            scores = [member.scores(seen) for member in self._members]
            named = None if prior is None else prior[rows][:, self._tags]
            chances = expit(self._odds(self._tables(len(rows), scores, named, self._counts)))
            return np.hstack([chances[:, columns], self._sets(chances)])

        width = max(2 * len(columns), row_width(features) // 2, min(len(self._labels), MAX_CENTRES) // 4, 128)
        with single_threaded_blas():
            return map_rows(block, len(distinct), width, self._run)[places]

    def held_out(self) -> Floats:
        """The labeled rows' chances, from members that did not see the row's own label."""
        rows, columns = np.arange(len(self._labels)), np.argsort(self._tags)

        def block(span: slice) -> Floats:
            return np.asarray(expit(self._odds(self._held_out_tables(rows[span])))[:, columns])

        with single_threaded_blas():
            return map_rows(block, len(rows), max(2 * len(columns), MAX_CENTRES // 4), self._run)

    def _fit(self, nodes: Matrix, labeled: Matrix) -> None:
        self._view = in_use(nodes, labeled)
        nodes, targets = self._view(nodes), self._labels[:, self._varied].astype(np.float32)
        self._rates = targets.mean(axis=0)
        targets -= self._rates
        for member in _members(nodes, self._view(labeled), targets, self._run):
            self._members.append(member)
            self._run.report("fitting the classifier", len(self._members), len(MEMBERS))
        typical = nodes[evenly(nodes.shape[0], TYPICAL_ROWS)]
        scores = np.array([member.scores(typical) for member in self._members])
        self._centres = scores.mean(axis=1)
        self._spreads = np.maximum(scores.std(axis=1), LEAST_SPREAD)

    def _weigh(self) -> None:
        """A member with a small share is dropped, so that nobody waits for its scores."""
        labels, members = self._labels, len(self._members)
        rows = evenly(len(labels), min(STACKED_ROWS, BLOCK_CELLS // 4 // labels.shape[1]))
        tables = self._held_out_tables(rows)
        self._odds = TagOdds(tables, members, labels[rows], base_rates(labels), self._run)
        kept = np.flatnonzero(self._odds.shares >= LEAST_SHARE)
        if len(kept) < members:
            self._members = [self._members[index] for index in kept]
            self._centres, self._spreads = self._centres[kept], self._spreads[kept]
            self._weigh()
        else:
            self._sets = TagSets(expit(self._odds(tables)), labels[rows])

    def _held_out_tables(self, rows: Indices) -> Floats:
        scores = [member.held_out(rows) for member in self._members]
        # Without a row, a tag's mean moves against that row's label, which would pass for a signal reversed.
        if scores:
            shift = (self._labels[rows][:, self._varied] - self._rates) / (len(self._labels) - 1)
            scores = [table + shift for table in scores]
        named = None if self._prior is None else self._prior[rows]
        return self._tables(len(rows), scores, named, self._counts - self._labels[rows])

    def _tables(self, rows: int, scores: list[Floats], named: Floats | None, counts: Indices) -> Floats:
        """Tables x rows x tags: each member's standard scores, the best other tag's score, and the prior."""
        self._run.check()
        tables = np.zeros((len(scores) + (1 if named is None else 3), rows, len(self._tags)), np.float32)
        for index, table in enumerate(scores):
            tables[index][:, self._varied] = (table - self._centres[index]) / self._spreads[index]
        if len(self._varied) > 1:
            tables[len(scores)][:, self._varied] = _best_rival(np.mean(scores, axis=0) + self._rates)
        if named is not None:
            tables[-2], tables[-1] = named, named * (FADING_LABELS / (FADING_LABELS + counts))
        return tables


def tag_order(tables: Sequence[Matrix], run: Run) -> Indices:
    """The tags, sorted by their columns in these tables, so that no sum or tie depends on how they came."""
    columns = np.ascontiguousarray(np.vstack(tables).T, np.float32)
    return np.argsort(fingerprints(columns, run), kind="stable") if columns.size else np.arange(len(columns))


def _best_rival(scores: Floats) -> Floats:
    second, first = np.hsplit(np.partition(scores, -2, axis=1)[:, -2:], 2)
    return np.asarray(4 * (np.where(scores == first, second, first) - 0.5))


def _members(nodes: Matrix, labeled: Matrix, targets: Floats, run: Run) -> Iterator[Member]:
    tamed = unchanged if sparse.issparse(nodes) else scaled(short_tailed(nodes), nodes)
    sphere = UnitSphere.fit(Points.of(nodes), HEIGHT)
    if min(labeled.shape) <= MAX_CENTRES:
        yield linear_ridge(unchanged, labeled, targets, 1.0, run)
    yield kernel_ridge(matern, scaled(tamed, nodes, 0.87), labeled, targets, 0.3, run)
    yield kernel_ridge(matern, lambda rows: 1.5 * sphere(Points.of(rows)).values, labeled, targets, 0.05, run)
    yield tag_trees(labeled, targets, run)
    if nodes.shape[0] >= graph.MIN_LANDMARKS:
        yield graph.graph_ridge(nodes, labeled, targets, run)
