"""The `auto` classifier: six members, weighed by how well each predicts labels that it has not seen.

docs/model.md says what each member is for, and what it costs.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.special import softmax

from querypick.common.choices import ClassifierName
from querypick.strategies.models import graph
from querypick.strategies.models.classifiers import Classifier
from querypick.strategies.models.extra_trees import extra_trees
from querypick.strategies.models.member import Member, cross_fitted, one_hot
from querypick.strategies.models.prior import hints
from querypick.strategies.models.relevance import column_factors, group_factors, whitening
from querypick.strategies.models.ridge import MAX_CENTRES, View, evenly, kernel_ridge, linear_ridge, matern
from querypick.strategies.models.stacking import stacked_weights
from querypick.strategies.models.views import (
    in_use,
    scaled,
    short_tailed,
    unchanged,
    varying_columns,
)
from querypick.strategies.numerics.arrays import Floats, Indices, Mask, Matrix
from querypick.strategies.numerics.blocks import BLOCK_CELLS, map_rows, row_width, stack
from querypick.strategies.run import Run, single_threaded_blas
from querypick.strategies.space.copies import fingerprints
from querypick.strategies.space.order import labeled_order

STACKED_ROWS = 4096
MAX_WHITENED_COLUMNS = 256
MAX_WEIGHED_COLUMNS = 2048
# Labels x (classes - 1). With less, held-out scores cannot tell a sharp fit from a fit to noise.
SHARP_EVIDENCE = 128
MEMBERS = ("linear", "short-tailed linear", "smooth kernel", "sharp kernel", "trees", "graph")


class Ensemble:
    """A fitted model, which is the same in whatever order the rows come, and on any number of threads.

    Rows are in units of the data's scale. It learns from a seeded sample of `labeled` and `unlabeled`
    together, so the sample stays the same when a row moves from one to the other. `column_groups` numbers the
    source of each dense column, and `varying` marks those that are not constant. `prior` is the labeled rows'
    part of `prior.class_prior`. Without one, two classes must be labeled, and the others get probability 0.
    """

    def __init__(
        self,
        labeled: Matrix,
        labels: Indices,
        class_count: int,
        run: Run,
        *,
        unlabeled: Matrix | None = None,
        column_groups: Indices | None = None,
        varying: Mask | None = None,
        prior: Floats | None = None,
    ) -> None:
        self._class_count, self._run = class_count, run
        labeled = labeled.astype(np.float32, copy=False)
        parts = [labeled] if unlabeled is None else [labeled, unlabeled.astype(np.float32, copy=False)]
        self._order = labeled_order(labeled, labels, varying, run)
        labeled, labels = labeled[self._order], labels[self._order]
        self._prior = None if prior is None else prior[self._order]
        # Numbered as they appear, so that the order of the classes does not count either.
        seen = labels[np.sort(np.unique(labels, return_index=True)[1])]
        self._classes = seen if prior is None else np.r_[seen, np.setdiff1d(np.arange(class_count), seen)]
        places = np.zeros(class_count, np.intp)
        places[seen] = np.arange(len(seen))
        self._codes = places[labels]
        self._counts = np.bincount(self._codes, minlength=len(self._classes))
        self._view: View = unchanged
        self._members: dict[str, Member] = {}
        with single_threaded_blas():
            if len(seen) > 1:
                nodes = graph.landmarks(parts, run, varying)
                self._view = _common_view(nodes, labeled, self._codes, column_groups, run)
                for name, member in _members(self._view(nodes), self._view(labeled), self._codes, run):
                    self._members[name] = member
                    run.report("fitting the classifier", MEMBERS.index(name) + 1, len(MEMBERS))
            self._weigh()

    @property
    def shares(self) -> dict[str, float]:
        """The members in use, and each one's share of their weight."""
        weights = self._weights[: len(self._members)]
        return dict(zip(self._members, (weights / weights.sum()).tolist(), strict=True))

    def probabilities(self, features: Matrix, prior: Floats | None = None) -> Floats:
        """Of any rows, seen before or not. `prior` is theirs, if the model was given one."""
        features = features.astype(np.float32, copy=False)
        # BLAS rounds a row by its place in a block, so distinct rows are scored in the order of their hashes.
        _, distinct, places = np.unique(
            fingerprints(features, self._run), return_index=True, return_inverse=True
        )

        def tables(span: slice) -> Iterator[Floats]:
            rows = self._view(features[distinct[span]])
            for member in self._members.values():
                self._run.check()
                yield member.scores(rows)
            if prior is not None:
                yield from hints(prior[distinct[span]][:, self._classes], self._counts)

        return self._combined(tables, len(distinct), row_width(features))[places]

    def held_out(self) -> Floats:
        """Of the labeled rows, in the order given, from members that did not see the row's own label."""
        places = np.argsort(self._order)
        return self._combined(lambda span: self._held_out_tables(places[span]), len(places), 1)

    def _held_out_tables(self, rows: Indices) -> Iterator[Floats]:
        for member in self._members.values():
            self._run.check()
            yield member.held_out(rows) if len(rows) else np.empty((0, 0), np.float32)
        if self._prior is not None:
            others = self._counts - one_hot(self._codes[rows], len(self._counts)).astype(np.intp)
            yield from hints(self._prior[rows][:, self._classes], others)

    def _weigh(self) -> None:
        classes, alone = len(self._classes), self._counts[self._codes] == 1
        # Only a prior can predict a class's only label once it is held out. Without one, such labels say
        # how many rows belong to classes that have none (Good-Turing), which makes every row less sure.
        rows = np.flatnonzero(~alone) if self._prior is None else np.arange(len(alone))
        self._unsure = np.float32((len(alone) - len(rows)) / (len(alone) + classes))
        rows = rows[evenly(len(rows), min(STACKED_ROWS, BLOCK_CELLS // classes))]
        tables = list(self._held_out_tables(rows))
        scores = np.zeros((len(tables), len(rows), classes), np.float32)
        for padded, table in zip(scores, tables, strict=True):
            padded[:, : table.shape[1]] = table
        weights = stacked_weights(scores, self._codes[rows], len(self._members), self._run)
        used = zip(self._members.items(), weights, strict=False)
        self._members = {name: member for (name, member), weight in used if weight}
        self._weights = weights[weights > 0]

    def _combined(self, tables: Callable[[slice], Iterator[Floats]], rows: int, width: int) -> Floats:
        def combine(span: slice) -> Floats:
            count, classes = span.stop - span.start, len(self._classes)
            logits, output = (
                np.zeros((count, classes), np.float32),
                np.zeros((count, self._class_count), np.float32),
            )
            for weight, table in zip(self._weights, tables(span) if count else (), strict=False):
                logits[:, : table.shape[1]] += weight * table
            output[:, self._classes] = (1 - self._unsure) * softmax(logits, axis=1) + self._unsure / classes
            return output

        width = max(self._class_count, width // 2, min(len(self._codes), MAX_CENTRES) // 4, 128)
        with single_threaded_blas():
            return map_rows(combine, rows, width, self._run)


def fit_classifier(
    name: ClassifierName,
    labeled: Matrix,
    labels: Indices,
    class_count: int,
    run: Run,
    *,
    unlabeled: Matrix | None = None,
    varying: Mask | None = None,
    prior: Floats | None = None,
) -> Classifier | Ensemble:
    """The model of this name. Only `auto` reads the keyword arguments."""
    if name != "auto":
        return Classifier(name, labeled, labels, class_count, run)
    return Ensemble(
        labeled,
        labels,
        class_count,
        run,
        unlabeled=unlabeled,
        varying=varying,
        prior=prior,
    )


def _common_view(nodes: Matrix, labeled: Matrix, codes: Indices, groups: Indices | None, run: Run) -> View:
    """What all members see: the columns in use, with those beside an embedding weighed by the labels."""
    factors = (
        None
        if groups is None or sparse.issparse(nodes)
        else group_factors(nodes, labeled, codes, groups, run)
    )
    if factors is None:
        return in_use(nodes, labeled)
    columns = varying_columns(stack(nodes, labeled))
    return scaled(lambda rows: (rows * factors).take(columns, axis=1), nodes)


def _members(nodes: Matrix, labeled: Matrix, codes: Indices, run: Run) -> Iterator[tuple[str, Member]]:
    dense, columns = not sparse.issparse(nodes), labeled.shape[1]
    tamed = scaled(short_tailed(nodes), nodes) if dense else unchanged

    def kernel(view: View, spread: float, penalty: float) -> Member:
        return kernel_ridge(matern, scaled(view, nodes, spread), labeled, codes, penalty, run)

    def logistic(taught: Mask) -> Member:
        model = Classifier("logistic", labeled[taught], codes[taught], int(codes.max()) + 1, run)
        return Member(model.probabilities, lambda rows: model.probabilities(labeled[rows]))

    def learned_metric(taught: Mask) -> Member:
        factors = column_factors(labeled[taught], codes[taught], run)
        if columns > MAX_WHITENED_COLUMNS:
            return kernel(lambda rows: rows * factors, 0.85, 0.01)
        metric = factors[:, None] * whitening(labeled[taught] * factors, codes[taught])
        return kernel(lambda rows: rows @ metric, 0.85, 0.01)

    if min(labeled.shape) <= MAX_CENTRES:
        yield "linear", linear_ridge(unchanged, labeled, codes, 2.0, run)
        if dense:
            yield "short-tailed linear", linear_ridge(tamed, labeled, codes, 0.5, run)
    else:
        yield "linear", cross_fitted(logistic, codes, 3)
    yield "smooth kernel", kernel(tamed, 0.87, 0.3)
    if len(codes) * codes.max() >= SHARP_EVIDENCE:
        learns = dense and columns <= MAX_WEIGHED_COLUMNS
        yield (
            "sharp kernel",
            cross_fitted(learned_metric, codes, 2) if learns else kernel(unchanged, 1.1, 0.01),
        )
    yield "trees", extra_trees(labeled, codes, run)
    if nodes.shape[0] >= graph.MIN_LANDMARKS:
        yield "graph", graph.graph_ridge(nodes, labeled, codes, run)
