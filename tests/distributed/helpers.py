"""One problem, asked of one machine and of the cluster."""

from itertools import pairwise

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from querypick import distributed
from tests.features.test_text import TOPICS, questions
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
        return write_parts(path, self.table if table is None else table, edges, **options)

    def expected_rows(self, strategy, **fields):
        return self.pool[pick(strategy, **self.problem, **fields).indices].tolist()


class Tickets:
    """A table of texts, numbers, a category and a date, with three kinds of label in every fifth row."""

    def __init__(self, rows=300):
        rng = np.random.default_rng(1)
        texts, topics = questions(rows)
        days = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D")
        self.cells = texts.assign(
            amount=np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50, 9, rows)),
            city=rng.choice(["Oslo", "Lima", "Pune"], rows),
            opened=days.strftime("%Y-%m-%d"),
        )
        self.is_labeled = np.arange(rows) % 5 == 0
        self.pool = np.flatnonzero(~self.is_labeled)
        names = np.array(list(TOPICS))[topics].tolist()
        abroad = (self.cells["city"] == "Lima").tolist()
        self.truth = {
            "classification": names,
            "regression": (10 * topics + 5 * np.array(abroad) + rng.normal(0, 0.3, rows)).tolist(),
            "multilabel": [["cards"] * (not a) + ["abroad"] * b for a, b in zip(topics, abroad, strict=True)],
        }

    def table(self, task="classification", **changed):
        labels = pa.array(self.truth[task], mask=~self.is_labeled)
        cells = pa.Table.from_pandas(self.cells.assign(**changed), preserve_index=False)
        ids = pa.array(f"t-{row}" for row in range(len(cells)))
        return cells.append_column("ticket", ids).append_column("label", labels)

    def write(self, path, edges=(0, 0, 120, 121, 300), task="classification", **changed):
        return write_parts(path, self.table(task, **changed), edges)

    def with_cell(self, column, row, cell):
        return {column: self.cells[column].astype(str).mask(self.cells.index == row, cell)}

    def for_one_machine(self, task="classification"):
        labels = [self.truth[task][row] for row in np.flatnonzero(self.is_labeled)]
        cells = {"unlabeled": self.cells[~self.is_labeled], "labeled": self.cells[self.is_labeled]}
        return cells | {"labels": labels, "task": task}


def write_parts(path, table, edges, **options):
    path.mkdir(exist_ok=True)
    for number, (start, stop) in enumerate(pairwise(edges)):
        pq.write_table(table[start:stop], path / f"part-{number}.parquet", **options)
    return path
