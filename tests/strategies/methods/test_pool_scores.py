import numpy as np
import pytest

from querypick.client import Client
from querypick.strategies.methods.shared import coverage
from querypick.strategies.numerics import boxes


@pytest.mark.parametrize(("strategy", "rows"), [("auto", 60), ("auto", 5000), ("usbf", 300)])
def test_leaving_out_the_masses_changes_no_score_and_no_outlier(strategy, rows):
    rng = np.random.default_rng(0)
    pool, labeled = rng.standard_t(2, (rows, 10)), rng.normal(size=(20, 10))
    pool[:2], pool[2], pool[3] = 40, -40, labeled[0]
    with Client.local() as client:
        full, brief = (
            client.select(
                pool,
                labeled,
                labeled[:, 0] > 0,
                strategy=strategy,
                classifier="logistic",
                score_pool=True,
                omit_pool_masses=omit,
            )
            for omit in (False, True)
        )
    assert brief.pool_masses is None
    assert brief.pool_outliers[:4].tolist() == [False, False, True, False]
    np.testing.assert_array_equal(brief.pool_outliers, full.pool_outliers)
    np.testing.assert_array_equal(brief.pool_scores, full.pool_scores)
    if strategy == "auto":
        np.testing.assert_array_equal(brief.pool_outliers, full.pool_masses.empty > 0.5)


@pytest.mark.parametrize("columns", [2, 10, boxes.MOST_COLUMNS + 1])
def test_a_pool_large_enough_for_the_quicker_searches_gets_the_same_scores(monkeypatch, columns):
    rng = np.random.default_rng(0)
    pool, labeled = rng.normal(size=(600, columns)), rng.normal(size=(20, columns))
    pool[:60], pool[60:120] = labeled[0], 1e3  # groups that no cut parts, and that may reach no target
    monkeypatch.setattr(boxes, "GROUP_ROWS", 16)
    scores = []
    for many_rows in (10**6, 0):
        monkeypatch.setattr(coverage, "MANY_ROWS", many_rows)
        with Client.local() as client:
            picks = client.select(pool, labeled, labeled[:, 0] > 0, classifier="logistic", score_pool=True)
        scores.append(picks.pool_scores)
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-7)
