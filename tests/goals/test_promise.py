"""A quick part of benchmarks/goals/promise.py, and the proof that it can fail."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.goals.jobs import (
    BUDGET,
    BUDGET_CASES,
    CASES,
    COMPLETE,
    FIND,
    NARROWED,
    ROWS,
    SUITES,
    Case,
    play,
    rounds,
    start,
)
from querypick.engine.goals import batch, evidence
from querypick.engine.goals import rounds as job_rounds
from querypick.engine.goals.receipts import decode

GOALS = pytest.mark.parametrize("goal", [COMPLETE, FIND], ids=["complete", "find"])


def keeps_promise(endings):
    return sum(ending.ever_wrong for ending in endings) <= binom.isf(0.01, len(endings), 0.05)


@pytest.mark.parametrize("suite", SUITES)
def test_the_promise_is_kept_over_all_cases(suite):
    goal, task, cases = SUITES[suite]
    seeds = 4 if cases == CASES else 1
    endings = [
        play(goal, case, 100 * at + seed, task)
        for at, case in enumerate(cases.values())
        for seed in range(seeds)
    ]
    assert keeps_promise(endings)
    assert np.mean([ending.done for ending in endings]) > 0.9
    assert np.median([ending.labeled for ending in endings]) < 0.85


def test_an_audit_that_drops_the_draw_that_does_not_fit_is_caught(monkeypatch):
    carried = batch._carried
    monkeypatch.setattr(
        batch,
        "_carried",
        lambda ledger, state, rows: carried(ledger, replace(state, carried_fraction=0), rows),
    )
    assert not keeps_promise([play(COMPLETE, Case(costs=(BUDGET - 1,)), seed) for seed in range(6)])


def test_an_audit_that_outlives_its_tolerance_is_caught(monkeypatch):
    monkeypatch.setattr(
        job_rounds.JobRound, "_tolerance", property(lambda _: 3.0, lambda *_: None), raising=False
    )
    assert not keeps_promise([play(COMPLETE, NARROWED, seed, "regression") for seed in range(6)])


def test_under_a_budget_dear_rows_are_drawn_as_often_as_their_receipts_say():
    """Each draw's bet over its chance is an unbiased estimate of the bet times the rows of its kind."""
    observed = expected = 0.0
    for seed in range(8):
        job, _ = start(COMPLETE, BUDGET_CASES["errors that cost most of the budget"], seed)
        job.world.costs[: ROWS // 4] = 30
        job.world.truth, stake = job.world.predictions, 0.0
        while job.ask().status.stage != "done":
            assert 0 < job.world.costs[job.picks].sum() <= BUDGET
            receipts = decode(list(job.issued.values()))[0]
            observed += receipts["fraction"][job.world.costs[job.picks] > 2].sum()
            expected += (receipts["state"]["stake"][0] - stake) * (job.world.costs[job.pool] > 2).sum()
            stake = receipts["state"]["stake"][0]
            job.answer(job.picks)
    assert observed == pytest.approx(expected, rel=0.12)


@GOALS
def test_an_audit_that_avoids_the_rows_of_least_doubt_is_caught(goal, monkeypatch):
    race = batch.race

    def biased(rates, bet, clocks, *rest):
        return race(rates, bet, np.where(rates == rates.min(), 5 * clocks, clocks), *rest)

    monkeypatch.setattr(batch, "race", biased)
    assert not keeps_promise([play(goal, CASES["a confidently wrong model"], seed) for seed in range(15)])


def test_an_audit_that_takes_skipped_rows_for_right_is_caught(monkeypatch):
    monkeypatch.setattr(evidence.Evidence, "_best_bounds", lambda self: np.full(99, self.bound_once_answered))
    assert not keeps_promise(
        [play(COMPLETE, CASES["hard rows skipped in silence"], seed) for seed in range(30)]
    )


@pytest.mark.parametrize("case", ["a confidently wrong model", "many copies", "hard rows skipped in silence"])
def test_accuracy_intervals_cover(case):
    covered = []
    for seed in range(12):
        job, rng = start(COMPLETE, CASES[case], seed)
        for outcome in rounds(job, CASES[case].habit, rng):
            if accuracy := outcome.status.accuracy:
                assert accuracy.low <= accuracy.estimate <= accuracy.high
                covered.append(accuracy.low <= 1 - job.is_error(job.pool).mean() <= accuracy.high)
    assert len(covered) > 50
    assert np.mean(covered) >= 0.9
