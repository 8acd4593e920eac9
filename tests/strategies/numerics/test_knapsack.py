import numpy as np
import pytest

from querypick.strategies.numerics.knapsack import knapsack


def best_worth(worths, costs, limit, count):
    """The textbook table, for whole costs."""
    table = np.zeros((count + 1, limit + 1))
    for worth, cost in zip(worths[costs <= limit], costs[costs <= limit], strict=True):
        table[1:, cost:] = np.maximum(table[1:, cost:], table[:-1, : limit + 1 - cost] + worth)
    return table[count, limit]


@pytest.mark.parametrize("size", [12, 60, 400])
def test_it_matches_dynamic_programming(size):
    rng = np.random.default_rng(size)
    for trial in range(30):
        spread = np.ceil(rng.lognormal(2, 1, size)).astype(int)
        costs = [rng.integers(0, 60, size), rng.choice([3, 40], size), spread][trial % 3]
        noise = rng.random(size)
        worths = [noise, noise**8, costs + 5.0, costs * 1.0, costs * (0.9 + noise / 5)][trial % 5]
        limit, count = rng.integers(20, 500), rng.choice([3, 10, 40, 170])
        taken = knapsack(worths, costs.astype(float), limit, count)
        assert costs[taken].sum() <= limit
        assert len(set(taken)) == len(taken) <= count
        least = {12: 1 - 1e-12, 60: 0.999, 400: 0.98}[size]
        assert worths[taken].sum() >= least * best_worth(worths, costs, limit, count)


def test_a_dear_entry_beats_a_crowd_of_bargains():
    worths, costs = np.append(np.full(1000, 0.02), 100), np.append(np.full(1000, 0.01), 100)
    assert knapsack(worths, costs, 100, 2000).tolist() == [1000]


def test_entries_of_no_worth_fill_what_is_left():
    assert knapsack(np.array([0, 1, 0, 0.0]), np.array([5, 2, 1, 1.0]), 4, 9).tolist() == [1, 2, 3]
