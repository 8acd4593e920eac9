"""Every form in which people hold values, tags, items and costs reaches the engine as the same arrays."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from querypick.client import Complete, Find, QueryPickError
from querypick.engine import Answer
from querypick.engine.goals.status import Status

POOL, KNOWN = np.eye(3), np.eye(3)
VALUES = [1.5, -2.0, 40.0]
TAGS = [["b", "a"], [], ["c"]]
MATRIX = np.array([[1, 1, 0], [0, 0, 0], [0, 0, 1]])
ITEMS = [[[0.25, 0.75], [0.5, 0.5]], [], [[1.0, 0.0]]]


class Tensor:
    """As torch's, with a gradient: numpy cannot read it until it is detached."""

    def __init__(self, values):
        self._array = np.asarray(values)
        self.ndim = self._array.ndim

    def __len__(self):
        return len(self._array)

    def __iter__(self):
        return map(Tensor, self._array)

    def __array__(self, *_, **__):
        raise RuntimeError("call detach first")

    def detach(self):
        return self

    def cpu(self):
        return self._array


class Dataset:
    """As Hugging Face's: a table that numpy cannot read, and whose rows are dicts."""

    def __init__(self, columns):
        self._frame = pd.DataFrame(columns)

    @property
    def column_names(self):
        return list(self._frame)

    def __iter__(self):
        return iter(self._frame.to_dict("records"))

    def to_pandas(self):
        return self._frame


def refusal(engine, *arguments, **options):
    with pytest.raises(QueryPickError) as caught:
        engine.client.select(*arguments, **options)
    assert caught.value.code.name == "INVALID_ARGUMENT"
    return caught.value


COLUMNS = {
    "list": list,
    "tuple": tuple,
    "generator": iter,
    "pandas": lambda cells: pd.Series(cells, index=[7, 3, 5]),
    "pandas frame": lambda cells: pd.DataFrame({"y": cells}),
    "pandas on arrow": lambda cells: pa.array(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "dataset": lambda cells: Dataset({"y": cells}),
    "arrow": pa.array,
    "arrow chunks": lambda cells: pa.chunked_array([pa.array(cells)[:1], pa.array(cells)[1:]]),
}
NUMBERS = COLUMNS | {
    "float32": np.float32,
    "one column": lambda cells: np.array(cells)[:, None],
    "nullable": lambda cells: pd.array(cells, "Float64"),
    "decimals": lambda cells: list(map(Decimal, cells)),
    "tensor": Tensor,
    "tensors": lambda cells: list(map(Tensor, cells)),
}


@pytest.mark.parametrize("form", NUMBERS.values(), ids=NUMBERS)
def test_values_and_costs(engine, form):
    costs = [0.0, 2.0, 0.5]
    query = engine.receives(POOL, KNOWN, form(VALUES), task="regression", costs=form(costs), budget=2)
    assert (query.labels.tolist(), query.costs.tolist()) == (VALUES, costs)
    assert (query.task, query.budget, query.batch_size, query.classes) == ("regression", 2, None, [])


@pytest.mark.parametrize("form", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize(("tags", "classes"), [(TAGS, ["a", "b", "c"]), ([[10, 2], [], [30]], [2, 10, 30])])
def test_lists_of_tags(engine, form, tags, classes):
    picks = engine.client.select(POOL, KNOWN, form(tags), task="multilabel")
    assert engine.query.labels.dtype == bool
    assert np.array_equal(engine.query.labels, MATRIX)
    assert picks.classes == classes
    assert type(picks.classes[0]) is type(classes[0])


@pytest.mark.parametrize("row", [set, frozenset, tuple, np.array, lambda tags: 2 * tags])
def test_a_rows_tags(engine, row):
    assert np.array_equal(
        engine.receives(POOL, KNOWN, list(map(row, TAGS)), task="multilabel").labels, MATRIX
    )


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.bool_,
        np.float32,
        np.ndarray.tolist,
        list,
        Tensor,
        pd.DataFrame,
        sparse.csr_array,
        sparse.coo_matrix,
        lambda rows: list(map(Tensor, rows)),
        lambda rows: pd.Series(rows.tolist()),
    ],
)
@pytest.mark.parametrize("classes", [None, ["z", "y", "x"]])
def test_an_indicator_matrix(engine, form, classes):
    picks = engine.client.select(POOL, KNOWN, form(MATRIX), classes=classes, task="multilabel")
    assert np.array_equal(engine.query.labels, MATRIX)
    assert picks.classes == (classes or [0, 1, 2])


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table, Dataset])
def test_a_frame_names_its_tags_and_keeps_one_that_no_row_has(engine, frame):
    labels = frame({"z": [1, 0, 0], "rare": [0, 0, 0], "a": [1, 0, 1]})
    assert engine.receives(POOL, KNOWN, labels, task="multilabel").classes == ["z", "rare", "a"]
    query = engine.receives(POOL, KNOWN, labels, classes=["a", "more", "rare", "z"], task="multilabel")
    assert query.labels.tolist() == [[1, 0, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]]


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ([[0], [1], [0]], None, [[1, 0], [0, 1], [1, 0]]),
        ([[0], [0, 1], []], None, [[1, 0], [1, 1], [0, 0]]),
        ([[0, 1], [1, 0], [0, 1]], None, [[0, 1], [1, 0], [0, 1]]),
        ([[0, 1]] * 3, None, [[1, 1]] * 3),
        ([[0, 1]] * 3, ["a", "b"], [[0, 1]] * 3),
        ([[0, 1]] * 3, [0, 1, 2], [[1, 1, 0]] * 3),
        ([{0, 1}] * 3, None, [[1, 1]] * 3),
        (np.array([[0], [1], [0]]), None, [[0], [1], [0]]),
        (np.array([[0, 2], [1, 2], [0, 1]]), None, [[1, 0, 1], [0, 1, 1], [1, 1, 0]]),
    ],
)
def test_the_tags_0_and_1_are_told_from_a_matrix(engine, labels, classes, expected):
    assert (
        engine.receives(POOL, KNOWN, labels, classes=classes, task="multilabel").labels.tolist() == expected
    )


