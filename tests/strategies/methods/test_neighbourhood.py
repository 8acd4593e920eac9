import numpy as np
import pytest

from querypick.client import Client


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
