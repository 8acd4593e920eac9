import numpy as np
import pytest
from scipy import optimize, stats

from querypick.engine.query import Query
from querypick.engine.selection import select
from querypick.strategies.methods.auto import Auto
from querypick.strategies.models.intervals import NORMAL, Calibration, chance_beyond
from querypick.strategies.models.metric import learned_metric
from querypick.strategies.models.regressor import HIGH, LOW, VALUE, Regressor
from querypick.strategies.models.relevance import Evidence
from querypick.strategies.models.stacking import EVENNESS_OF_VALUES, convex_weights
from querypick.strategies.models.warping import Standard, Warp
from querypick.strategies.numerics.blocks import identity
from querypick.strategies.run import Run
from querypick.strategies.targets import TARGETS
from querypick.strategies.targets.base import Problem
from querypick.strategies.targets.numbers.guide import VarianceReduction

NUMBERS = TARGETS["regression"]


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    return (x / 2).astype(np.float32), x[:, 0] + np.sin(2 * x[:, 1]) + 0.2 * rng.normal(size=rows)


def test_beside_a_callers_spread_only_the_trees_and_the_metric_are_fitted(monkeypatch):
    monkeypatch.setattr(Regressor, "_stack", None)
    x, y = sample(60)
    query = Query(
        strategy=Auto(),
        task="regression",
        unlabeled=x[20:],
        labeled=x[:20],
        labels=y[:20],
        model_spread=y[20:] ** 2,
    )
    result = select(query, Run())
    assert len(result.indices) == 10
    assert result.exact


def test_variance_reduction_is_that_of_a_refit():
    x, noise, weights = sample(40)[0], 0.1, np.arange(1.0, 41)
    problem = Problem(target=NUMBERS, run=Run(), size=40, features=x, labeled_features=x[:0])
    gains = VarianceReduction(problem, identity, problem.points[:5], np.arange(40), weights, noise)
    distances = np.linalg.norm(x[:, None] - x, axis=2).astype(np.float64)
    kernel = (1 + distances) * np.exp(-distances) + 0.3

    def variance(rows):
        solved = np.linalg.solve(kernel[np.ix_(rows, rows)] + noise * np.eye(len(rows)), kernel[rows])
        return np.average(1 - (kernel[rows] * solved).sum(axis=0) / 1.3, weights=weights)

    for row in (5, 6, 7):
        gains.commit(row)
    expected = [variance(np.r_[:8]) - variance(np.r_[:8, row]) for row in range(8, 40)]
    np.testing.assert_allclose(gains.evaluate(np.arange(8, 40)), expected, rtol=2e-3)


@pytest.mark.parametrize("transform", [np.positive, np.exp])
def test_intervals_and_chances_hold_on_new_rows(transform):
    covered, gaps = [], []
    for seed in range(8):
        x, y = sample(480, seed)
        y = transform(y)
        outputs = Regressor(x[:80], y[:80], Run(), unlabeled=x[80:]).outputs(x[80:])
        covered.append(np.mean((outputs[:, LOW] <= y[80:]) & (y[80:] <= outputs[:, HIGH])))
        values, doubts, _ = NUMBERS.predict(outputs, 0.3)
        gaps.append(doubts.mean() - NUMBERS.is_error(values, y[80:], 0.3).mean())
    assert 0.87 < np.mean(covered) < 0.95
    assert abs(np.mean(gaps)) < 0.07


def test_a_label_that_multiplies_is_fitted_on_its_logarithm():
    x = sample(400)[0]
    y = np.exp(3 * x[:, 0] - 2 * x[:, 1], dtype=np.float64)
    values = Regressor(x[:100], y[:100], Run()).outputs(x[100:])[:, VALUE]
    assert np.median(np.abs(values / y[100:] - 1)) < 0.1


@pytest.mark.parametrize("values", [[1, 2], [1, 1, 2], [3, 1, 2, 2], [0] * 11 + [1], [0] * 10 + [1] * 10])
def test_trees_that_agree_on_few_labels_give_no_absurd_interval(values):
    x, count = sample(60)[0], len(values)
    outputs = Regressor(x[:count], np.array(values, np.float64), Run(), unlabeled=x[count:]).outputs(
        x[count:]
    )
    assert (outputs[:, HIGH] - outputs[:, LOW]).max() < 20 * np.ptp(values)


def test_threads_change_no_bit():
    x, y = sample(9000)
    one, two = (Regressor(x[:40], y[:40], Run(threads=count)).outputs(x) for count in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_only_labels_that_are_far_from_normal_are_warped():
    normal = np.random.default_rng(0).normal(size=200)
    assert Warp.fit(Standard.fit(normal)(normal)).width is None
    for values in (np.exp(normal), -np.exp(normal), np.sinh(2 * normal)):
        standard = Standard.fit(values)(values).astype(np.float64)
        warp = Warp.fit(standard)
        assert abs(np.corrcoef(warp(standard), normal)[0, 1]) > 0.99
        np.testing.assert_allclose(warp.inverse(warp(standard)), standard, atol=1e-9)


def test_the_metric_finds_the_columns_that_matter():
    x, y = sample(80)
    factors = learned_metric(x, y, Run()).factors
    assert factors[:2].min() > 2 * factors[2:].max()
    evidence, logs = Evidence(x, y[:, None], np.arange(4)), np.linspace(-1, 1, 6)
    slopes = optimize.approx_fprime(logs, lambda logs: evidence.loss(logs)[0], 1e-5)
    np.testing.assert_allclose(evidence.loss(logs)[1], slopes, atol=2e-3)


def test_convex_weights_are_the_constrained_optimum():
    residuals = np.random.default_rng(0).normal(size=(50, 3)) * [1, 1.3, 2]
    found = optimize.minimize(
        lambda shares: np.square(residuals @ shares).sum() + EVENNESS_OF_VALUES * shares @ shares,
        np.full(3, 1 / 3),
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
    )
    np.testing.assert_allclose(convex_weights(residuals), found.x, atol=1e-3)


@pytest.mark.parametrize("count", [3, 9, 19, 50])
def test_a_bound_holds_nine_new_errors_in_ten(count):
    errors = np.random.default_rng(0).standard_t(3, (1000, count))
    held = 2 * stats.t.cdf([Calibration.fit(row).bound for row in errors], 3) - 1
    assert 0.89 < held.mean() < (0.92 if count >= 9 else 0.95)


def test_the_chance_of_a_normal_error_is_near_its_true_one():
    for tolerance in (0.0, 0.2, 1.0, 2.0, 3.0):
        chance = chance_beyond(tolerance, np.array([NORMAL.bound]), np.array([NORMAL.shape]))
        assert chance[0] == pytest.approx(2 * stats.norm.sf(tolerance), abs=0.035)
