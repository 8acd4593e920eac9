"""Costs and budgets, for every strategy."""

import itertools
import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from querypick.common.errors import InvalidInput
from querypick.strategies.registry import STRATEGIES
from tests.strategies.helpers import in_units, pick, problem

DATA = problem(rows=50)
COSTS = np.random.default_rng(0).lognormal(0, 0.7, 50)


def buy(strategy="auto", data=DATA, batch_size=None, **fields):
    return pick(strategy, **data, batch_size=batch_size, **fields)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("budget", "batch_size"), [(6.0, None), (3.0, 4), (None, 5)])
def test_every_strategy_keeps_within_both_bounds(strategy, budget, batch_size):
    barred = np.argsort(COSTS)[:4]
    result = buy(
        strategy, costs=COSTS, budget=budget, batch_size=batch_size, exclude=barred[:2], pending=barred[2:]
    )
    picks = result.indices
    assert len(set(picks) - set(barred)) == len(picks) <= (batch_size or 50)
    assert result.cost == math.fsum(COSTS[picks]) <= (budget or np.inf)
    assert np.isfinite(result.scores).all()
    assert (np.diff(result.scores) <= 0).all()
    assert result.masses is None or len(result.masses.empty) == len(picks)
    if strategy != "random" and len(picks) != batch_size:
        assert result.cost + np.delete(COSTS, [*picks, *barred]).min() > budget


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_equal_costs_change_nothing(strategy):
    plain = buy(strategy, batch_size=4)
    assert plain.cost is None
    for fields in ({"budget": 4.9}, {"costs": np.full(50, 2.5), "budget": 11}):
        result = buy(strategy, **fields)
        assert result.indices.tolist() == plain.indices.tolist()
        assert result.scores.tolist() == plain.scores.tolist()


def test_a_budget_that_the_usual_batch_fits_changes_nothing():
    assert buy(costs=COSTS, budget=99, batch_size=5).indices.tolist() == buy(batch_size=5).indices.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_per_row_scores_reach_the_best_of_all_batches(seed):
    data, costs = problem(rows=11, seed=seed), np.random.default_rng(seed).uniform(0.2, 4, 11)
    count = [2, 3, 11][seed % 3]
    result = buy("entropy", data, costs=costs, budget=6, batch_size=count, score_pool=True)
    batches = (list(rows) for size in range(count + 1) for rows in itertools.combinations(range(11), size))
    best = max(result.pool_scores[rows].sum() for rows in batches if costs[rows].sum() <= 6)
    assert result.scores.sum() == pytest.approx(best)
    assert result.scores.tolist() == result.pool_scores[result.indices].tolist()


def test_coverage_is_near_the_best_of_all_batches():
    shares = []
    for seed in range(10):
        data, costs = problem(rows=12, labeled=3, seed=seed), np.random.default_rng(seed).uniform(0.3, 4, 12)
        pool, labeled = in_units(data)
        kernel = np.exp(-cdist(pool, pool, "sqeuclidean"))
        before = np.exp(-cdist(pool, labeled, "sqeuclidean")).max(axis=1)
        count = [2, 12][seed % 2]
        batches = (rows for size in range(1, 7) for rows in itertools.combinations(range(12), size))
        gains = {
            rows: np.maximum(kernel[list(rows)].max(axis=0) - before, 0).sum()
            for rows in batches
            if costs[list(rows)].sum() <= 4 and len(rows) <= count
        }
        picks = buy("herding", data, costs=costs, budget=4, batch_size=count).indices
        shares.append(gains[tuple(sorted(picks))] / max(gains.values()))
    assert min(shares) > 0.85
    assert np.mean(shares) > 0.96


def test_one_dear_row_beats_many_bargains_that_are_worth_less():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 0.01, (100, 2)), rng.normal(5, 0.01, (60, 2))])
    costs = np.repeat([10, 0.5], [100, 60])
    result = pick("herding", rows, costs=costs, budget=10, batch_size=None, scaling="none")
    assert result.indices.tolist() < [100]
    assert len(result.indices) == 1


@pytest.mark.parametrize("strategy", ["auto", "herding", "diversity", "usbf", "quire", "variance_reduction"])
def test_of_two_like_rows_the_cheaper_is_bought(strategy):
    data = DATA | {
        "unlabeled": np.vstack([DATA["unlabeled"], DATA["unlabeled"] + 1e-3]),
        "probabilities": np.tile(DATA["probabilities"], (2, 1)),
    }
    assert (buy(strategy, data, costs=np.repeat([5.0, 1.0], 50), budget=8).indices >= 50).all()


