"""What the unlabeled rows teach: rows that short walks on the neighbour graph join are alike.

Random vectors, one for each landmark, are averaged over neighbours `STEPS` times. Their inner products
then approximate the graph's diffusion kernel (as in FastRP, Chen et al. 2019), at a cost linear in the
landmarks. Any other row is the weighted mean of its nearest landmarks. No label has a part in the graph.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import linalg, sparse

from querypick.strategies.models.member import Member
from querypick.strategies.models.ridge import View, evenly, kernel_ridge, matern
from querypick.strategies.numerics.arrays import Floats, Labels, Mask, Matrix
from querypick.strategies.numerics.blocks import map_rows, spans, squared_norms, stack
from querypick.strategies.run import Run
from querypick.strategies.space.copies import fingerprints
from querypick.strategies.space.order import cells, projections, sorted_by

MAX_LANDMARKS = 5120
MIN_LANDMARKS = 32
NEIGHBOURS = 10
STEPS = 16
DIMENSIONS = 128
COMPONENTS = 128  # wider rows are compared by so many principal components
MAX_SPARSE_COLUMNS = 32_768
WIDTH = 0.87
PENALTY = 0.05
GROUP = 16  # nodes that the search treats as one at first
TIE = 1e-3  # squared distances closer than this share are as good as equal


def landmarks(parts: Sequence[Matrix], run: Run, varying: Mask | None = None) -> Matrix:
    """A seeded sample of the distinct rows of all parts, which is chosen and sorted by what they hold.

    It is the same however the rows are divided, and a part's landmarks can stand in for the part.
    """
    return _drawn(reduce(stack, [_drawn(part, run, varying) for part in parts]), run, varying)


def _drawn(rows: Matrix, run: Run, varying: Mask | None) -> Matrix:
    places = projections(rows, run, varying)
    tickets = run.lottery(
        cells(places, np.zeros_like(places[:1]), np.zeros(len(places), np.intp), run), "landmarks"
    )
    ordered = np.sort(tickets)  # `np.unique` would hash them, which is ten times as slow
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    drawn = np.flatnonzero(tickets <= distinct[:MAX_LANDMARKS].max(initial=0))
    drawn = drawn[sorted_by(places[drawn, 0], lambda tied: [fingerprints(rows[drawn[tied]], run)])]
    return rows[drawn[np.sort(np.unique(tickets[drawn], return_index=True)[1])]]


def graph_ridge(nodes: Matrix, labeled: Matrix, labels: Labels, run: Run) -> Member:
    """Kernel ridge regression on the rows' places in the graph, which needs `MIN_LANDMARKS` nodes."""
    narrow = _principal_components(nodes, run)
    graph = Neighbours(narrow(nodes), run)
    places = _diffused(graph.edges(), run)

    def place(span: slice) -> Floats:
        return _unit(graph.weights(narrow(labeled[span])) @ places) / np.float32(WIDTH)

    taught = map_rows(place, len(labels), 256, run)
    member = kernel_ridge(matern, lambda rows: rows, taught, labels, PENALTY, run)
    at_nodes = map_rows(lambda span: member.scores(places[span] / np.float32(WIDTH)), len(places), 1024, run)
    return Member(lambda rows: graph.weights(narrow(rows)) @ at_nodes, member.held_out)


class Neighbours:
    """Weights on a row's nearest nodes. They fall to 0 at the first node that is left out, so that no
    rounding error, which could swap two nodes at equal distances, changes a result by more than itself.
    """

    def __init__(self, nodes: Floats, run: Run) -> None:
        self._nodes, self._run = nodes, run
        self._groups = max(-(-len(nodes) // GROUP), NEIGHBOURS + 1)
        # With a column of ones on the rows, one product gives |node|^2 - 2 row.node. The padding is far away.
        self._terms = np.zeros((nodes.shape[1] + 1, GROUP * self._groups), np.float32)
        self._terms[-1] = np.finfo(np.float32).max
        self._terms[:, : len(nodes)] = np.vstack([-2 * nodes.T, squared_norms(nodes)])

    def edges(self) -> Matrix:
        """Nodes x nodes, symmetric, with no node its own neighbour."""
        blocks = spans(len(self._nodes), self._terms.shape[1])
        directed = sparse.vstack(self._run.map(lambda span: self._search(self._nodes[span], span), blocks))
        return directed + directed.T

    def weights(self, rows: Floats) -> Matrix:
        """Rows x nodes. A row's weights sum to 1, or to less if all its nearest nodes are equally far."""
        return sparse.vstack([self._search(rows[span]) for span in spans(len(rows), self._terms.shape[1])])

    def _search(self, rows: Floats, own: slice | None = None) -> Matrix:
        count, each = len(rows), np.arange(len(rows))[:, None]
        tile = np.column_stack([rows, np.ones(count, np.float32)]) @ self._terms
        if own is not None:
            np.fill_diagonal(tile[:, own], np.inf)
        # The nearest nodes lie in the groups whose own nearest are nearest, which leaves few to sort.
        lowest = tile.reshape(count, GROUP, self._groups).min(axis=1)
        groups = np.argpartition(lowest, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1]
        nodes = (groups[:, :, None] + self._groups * np.arange(GROUP)).reshape(count, -1)
        nearest = np.argpartition(tile.take(nodes + each * tile.shape[1]), NEIGHBOURS, axis=1)
        nodes = nodes[each, nearest[:, : NEIGHBOURS + 1]]
        squared = np.maximum(tile[each, nodes] + squared_norms(rows)[:, None], 0)
        gaps = squared[:, -1:] - squared[:, :-1]
        gaps /= gaps.sum(axis=1, keepdims=True) + TIE * squared[:, -1:] + np.finfo(np.float32).tiny
        starts = NEIGHBOURS * np.arange(count + 1)
        return sparse.csr_array((gaps.ravel(), nodes[:, :-1].ravel(), starts), (count, len(self._nodes)))


def _diffused(edges: Matrix, run: Run) -> Floats:
    walk = sparse.diags_array(1 / np.maximum(edges.sum(axis=1), np.float32(TIE))) @ edges
    places = run.rng("diffusion").standard_normal((edges.shape[0], DIMENSIONS), np.float32)
    places += walk @ places  # or else walks of one parity alone would count
    for _ in range(STEPS - 1):
        run.check()
        places = walk @ places
    return _unit(places - places.mean(axis=0))


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.sqrt(squared_norms(rows)), 1e-12)[:, None])


def _principal_components(nodes: Matrix, run: Run) -> View:
    """By subspace iteration. Dense and narrow rows make the search for neighbours one quick product."""
    if sparse.issparse(nodes):
        counts = np.bincount(nodes.indices)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_SPARSE_COLUMNS])
        shared = commonest[counts[commonest] > 1]  # a column that one node has joins none
        if len(shared) < nodes.shape[1]:
            narrow = _principal_components(nodes[:, shared], run)
            return lambda rows: narrow(rows[:, shared])
    if nodes.shape[1] <= COMPONENTS:
        return lambda rows: rows.toarray() if sparse.issparse(rows) else rows
    axes = nodes[evenly(nodes.shape[0], COMPONENTS)].T
    for _ in range(2):
        run.check()
        scores = nodes @ axes
        scores = scores.toarray() if sparse.issparse(scores) else scores
        axes = nodes.T @ linalg.qr(scores, mode="economic", check_finite=False)[0]
    squares, turn = linalg.eigh((axes.T @ axes).astype(np.float64))
    axes = axes @ (turn / np.sqrt(np.maximum(squares, 1e-6 * squares[-1]))).astype(np.float32)
    return lambda rows: np.asarray(rows @ axes)
