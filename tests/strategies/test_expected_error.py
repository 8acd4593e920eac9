import numpy as np
import pytest
from scipy.special import expit

from querypick.strategies import Query, Run, make_strategy
from querypick.strategies.checks import make_pool
from querypick.strategies.expected_error import RESCORED_PICKS
from tests.strategies.helpers import naive_greedy, pick, problem


def expected_fall(data):
    """A Newton step for each row and label, with an explicit inverse of the Hessian."""
    pool, _ = make_pool(Query(strategy=make_strategy("expected_error"), **data), Run())
    x, labeled = (np.c_[rows, np.ones(len(rows))] for rows in (pool.features, pool.labeled_features))
    p, classes = data["probabilities"], pool.class_count
    w = (1 - (p**2).sum(axis=1)) / 2
    known = data.get("labeled_probabilities")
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
def test_matches_explicit_newton_steps(classes, labeled, pending):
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


def test_a_long_batch_rescores_lazily_and_loses_little():
    data, count = problem(50, classes=2), RESCORED_PICKS + 4
    _, scores = naive_greedy(expected_fall(data), 50, count)
    result = pick("expected_error", **data, batch_size=count)
    assert result.scores.sum() == pytest.approx(scores.sum(), rel=0.05)
    assert not result.exact
