"""Rows of tokens, spans or boxes."""

import re
from pathlib import Path

import numpy as np
import pytest

from querypick.client import Client, QueryPickError
from querypick.engine.selection import NO_SIGNAL
from querypick.strategies.targets.items import summary, surprise
from tests.strategies.helpers import pick

READERS = ["auto", "margin", "entropy", "least_confidence"]


def binary(chances):
    return np.column_stack([chances, 1 - np.asarray(chances, float)])


def choose(rows, strategy="auto", features=None, **fields):
    counts = np.array([len(row) for row in rows])
    return pick(strategy, features, item_probabilities=np.concatenate(rows), item_counts=counts, **fields)


def tagged(seed, rows=200, classes=4):
    rng = np.random.default_rng(seed)
    return [rng.dirichlet(np.full(classes, 0.3), count) for count in rng.integers(1, 30, rows)]


DRAWS = {
    "flat": lambda rng, counts: rng.dirichlet(np.ones(3), counts.sum()),
    "mostly sure": lambda rng, counts: rng.dirichlet([8] + [0.1] * 8, counts.sum()),
    "alike within a row": lambda rng, counts: binary(np.repeat(rng.random(len(counts)), counts)),
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("given", ["nothing", "costs", "budget", "features"])
def test_picks_are_as_long_as_the_pool(draw, given):
    ratios = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        counts = rng.integers(1, 41, 600)
        rows = np.split(DRAWS[draw](rng, counts), np.cumsum(counts)[:-1])
        fields = {
            "nothing": {"batch_size": 40},
            "costs": {"batch_size": 40, "costs": counts},
            "budget": {"batch_size": None, "costs": counts, "budget": 800},
            "features": {
                "batch_size": None,
                "costs": counts,
                "budget": 800,
                "features": rng.random((600, 8)),
            },
        }[given]
        ratios.append(counts[choose(rows, **fields).indices].mean() / counts.mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)  # by the mean doubt, it is about 0.3


@pytest.mark.parametrize("count", [2, 10, 100])
def test_surprise_is_the_log_of_a_tail_chance(count):
    counts = np.repeat([2, 10, 100], 4000)
    doubts = np.random.default_rng(0).beta(0.5, 1.5, counts.sum())
    surprises = surprise(summary(doubts, counts))[counts == count]
    assert np.mean(surprises > -np.log(0.05)) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("strategy", READERS)
def test_one_doubtful_item_counts_in_a_row_of_any_length(strategy):
    rng = np.random.default_rng(0)
    rows = [binary(rng.uniform(0.99, 1, count)) for count in rng.integers(1, 60, 200)]
    for row in rows[:10]:
        row[0] = 0.5
    assert sorted(choose(rows, strategy).indices) == list(range(10))


@pytest.mark.parametrize("classes", [2, 7, 200])
def test_rows_of_one_item_rank_as_rows_of_one_class_do(classes):
    probabilities = np.random.default_rng(0).dirichlet(np.full(classes, 2 / classes), 60)
    for strategy in READERS:
        usual = pick(strategy, None, probabilities=probabilities).indices
        assert choose(probabilities[:, None], strategy).indices.tolist() == usual.tolist()


@pytest.mark.parametrize("strategy", READERS)
@pytest.mark.parametrize("features", [None, [[0], [9], [1], [1.1]]])
@pytest.mark.parametrize("fields", [{}, {"costs": np.array([1, 0, 1, 1.0]), "budget": 9}])
def test_a_row_with_no_items_ranks_last(strategy, features, fields):
    rows = [binary([0.6]), binary([]), binary([1, 1]), binary([1])]
    result = choose(rows, strategy, features, batch_size=4, **fields)
    assert result.indices[[0, 3]].tolist() == [0, 1]
    assert "1 of the last picks have no items" in result.warnings


def test_a_pool_with_no_items_is_spread_out():
    result = choose([binary([])] * 4, features=[[0], [0.1], [10], [10.1]], batch_size=2)
    assert sorted(result.indices // 2) == [0, 1]
    assert NO_SIGNAL in result.warnings


def test_features_keep_the_batch_varied():
    rng = np.random.default_rng(0)
    features = np.repeat(10 * np.eye(5), 20, axis=0) + rng.normal(0, 0.05, (100, 5))
    rows = [binary(rng.uniform(0.5, 0.6, 5) + 0.1 * (at >= 20)) for at in range(100)]
    assert (choose(rows, batch_size=5).indices < 20).all()
    assert sorted(choose(rows, features=features, batch_size=5).indices // 20) == [0, 1, 2, 3, 4]
    assert (choose(rows, features=features, batch_size=4, pending=[0]).indices >= 20).all()
    assert (choose(rows, features=features, batch_size=4, labeled=features[:1] + 0.01).indices >= 20).all()


def test_cost_counts_where_length_does_not_explain_it():
    costs = np.tile([1.0, 30.0], 100)
    assert (costs[choose(tagged(0), costs=costs, budget=20, batch_size=None).indices] == 1).all()


@pytest.mark.parametrize("strategy", ["auto", "entropy", "random"])
def test_the_order_of_rows_and_classes_leaves_no_trace(strategy):
    rows, order = tagged(1), np.random.default_rng(0).permutation(200)
    shuffled = [rows[at][:, ::-1] for at in order]
    assert order[choose(shuffled, strategy).indices].tolist() == choose(rows, strategy).indices.tolist()


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ([0.5, np.nan], "row 2, item 1, class 1 is NaN"),
        ([2.3, -1.3], "row 2, item 1, class 0 is 2.3; send probabilities, not logits"),
        ([0.3, 0.3], "row 2, item 1 sums to 0.6, not to 1; of sigmoid scores"),
    ],
)
def test_a_bad_item_is_named(item, message):
    rows = [binary(np.full(200_000, 0.7)), [], [[1, 0], item]]
    with Client.local() as client, pytest.raises(QueryPickError, match=f"(?i){message}") as error:
        client.select(item_probabilities=rows)
    assert error.value.row == 2


@pytest.mark.parametrize("page", ["spans-and-boxes.md", "costs.md"])
def test_the_last_example_of_a_page_prints_what_it_says(page, capsys):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    code = re.findall(r"```python\n(.*?)```", text, re.DOTALL)[-1]
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("  # ")[2]