def test_tags_that_no_row_has_yet_come_from_columns_descriptions_and_the_goal(engine):
    def classes(labels, *more, **options):
        return engine.receives(POOL, KNOWN, labels, *more, task="multilabel", **options).classes

    assert classes([[0], [], [3]], np.zeros((3, 5))) == list("01234")
    assert classes(TAGS, pd.DataFrame(np.zeros((3, 4)), columns=list("dcba"))) == list("abcd")
    assert classes(TAGS, descriptions={"d": "late"}, goal=Find("e")) == list("abcde")
    assert "send `classes`" in str(
        refusal(engine, POOL, KNOWN, [[1], [], [3]], np.zeros((3, 5)), task="multilabel")
    )


@pytest.mark.parametrize(
    ("task", "labels", "row", "words"),
    [
        ("regression", [1, None, 2], 1, "is missing"),
        ("regression", np.array([1, 2, np.nan]), 2, "is missing"),
        ("regression", pd.Series([1, pd.NA, 2]), 1, "is missing"),
        ("regression", np.ma.masked_equal([1, 9, 2], 9), 1, "is missing"),
        ("regression", [1, np.inf, 2], 1, "infinite"),
        ("regression", [1, 2, "3"], 2, "'3' is not a number"),
        ("regression", [1, 2, 10**400], 2, "not a number"),
        ("regression", np.eye(3), 0, "not a number"),
        ("regression", np.array([1, 2, 3], "m8[ns]"), 0, "not a number"),
        ("multilabel", [["a"], None, []], 1, "give [] for a row that has no tag"),
        ("multilabel", pd.Series([["a"], [], np.nan]), 2, "is missing"),
        ("multilabel", pa.array([["a"], None, []]), 1, "is missing"),
        ("multilabel", [["a"], "spam", []], 1, "'spam', but a row's tags must be a list"),
        ("multilabel", np.array([4, 5, 6]), 0, "must be a list"),
        ("multilabel", [["a"], ["b", None], []], 1, "has None"),
        ("multilabel", [["a"], [""], []], 1, "has ''"),
        ("multilabel", [["a"], [], ["nan"]], 2, "stands for no label"),
        ("multilabel", [["a"], ["b"], ["a|b"]], 2, "in one tag"),
        ("multilabel", [["a"], ["b"], [3]], 2, "mixes strings and numbers"),
        ("multilabel", [[0, 1, 0], [1, 0], [0, 0, 1]], 1, "2 columns, but row 0 has 3"),
        ("multilabel", MATRIX / 2, 0, "only 0 and 1"),
        ("multilabel", 2 * MATRIX - 1, 0, "only 0 and 1"),
        (
            "multilabel",
            pd.DataFrame({"a": pd.array([1, None, 0]), "b": [True] * 3}),
            1,
            "column 'a': is missing",
        ),
        ("classification", [0.5, 1.5, 2.5], 0, 'task="regression"'),
        ("classification", TAGS, 0, 'task="multilabel"'),
        ("classification", ["a", "b", "a|b"], 2, 'task="multilabel"'),
    ],
)
def test_a_bad_label_is_refused_with_its_row(engine, task, labels, row, words):
    error = refusal(engine, POOL, KNOWN, labels, task=task)
    assert (error.field, error.row) == ("labels", row)
    assert words in str(error)


