"""One problem, asked of one machine and of the cluster."""

from itertools import pairwise

import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from querypick import distributed
from tests.strategies.helpers import pick, problem


def fitted(**sizes):
    """A problem in which the classifier has to be fitted."""
    return {name: value for name, value in problem(**sizes).items() if name != "probabilities"}


def with_copies(data, distinct, seed=0):
    """Every row becomes one of the first `distinct`, or of the labeled. Probabilities stay as they were."""
    originals = np.vstack([data["unlabeled"][:distinct], data["labeled"][:3]])
    drawn = np.random.default_rng(seed).integers(len(originals), size=len(data["unlabeled"]))
    return data | {"unlabeled": originals[drawn]}


def on_cluster(cluster, strategy, chunks, *, unlabeled, **fields):
    pool = da.from_array(unlabeled, chunks=(chunks, -1))
    return distributed.select(pool, client=cluster, strategy=strategy, **fields)


def assert_same(picks, expected):
    assert picks.indices.tolist() == expected.indices.tolist()
    np.testing.assert_allclose(picks.scores, expected.scores, rtol=1e-4, atol=1e-6)
    assert picks.warnings == expected.warnings
    for name in ("exact", "fell_back", "scaling", "scale", "classifier"):
        assert getattr(picks, name) == getattr(expected, name), name
    for name, value in expected.strategy:
        assert picks.params[name] == value or np.isclose(picks.params[name], value), name
    assert (picks.masses is None) == (expected.masses is None)
    for name, masses in vars(expected.masses).items() if expected.masses else ():
        np.testing.assert_allclose(getattr(picks.masses, name), masses, atol=1e-5)


def check_equal_picks(cluster, strategy, chunks, **fields):
    expected = pick(strategy, **fields)
    picks = on_cluster(cluster, strategy, chunks, **fields)
    assert_same(picks, expected)
    return picks


def lists(matrix):
    return pa.array(list(matrix), pa.list_(pa.from_numpy_dtype(matrix.dtype)))


class Folder:
    """A table of embeddings whose every tenth row is labeled, and the same problem for one machine."""

    def __init__(self, rows=240, columns=6):
        self.features = problem(rows=rows, labeled=0, columns=columns)["unlabeled"].astype(np.float32)
        self.pool = np.flatnonzero(np.arange(rows) % 10)
        labels = [None if row % 10 else "abc"[row % 3] for row in range(rows)]
        ids = [f"item-{row}" for row in range(rows)]
        self.table = pa.table({"id": ids, "vector": lists(self.features), "label": labels})
        self.problem = {
            "unlabeled": self.features[self.pool],
            "labeled": self.features[::10],
            "labels": np.arange(0, rows, 10) % 3,
        }

    def write(self, path, edges=(0, 100, 170, 240), table=None, **options):
        path.mkdir(exist_ok=True)
        table = self.table if table is None else table
        for number, (start, stop) in enumerate(pairwise(edges)):
            pq.write_table(table[start:stop], path / f"part-{number}.parquet", **options)
        return path

    def expected_rows(self, strategy, **fields):
        return self.pool[pick(strategy, **self.problem, **fields).indices].tolist()
