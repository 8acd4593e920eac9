"""Graph density (Ebert et al. 2012)."""

import numpy as np
from pydantic import Field
from scipy import sparse

from querypick.strategies.base import Selection, Strategy
from querypick.strategies.methods.shared.shortlist import Shortlist
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import Points, rbf, reduce_distances, stack
from querypick.strategies.numerics.greedy import Ranked, lazy_greedy
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run


class GraphDensity(Strategy):
    """Picks dense rows that are not next to a labeled, pending or picked one.

    Rows are joined if either is among the other's nearest neighbours, and a row's density is the mean RBF
    weight of its edges. The score is that density less the densities of its labeled, pending and picked
    neighbours, so it can be negative.

    The paper uses the Manhattan distance, and lowers neighbours by what is left of a pick's score. The
    whole density is used here, so that the score does not depend on the order in which labels came.
    Cost: the square of the rows in the graph, which are a seeded sample in a large pool.
    """

    name = "graph_density"
    summary = "Rows in dense regions that have no labeled neighbour"
    needs_model = False

    neighbours: int = Field(10, ge=1, le=50, description="Nearest neighbours to which each row is joined")
    width: float = Field(1.0, ge=1e-3, le=1e3, description="RBF kernel width, as a multiple of the scale")
    shortlist: int = Field(
        10_000, ge=16, le=20_000, description="Most unlabeled rows in the graph, and most labeled ones"
    )

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        whole = pool.size <= self.shortlist
        graphs: list[_Graph] = []

        def choose(rows: Indices, count: int) -> Ranked:
            nodes = np.setdiff1d(np.arange(pool.size) if whole else rows, pool.pending)
            graph = _Graph(pool, pool.in_order(np.union1d(nodes, rows)), self)
            if pool.score_all and not graphs:
                graphs.append(graph)
            return lazy_greedy(pool, rows, graph.evaluate(rows), graph, count)

        shortlist = Shortlist(
            pool, batch_size, self.shortlist, part=batch_size if whole else self.shortlist // 4
        )
        return Selection(
            *shortlist.pick(choose),
            pool_scores=graphs[0].pool_scores() if graphs else None,
            exact=whole and len(pool.covered) <= self.shortlist,
            warnings=self.unused_probabilities(pool),
        )


class _Graph:
    """Its nodes are `rows` of the pool, followed by the labeled and pending rows."""

    def __init__(self, pool: Pool, rows: Indices, strategy: GraphDensity) -> None:
        self._pool = pool
        self._rows = rows
        self._node_of = np.empty(pool.size, np.intp)
        self._node_of[rows] = np.arange(len(rows))
        self._strategy = strategy
        covered = np.sort(pool.run.rng("graph").permutation(len(pool.covered))[: strategy.shortlist])
        self._nodes = Points.of(stack(pool.features[rows], pool.covered[covered].values))
        size = len(self._nodes)
        neighbours, weights = self._nearest(self._nodes, are_nodes=True)
        starts = np.arange(size + 1) * neighbours.shape[1]
        edges = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (size, size))
        self._edges = edges.maximum(edges.T).tocsr()
        self._densities = self._edges.sum(axis=1) / np.maximum(np.diff(self._edges.indptr), 1)
        self._lowering = np.where(np.arange(size) < len(rows), 0, self._densities)
        self._first_scores = self._densities - (self._edges > 0) @ self._lowering
        self._scores = self._first_scores.copy()

    def evaluate(self, rows: Indices) -> Floats:
        return np.asarray(self._scores[self._node_of[rows]])

    def commit(self, row: int) -> None:
        node = self._node_of[row]
        start, stop = self._edges.indptr[node : node + 2]
        self._scores[self._edges.indices[start:stop]] -= self._densities[node]

    def pool_scores(self) -> Floats:
        """A row outside the graph is scored by the edges to its own nearest nodes."""
        scores = np.empty(self._pool.size)
        scores[self._rows] = self._first_scores[: len(self._rows)]
        outside = np.delete(np.arange(self._pool.size), self._rows)
        for rows in np.split(outside, range(0, len(outside), 16_384))[1:]:
            neighbours, weights = self._nearest(self._pool.points[rows], are_nodes=False)
            scores[rows] = weights.mean(axis=1) - self._lowering[neighbours].sum(axis=1)
        return scores

    def _nearest(self, points: Points, *, are_nodes: bool) -> tuple[Indices, Floats]:
        count = min(self._strategy.neighbours, len(self._nodes) - are_nodes)

        def closest(span: slice, tile: Floats) -> tuple[Indices, Floats]:
            if are_nodes:
                np.fill_diagonal(tile[:, span], np.inf)
            nodes = np.argpartition(tile, max(0, count - 1), axis=1)[:, :count].copy()
            return nodes, rbf(
                np.take_along_axis(tile, nodes, axis=1).astype(np.float64), self._strategy.width
            )

        found = reduce_distances(points, self._nodes, closest, self._pool.run, "finding neighbours")
        nodes, weights = zip(*found, strict=True)
        return np.concatenate(nodes), np.concatenate(weights)