ITEM_FORMS = COLUMNS | {
    "arrays": lambda rows: list(map(np.array, rows)),
    "shaped": lambda rows: [np.reshape(row, (-1, 2)) for row in rows],
    "tensors": lambda rows: list(map(Tensor, rows)),
}


@pytest.mark.parametrize("form", ITEM_FORMS.values(), ids=ITEM_FORMS)
def test_items(engine, form):
    query = engine.receives(item_probabilities=form(ITEMS))
    assert query.item_probabilities.tolist() == [*ITEMS[0], *ITEMS[2]]
    assert query.item_counts.tolist() == [2, 0, 1]


def test_items_as_one_array_beside_labeled_rows_whose_labels_are_not_read(engine):
    items = np.full((3, 4, 2), 0.5, np.float32)
    query = engine.receives(POOL, KNOWN, [["O", "PER"], ["O"], []], item_probabilities=items)
    assert query.item_probabilities.shape == (12, 2)
    assert query.item_probabilities.dtype == np.float32
    assert query.item_counts.tolist() == [4, 4, 4]
    assert query.labels is None
    assert len(query.labeled) == 3


def test_a_pool_may_have_no_items_at_all(engine):
    query = engine.receives(item_probabilities=[[], []], classes=["a", "b"])
    assert query.item_probabilities.shape == (0, 2)
    assert query.item_counts.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ([[0.2, 0.3, 0.5]], "3 classes, but the other rows have 2"),
        ([[0.5, 0.5], [1.0]], "ragged"),
        ([0.5, 0.5], "not shape (2,); an item with one score is [score, 1 - score]"),
        ([["a", "b"]], "not text"),
        (None, "give [] for a row that has no items"),
    ],
)
@pytest.mark.parametrize("row", [0, 2])
def test_bad_items_are_refused_with_their_row(engine, odd, words, row):
    error = refusal(engine, item_probabilities=[*ITEMS[:row], odd, *ITEMS[row:]])
    assert (error.field, error.row) == ("item_probabilities", row)
    assert words in str(error)


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"task": "regresion"}, "task", "did you mean 'regression'"),
        ({"model_spread": VALUES}, "model_spread", 'is for task="regression"'),
        ({"task": "regression", "probabilities": POOL}, "probabilities", 'this call has task="regression"'),
        ({"task": "regression", "descriptions": {"a": "b"}}, "descriptions", 'task="multilabel"'),
        ({"task": "multilabel", "previous_predictions": TAGS}, "previous_predictions", "classification"),
        ({"task": "multilabel", "item_probabilities": ITEMS}, "task", "leave it out"),
        ({"item_probabilities": ITEMS, "probabilities": POOL}, "probabilities", "has item_probabilities"),
        ({"item_probabilities": ITEMS[:2]}, "item_probabilities", "2 entries for 3 unlabeled rows"),
        ({"costs": []}, "costs", "0 entries for 3 unlabeled rows"),
        ({"budget": "9"}, "budget", "must be a number"),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(engine, options, field, words):
    error = refusal(engine, POOL, **options)
    assert error.field == field
    assert words in str(error)


