import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from querypick.cli.simulate.report import cells, conclusion
from querypick.common.errors import InvalidInput
from querypick.simulation import estimate, gains, labels_to_match
from querypick.simulation.comparison import Comparison, make_plan

LABELS = [10, 20, 30, 40]
LUCK = np.array([[-0.1], [0.0], [0.1]])
RANDOM = np.array([0.5, 0.6, 0.7, 0.8]) + LUCK


def test_gain_interval_is_that_of_a_paired_t_test():
    ours, theirs = np.random.default_rng(0).random((2, 12, 7))
    expected = stats.ttest_rel(100 * ours.mean(axis=1), 100 * theirs.mean(axis=1)).confidence_interval()
    gain = estimate(gains(ours, theirs))
    assert (gain.low, gain.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([0.5, 0.7, 0.9, 0.9], 25),
        ([0.5, 0.9, 0.6, 0.9], 17.5),
        ([0.9, 0.5, 0.5, 0.5], 10),
        ([0.5, 0.6, 0.7, 0.79], None),
    ],
)
def test_labels_to_match_is_the_first_crossing(curve, expected):
    assert labels_to_match(LABELS, np.array(curve) + LUCK, RANDOM) == pytest.approx(expected)


def test_summaries_rank_and_judge_on_paired_runs():
    noise = np.array([[0.05], [-0.05], [0.003]])
    curves = {"worse": RANDOM - 0.02, "noisy": RANDOM + noise, "good": RANDOM + 0.15, "random": RANDOM}
    comparison = Comparison(LABELS, curves)
    good, noisy, random, worse = comparison.summaries()
    assert (noisy.name, noisy.verdict) == ("noisy", "unclear")
    assert cells(good, comparison)[:4] == ("good", "80.0 ± 24.8", "+15.0 ± 0.0", "better")
    assert (good.labels_needed, good.saved) == pytest.approx((25, 0.375))
    assert cells(random, comparison)[2:] == ("", "baseline", "80.0 ± 24.8", "40", "")
    assert cells(worse, comparison)[3:] == ("worse", "78.0 ± 24.8", "never", "")
    assert conclusion(comparison).startswith("good is ahead of random labeling by 15.0 ± 0.0 points")
    assert conclusion(Comparison(LABELS, {"worse": RANDOM - 0.02, "random": RANDOM})).startswith(
        "No strategy"
    )


def test_an_early_plateau_is_not_counted_as_a_saving():
    flat = np.array([[0.5, 1.0, 1.0, 1.0]] * 2)
    assert Comparison(LABELS, {"same": flat, "random": flat}).summaries()[0].saved == 0


@pytest.mark.parametrize(
    ("rows", "classes", "expected"),
    [(1_000, 2, (5, 19)), (8_000, 10, (10, 19)), (13_000, 77, (50, 11)), (150, 3, (6, 9)), (20, 2, (1, 7))],
)
def test_default_plans_follow_classes_and_rows(rows, classes, expected):
    plan = make_plan(rows, classes, pool_limit=3_000)
    assert (plan.batch_size, plan.rounds) == expected


@settings(max_examples=200, deadline=None, derandomize=True)
@given(rows=st.integers(20, 20_000), classes=st.integers(2, 200), limit=st.integers(10, 5_000))
def test_default_plans_always_leave_rows_to_choose_from(rows, classes, limit):
    plan = make_plan(rows, min(classes, rows // 2), pool_limit=limit)
    assert max(plan.batch_size, 2) + plan.rounds * plan.batch_size < plan.pool_size(rows)


@pytest.mark.parametrize(
    ("rows", "classes", "options", "message"),
    [
        (100, 1, {}, "same label"),
        (0, 0, {}, "0 rows are labeled"),
        (100, 90, {}, "do not look like classes"),
        (100, 2, {"batch_size": 10, "rounds": 6}, "need 70 rows, but the pool has 60"),
    ],
)
def test_impossible_plans_are_refused(rows, classes, options, message):
    with pytest.raises(InvalidInput, match=message):
        make_plan(rows, classes, pool_limit=3_000, **options)