def test_costs_alone_rank_by_worth_per_cost():
    result = buy("margin", costs=COSTS, score_pool=True)
    rates = result.pool_scores / (COSTS / COSTS.mean())
    assert result.indices.tolist() == np.argsort(-rates)[:10].tolist()
    assert result.scores == pytest.approx(rates[result.indices])


def test_random_is_blind_to_cost():
    costs = np.tile([1.0, 10.0], 25)
    order = buy("random", batch_size=50).indices
    picks = buy("random", costs=costs, budget=60).indices
    assert picks.tolist() == order[np.cumsum(costs[order]) <= 60].tolist()


@pytest.mark.parametrize("strategy", ["auto", "margin", "badge"])
def test_free_rows_are_all_taken(strategy):
    costs = np.where(np.arange(50) < 7, 0, COSTS)
    assert sorted(buy(strategy, costs=costs, budget=0).indices) == list(range(7))
    assert set(buy(strategy, costs=costs, budget=3).indices) > set(range(7))
    assert np.isfinite(buy(strategy, costs=costs).scores).all()


@pytest.mark.parametrize(("budget", "count"), [(1.0, 10), (2.0, 19), (0.3, 2), (0.1, 1)])
def test_rounding_never_overspends(budget, count):
    for last in (0.1, 9.0):
        result = buy("margin", costs=np.append(np.full(49, 0.1), last), budget=budget)
        assert len(result.indices) == count
        assert result.cost <= budget


@pytest.mark.parametrize("strategy", ["entropy", "diversity"])
def test_the_callers_own_sum_is_within_the_budget_and_little_is_lost(strategy):
    data, sets = problem(rows=9), np.array(list(itertools.product([0, 1], repeat=9)))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        costs, budget = rng.integers(12, size=9) / 10, rng.integers(11, 30) / 10
        result = buy(strategy, data, costs=costs, budget=budget, score_pool=True, classifier="logistic")
        bought = costs[result.indices]
        assert max(bought.sum(), sum(bought), result.cost) <= budget
        if strategy == "entropy":
            best = (sets @ result.pool_scores)[sets @ costs < budget - 0.01].max()
            assert result.scores.sum() >= best - 1e-9


def test_copies_wait_and_the_cheapest_stands_for_them():
    rows = np.repeat([[0.0], [1.0], [5.0]], 3, axis=0)
    costs = np.array([3, 1, 2, 2, 3, 1, 4, 5, 6.0])
    assert sorted(pick("auto", rows, costs=costs, budget=6, batch_size=None).indices) == [1, 5, 6]
    assert sorted(pick("auto", rows, costs=costs, budget=5, batch_size=None).indices) in (
        [1, 6],
        [5, 6],
        [1, 5],
    )
    result = pick("auto", rows, costs=costs, budget=8, batch_size=None)
    assert sorted(result.indices[:3]) == [1, 5, 6]
    assert result.cost == 8
    assert any("copies" in warning for warning in result.warnings)


def test_an_outlier_waits_however_cheap():
    rows = np.vstack([np.random.default_rng(0).normal(size=(200, 2)), [[90, 90]]])
    costs = np.append(np.full(200, 2.0), 0.1)
    assert 200 not in pick("diversity", rows, costs=costs, budget=9, batch_size=None).indices
    assert pick("diversity", rows, costs=costs, budget=1, batch_size=None).indices.tolist() == [200]


def test_a_budget_may_buy_the_whole_pool():
    result = buy(costs=COSTS, budget=1e6)
    assert len(result.indices) == 50
    assert result.warnings == ["the budget buys all 50 eligible rows"]


@pytest.mark.parametrize("strategy", ["auto", "margin"])
def test_row_order_and_units_leave_no_trace(strategy):
    order = np.random.default_rng(1).permutation(50)
    shuffled = DATA | {name: DATA[name][order] for name in ("unlabeled", "probabilities")}
    picks = buy(strategy, shuffled, costs=COSTS[order] * 1e6, budget=7e6).indices
    assert order[picks].tolist() == buy(strategy, costs=COSTS, budget=7).indices.tolist()


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_cost_is_named(bad):
    with pytest.raises(InvalidInput, match="costs: row 7 is") as error:
        buy(costs=np.where(np.arange(50) == 7, bad, COSTS))
    assert error.value.row == 7


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"costs": COSTS[:49]}, "49 entries for 50"),
        ({"costs": COSTS[:, None]}, "one number for each row"),
        ({"budget": -1}, "0 or more"),
        ({"budget": np.nan}, "finite"),
        ({"budget": 0.5}, "each row costs 1"),
        ({"costs": np.arange(50.0), "budget": 1.5, "exclude": [0], "pending": [1]}, "row 2, costs 2"),
    ],
)
def test_a_budget_that_makes_no_sense_is_refused(fields, message):
    with pytest.raises(InvalidInput, match=message):
        buy(**fields)