def test_a_regressor_alone_makes_a_pool(engine):
    assert engine.receives(task="regression", model_spread=iter(VALUES)).model_spread.tolist() == VALUES
    assert engine.receives(task="regression", member_values=MATRIX).member_values.tolist() == MATRIX.tolist()
    engine.client.review(labels=VALUES, task="regression", model_values=[1, 2, 3])
    assert engine.query.labeled_model_values.tolist() == [1, 2, 3]


def test_long_lists_and_replies_keep_their_order_across_chunks(engine):
    rng, rows = np.random.default_rng(0), 150_000
    values, tags = rng.normal(size=rows), rng.random((rows, 5)) < 0.3
    intervals = np.column_stack([values - 1, values + 2])
    engine.answer = Answer(predictions=values, intervals=intervals)
    result = engine.client.predict(task="regression", model_values=values, labels=-values)
    assert np.array_equal(engine.query.model_values, values)
    assert np.array_equal(engine.query.labels, -values)
    assert np.array_equal(result.labels, values)
    assert np.array_equal(result.intervals, intervals)
    assert result.confidence is None
    engine.answer = Answer(predictions=tags, confidence=np.ones(rows))
    result = engine.client.predict(None, None, tags[:80_000], tags / 2, task="multilabel")
    assert np.array_equal(engine.query.labels, tags[:80_000])
    assert result.intervals is None
    assert result.labels.tolist() == [[tag for tag, has in enumerate(row) if has] for row in tags.tolist()]


@pytest.mark.parametrize(
    ("task", "labels", "suggested", "expected"),
    [("regression", VALUES, [0.0, 2.5], [0.0, 2.5]), ("multilabel", TAGS, MATRIX[:2] > 0, [["a", "b"], []])],
)
def test_a_review_suggests_labels_of_the_task(engine, task, labels, suggested, expected):
    engine.answer = Answer(indices=np.array([2, 0]), scores=np.ones(2), suggested=np.array(suggested))
    suspects = engine.client.review(KNOWN, labels, task=task)
    assert (suspects.task, suspects.suggested.tolist()) == (task, expected)


def test_a_job_that_used_up_its_pool_has_empty_predictions(engine):
    engine.answer = Answer(status=Status(stage="done", labels_remaining=0, proved=0.0))
    picks = engine.client.select(POOL[:0], KNOWN, VALUES, task="regression", goal=Complete(tolerance=0.5))
    assert engine.query.is_all_labeled
    assert engine.query.goal.tolerance == 0.5
    assert (picks.predictions.shape, picks.intervals.shape) == ((0,), (0, 2))


def test_a_budget_is_held_to_the_largest_batch_by_what_it_buys(engine):
    pool, costs = np.zeros((150_000, 1)), np.full(150_000, 100.0)
    assert engine.receives(pool, costs=costs, budget=1e6).batch_size is None
    assert engine.receives(pool, budget=1e6, batch_size=5).batch_size == 5
    with pytest.raises(
        QueryPickError, match=re.escape("max_batch_size: without a batch_size, the budget buys")
    ):
        engine.client.select(pool, budget=1e6)


def test_a_server_that_passes_over_the_budget_is_found_out(engine):
    engine.answer = Answer(indices=np.array([0]), scores=np.ones(1))
    with pytest.raises(QueryPickError, match="older than the client"):
        engine.client.select(POOL, budget=5)
