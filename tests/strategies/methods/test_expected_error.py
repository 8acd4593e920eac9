import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from querypick.engine import Query
from querypick.engine.checks import make_pool
from querypick.strategies import Run, make_strategy
from querypick.strategies.methods.expected_error import RESCORED_PICKS
from tests.strategies.helpers import naive_greedy, pick, problem


@pytest.fixture
def newton_steps(monkeypatch):
    """Treats a small pool as a large one."""
    monkeypatch.setattr("querypick.strategies.methods.expected_error.MOST_ROWS", 0)


def expected_fall(data):
    """A Newton step for each row and label, with an explicit inverse of the Hessian."""
    pool, _ = make_pool(Query(strategy=make_strategy("expected_error"), **data), Run())
    x, labeled = (np.c_[rows, np.ones(len(rows))] for rows in (pool.features, pool.labeled_features))
    p, classes = data["probabilities"], pool.class_count
    w = (1 - (p**2).sum(axis=1)) / 2
    known = pool.given_labeled_outputs
    labeled_w = w.mean() if known is None else (1 - (known**2).sum(axis=1)) / 2
    prior = np.eye(5) / (4 if classes == 2 else 8)
    second, first = np.argsort(p)[:, -2:].T
    pair = p[np.arange(len(p)), first], p[np.arange(len(p)), second]

    def score(row, chosen):
        seen = [*chosen, row]
        hessian = prior + (labeled.T * labeled_w) @ labeled + (x[seen].T * w[seen]) @ x[seen]
        direction = x @ np.linalg.solve(hessian, x[row])
        errors = []
        for residual in np.eye(classes) - p[row]:
            odds = np.log(pair[0] / pair[1]) + direction * (residual[first] - residual[second]) / 2
            errors.append(np.mean(1 - sum(pair) * expit(np.abs(odds))))
        return np.mean(1 - pair[0]) - p[row] @ errors

    return score


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(("labeled", "pending"), [(12, []), (12, [4, 6]), (0, [])])
def test_matches_explicit_newton_steps(newton_steps, classes, labeled, pending):
    data = problem(30, labeled, classes=classes)
    if pending:
        data["labeled_probabilities"] = np.random.default_rng(0).dirichlet(np.ones(classes), labeled)
    score = expected_fall(data)
    picks, scores = naive_greedy(score, 30, 6, pending)
    result = pick("expected_error", **data, pending=pending, batch_size=6, score_pool=True)
    assert list(result.indices) == picks
    np.testing.assert_allclose(result.scores, scores, atol=1e-6)
    np.testing.assert_allclose(result.pool_scores, [score(row, pending) for row in range(30)], atol=1e-6)
    assert result.exact


def test_a_long_batch_rescores_lazily_and_loses_little(newton_steps):
    data, count = problem(50, classes=2), RESCORED_PICKS + 4
    _, scores = naive_greedy(expected_fall(data), 50, count)
    result = pick("expected_error", **data, batch_size=count)
    assert result.scores.sum() == pytest.approx(scores.sum(), rel=0.05)
    assert not result.exact


def refitted_fall(data):
    """scikit-learn's model, and the score by its refits. A chosen row has every label, by its chance."""
    pool, space = make_pool(Query(strategy=make_strategy("expected_error"), **data), Run())
    unlabeled, labeled, labels = pool.features.astype(float), pool.labeled_features.astype(float), pool.labels

    def fit(rows, labels, weights=None):
        model = LogisticRegression(C=min(rows.shape[1], 30), tol=1e-10, solver="newton-cg")
        return model.fit(rows, labels, weights)

    model = fit(labeled, labels)
    p, classes = model.predict_proba(unlabeled), model.classes_

    def score(row, chosen):
        rows = np.vstack([labeled, np.repeat(unlabeled[chosen], len(classes), axis=0), unlabeled[row]])
        known = np.r_[labels, np.tile(classes, len(chosen))]
        weights = np.r_[np.ones(len(labels)), p[chosen].ravel(), 1]
        after = [fit(rows, np.r_[known, y], weights).predict_proba(unlabeled).max(axis=1) for y in classes]
        return p[row] @ np.mean(after, axis=1) - p.max(axis=1).mean()

    as_sent = model.predict_proba(space.apply(data["labeled"], Run()))
    return {"probabilities": p, "labeled_probabilities": as_sent}, score


def test_a_row_that_the_model_is_sure_of_comes_last():
    data = {"labeled": np.c_[[-1.0, 1]], "labels": [0, 1], "unlabeled": np.c_[[0.1, 1.5, -3]]}
    score = refitted_fall(data)[1]
    result = pick("expected_error", **data, batch_size=3, score_pool=True)
    np.testing.assert_allclose(result.pool_scores, [score(row, []) for row in range(3)], atol=1e-4)
    assert list(result.indices) == [1, 0, 2]


@pytest.mark.parametrize(("classes", "columns", "pending"), [(2, 4, []), (3, 4, [5]), (2, 40, [])])
def test_a_small_pool_matches_real_refits(classes, columns, pending):
    data = problem(8, 6, columns, classes) | {"scaling": "none", "probabilities": None}
    model, score = refitted_fall(data)
    first_scores = np.array([score(row, pending) for row in range(8)])
    picks = sorted(naive_greedy(score, 8, 2, pending)[0], key=lambda row: -first_scores[row])
    as_sparse = {key: sparse.csr_array(data[key]) for key in ("unlabeled", "labeled")}
    for sent, tolerance in (
        (model, 1e-6),
        (model | as_sparse, 1e-6),
        ({"probabilities": model["probabilities"]}, 3e-4),
        ({}, 3e-4),
    ):
        result = pick("expected_error", **data | sent, pending=pending, batch_size=2, score_pool=True)
        assert list(result.indices) == picks
        np.testing.assert_allclose(result.scores, first_scores[picks], atol=tolerance)
        np.testing.assert_allclose(result.pool_scores, first_scores, atol=tolerance)
        assert result.exact
