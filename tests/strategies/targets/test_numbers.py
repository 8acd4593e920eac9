"""Regression, over a real channel."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from querypick.client import Complete, QueryPickError

TASK = {"task": "regression", "seed": 0}


def sample(rows, seed=0, skewed=False):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    y = x[:, 0] + np.sin(2 * x[:, 1]) + 0.2 * rng.normal(size=rows)
    return x, np.exp(y) if skewed else y


def inside(intervals, values):
    return np.mean((intervals[:, 0] <= values) & (values <= intervals[:, 1]))


def test_picks_beat_random_on_a_skewed_label(client):
    ratios = []
    for seed in range(3):
        x, y = sample(500, seed, skewed=True)
        picks = client.select(x[20:], x[:20], y[:20], batch_size=30, **TASK)
        assert not picks.fell_back
        assert (np.diff(picks.scores) <= 0).all()
        assert picks.scores[-1] > 0
        test_x, test_y = sample(1000, seed + 10, skewed=True)
        errors = [
            np.square(ExtraTreesRegressor(20, random_state=0).fit(x[rows], y[rows]).predict(test_x) - test_y)
            for rows in (np.r_[:20, 20 + picks.indices], np.r_[:50])
        ]
        ratios.append(errors[0].mean() / errors[1].mean())
    assert np.mean(ratios) < 0.85


@pytest.mark.parametrize(("unit", "offset"), [(1e250, 0), (1e-250, 0), (1.8, 1e6)])
def test_neither_order_nor_unit_leaves_a_trace(client, unit, offset):
    x, y = sample(240, skewed=True)
    order, labeled = np.random.default_rng(1).permutation(200), np.arange(40)[::-1]
    plain = client.select(x[40:], x[:40], y[:40], **TASK)
    other = client.select(x[40:][order], x[labeled], y[labeled] * unit + offset, **TASK)
    assert order[other.indices].tolist() == plain.indices.tolist()
    plain = client.predict(x[40:], x[:40], y[:40], **TASK)
    other = client.predict(x[40:], x[:40], y[:40] * unit + offset, **TASK)
    np.testing.assert_allclose((other.intervals - offset) / unit, plain.intervals, atol=1e-6)


@pytest.mark.parametrize("labels", [[], [3.0], [3.0, 3.0], [1.0, 2.0], [7.0] * 12, [0.0] * 11 + [1e15]])
def test_few_or_equal_labels_give_a_batch_and_finite_predictions(client, labels):
    x, count = sample(60)[0], len(labels)
    picks = client.select(x[count:], x[:count], labels, **TASK)
    assert len(set(picks.indices)) == 10
    assert np.isfinite(picks.scores).all()
    if labels:
        values = client.predict(x[count:], x[:count], labels, **TASK).labels
        assert np.isfinite(values).all()
        assert len(set(labels)) > 1 or (values == labels[0]).all()


def test_rows_that_are_all_equal_give_a_batch(client):
    assert len(client.select(np.ones((20, 2)), np.ones((5, 2)), np.arange(5.0), **TASK).indices) == 10


def test_sparse_rows_and_texts_are_learned_from(client):
    rng = np.random.default_rng(0)
    words = np.array(["good", "bad", *(f"word{number}" for number in range(30))])
    counts = rng.random((200, 32)) < np.r_[0.5, 0.5, np.full(30, 0.1)]
    y = 1.0 * counts[:, 0] - counts[:, 1]
    texts = [" ".join(["the", *words[row]]) for row in counts]
    wide = sparse.hstack([sparse.csr_array(counts * 1.0), sparse.csr_array((200, 100_000))], "csr")
    for rows in (texts, wide):
        assert np.std(client.predict(rows[80:], rows[:80], y[:80], **TASK).labels - y[80:]) < 0.4 * y.std()
        assert len(client.select(rows[80:], rows[:80], y[:80], **TASK).indices) == 10


def test_pending_rows_count_as_covered(client):
    x, y = sample(230)
    whole = client.select(x[30:], x[:30], y[:30], batch_size=8, **TASK).indices
    rest = client.select(x[30:], x[:30], y[:30], batch_size=4, pending=whole[:4], **TASK).indices
    assert rest.tolist() == whole[4:].tolist()


def test_a_batch_too_large_for_the_process_is_covered(client, monkeypatch):
    monkeypatch.setattr("querypick.strategies.targets.numbers.guide.BASIS_ROWS", 40)
    x, y = sample(130)
    for size in (10, 11):
        assert len(set(client.select(x[30:], x[:30], y[:30], batch_size=size, **TASK).indices)) == size


def test_the_callers_spread_steers_the_picks(client):
    x, y = sample(320)
    spread = np.where(x[20:, 3] > 0.7, 5.0, 0.1) + np.arange(300) / 1e4
    for labeled in ((), (x[:20], y[:20])):
        picks = client.select(x[20:], *labeled, model_spread=spread, **TASK)
        assert np.mean(x[20:][picks.indices, 3] > 0.5) >= 0.8
    widest = np.argsort(-spread)[:10].tolist()
    assert client.select(model_spread=spread, **TASK).indices.tolist() == widest
    members = y[20:, None] + spread[:, None] * [-1, 1]
    assert client.select(member_values=members, **TASK).indices.tolist() == widest
    assert (spread[client.select(member_values=members, strategy="committee", **TASK).indices] > 1).all()


def test_held_out_errors_correct_the_callers_spread_but_memorised_ones_do_not(client):
    rng = np.random.default_rng(0)
    x, spread = rng.normal(size=(2400, 2)), rng.uniform(0.5, 3, 2400)
    y = spread * rng.normal(size=2400)

    def coverage(claimed, **more):
        sent = {"model_values": np.zeros(2000), "model_spread": claimed[400:], **more}
        return inside(client.predict(x[400:], x[:400], y[:400], **sent, **TASK).intervals, y[400:])

    assert coverage(spread) == pytest.approx(0.9, abs=0.03)
    assert coverage(spread / 4) < 0.5
    held_out = {"labeled_model_values": np.zeros(400), "labeled_model_spread": spread[:400] / 4}
    assert coverage(spread / 4, **held_out) == pytest.approx(0.9, abs=0.04)
    assert coverage(spread, labeled_model_values=y[:400]) == coverage(spread)


def test_values_alone_serve_a_goal_and_give_no_interval(client):
    x, y = sample(100)
    picks = client.select(x, model_values=y, goal=Complete(0.1, tolerance=0.5), **TASK)
    assert len(picks.indices) == 10
    result = client.predict(x, model_values=y, **TASK)
    assert result.intervals is None
    assert result.confidence is None
    np.testing.assert_array_equal(result.labels, y)


@pytest.mark.parametrize("held_out", [False, True])
def test_review_finds_wrong_values_beside_a_huge_one(client, held_out):
    x, truth = sample(200)
    y, wrong = truth.copy(), np.arange(0, 200, 25)
    y[wrong] += [3, -3, 4, -4, 3, -3, 30, 1e9]
    sent = {"model_values": x[:, 0] + np.sin(2 * x[:, 1])} if held_out else {}
    suspects = client.review(x, y, count=12, **sent, **TASK)
    assert set(suspects.indices[:8]) == set(wrong)
    assert suspects.scores[7] > 0.5 > suspects.scores[11]
    assert np.abs(suspects.suggested - truth[suspects.indices])[:8].mean() < 0.4


@pytest.mark.parametrize(
    ("sent", "message", "row"),
    [
        ({"labels": [1, np.nan, 2]}, "missing", 1),
        ({"labels": [1, 2, np.inf]}, "inf", 2),
        ({"labels": [1e305, 2, 3]}, "at most", 0),
        ({"model_spread": [1, 1, -1, 1]}, "cannot be negative", 2),
        ({"model_values": [1, np.nan, 1, 1]}, "NaN", 1),
        ({"model_spread": [1, 1]}, "2 entries for 4", None),
        ({"member_values": np.ones((4, 1))}, "two members", None),
        ({"labeled_model_values": [1, 2, 3]}, "model_values", None),
        ({"strategy": "margin"}, "choose from.*auto", None),
    ],
)
def test_bad_input_is_named(client, sent, message, row):
    x = sample(7)[0]
    with pytest.raises((QueryPickError, ValueError), match=message) as caught:
        client.select(x[3:], x[:3], **{"labels": [1.0, 2.0, 3.0], **sent}, **TASK)
    assert row is None or getattr(caught.value, "row", None) == row or f"row {row}" in str(caught.value)


def test_the_example_in_the_docs_runs(capsys):
    page = (Path(__file__).parents[3] / "docs/regression.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert 80 <= int(capsys.readouterr().out.partition("%")[0]) <= 98
