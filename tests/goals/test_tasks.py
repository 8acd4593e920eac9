"""Goals, predict and review for values, tags and items, and under a budget, through the SDK."""

import numpy as np
import pytest

from querypick.client import Client, Complete, Find, QueryPickError

SIZE = 400
RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(SIZE, 3))
VALUES = 1.7e9 + 10 * ROWS[:, 0] + RNG.normal(size=SIZE) / 2  # float32 would round them to 128
TAGS = [["up"] * int(row[0] > 0) + ["rare"] * int(row[1] > 1.2) for row in ROWS]
COSTS = RNG.uniform(1, 9, SIZE)
WITHIN_3 = Complete(0.15, tolerance=3)


@pytest.fixture(scope="module")
def client():
    return Client.local()


class Job:
    def __init__(self, client, truth, **options):
        self.client, self.truth, self.options = client, truth, options
        self.labeled, self.receipts = [], []

    @property
    def pool(self):
        return np.delete(np.arange(SIZE), self.labeled)

    @property
    def data(self):
        return ROWS[self.pool], ROWS[self.labeled], [self.truth[row] for row in self.labeled]

    def ask(self, **options):
        return self.client.select(*self.data, receipts=self.receipts, **self.options | options)

    def rounds(self, more=lambda job: {}):
        while not (picks := self.ask(**more(self))).done:
            assert len(picks.indices)
            pool = self.pool
            self.labeled += pool[picks.indices].tolist()
            self.receipts += picks.receipts
            yield picks, pool
        self.last = picks


def finish(job, more=lambda job: {}):
    replies = [picks for picks, _ in job.rounds(more)]
    assert not any(picks.goal.restarted for picks in replies)
    return job.last


def fixed_regressor(job):
    return {"model_values": 1.7e9 + 10 * ROWS[job.pool, 0], "model_spread": np.full(len(job.pool), 0.5)}


def test_a_regression_job_ends_within_its_tolerance_and_predict_agrees(client):
    job = Job(client, VALUES, task="regression", goal=WITHIN_3, batch_size=30)
    done = finish(job)
    assert len(job.labeled) < SIZE / 2
    assert (abs(done.predictions - VALUES[job.pool]) > 3).sum() / SIZE <= done.goal.error_bound <= 0.15
    result = client.predict(*job.data, task="regression", receipts=job.receipts)
    assert result.done
    assert result.labels.tolist() == done.predictions.tolist()
    assert result.confidence.tolist() == done.confidence.tolist()
    assert (result.intervals[:, 0] <= result.labels).all()
    assert (result.labels <= result.intervals[:, 1]).all()


def test_without_a_tolerance_or_a_spread_values_have_no_confidence(client):
    result = client.predict(ROWS[50:], ROWS[:50], VALUES[:50], task="regression")
    assert result.confidence is None
    assert result.intervals.shape == (350, 2)
    assert client.select(model_values=VALUES, task="regression", goal=WITHIN_3).confidence is None


def test_another_tolerance_starts_the_evidence_again(client):
    job = Job(client, VALUES, task="regression", goal=WITHIN_3, batch_size=30)
    finish(job, fixed_regressor)
    for tolerance in (0.1, 30):
        picks = job.ask(goal=Complete(0.15, tolerance=tolerance), **fixed_regressor(job))
        assert picks.goal.restarted
        assert not picks.done
        assert any("the tolerance was 3" in warning for warning in picks.warnings)


def test_a_regressor_that_is_refitted_on_the_audit_is_not_the_one_proved(client):
    def refitted(job):
        own = fixed_regressor(job)
        own["model_values"] += len(job.labeled) / 1000
        return own | {"labeled_model_values": VALUES[job.labeled]} if job.labeled else own

    job = Job(client, VALUES, task="regression", goal=WITHIN_3, batch_size=30)
    list(job.rounds(refitted))
    assert any("the server's model" in warning for warning in job.last.warnings)
    assert not np.allclose(job.last.predictions, refitted(job)["model_values"], rtol=0, atol=1e-3)
    assert (abs(job.last.predictions - VALUES[job.pool]) > 3).sum() / SIZE <= 0.15


def test_a_multilabel_job_ends_with_whole_sets_right(client):
    job = Job(client, TAGS, task="multilabel", goal=Complete(0.15), batch_size=30)
    done = finish(job)
    wrong = sum(set(tags) != set(TAGS[row]) for tags, row in zip(done.predictions, job.pool, strict=True))
    assert wrong / SIZE <= done.goal.error_bound <= 0.15
    assert len(job.labeled) < SIZE / 2
    # The tags' order is no part of the evidence.
    result = client.predict(*job.data, task="multilabel", classes=["up", "rare"], receipts=job.receipts)
    assert result.done
    assert list(map(set, result.labels)) == list(map(set, done.predictions))


def test_rows_that_have_a_tag_are_found(client):
    job = Job(client, TAGS, task="multilabel", goal=Find("rare", recall=0.8), batch_size=30)
    done = finish(job)
    assert done.goal.found == sum("rare" in TAGS[row] for row in job.labeled)
    assert done.goal.found >= 0.8 * sum("rare" in tags for tags in TAGS)
    assert len(job.labeled) < 0.8 * SIZE


@pytest.mark.parametrize("goal", [Complete(0.15), Find("True", recall=0.7)], ids=["complete", "find"])
@pytest.mark.parametrize("batch_size", [None, 12])
def test_every_batch_of_a_job_is_within_the_budget(client, goal, batch_size):
    truth = [str(row[0] > 0.5) for row in ROWS]
    job = Job(client, truth, goal=goal, budget=70, batch_size=batch_size, classifier="logistic")
    spent, stages = [], set()
    for picks, pool in job.rounds(lambda job: {"costs": COSTS[job.pool]}):
        assert picks.cost == pytest.approx(COSTS[pool[picks.indices]].sum())
        assert len(picks.indices) <= (batch_size or SIZE)
        assert (np.diff(picks.scores) <= 0).all()
        assert not picks.goal.restarted
        spent.append(picks.cost)
        stages.add(picks.goal.stage)
    assert stages == {"teaching", "auditing"}
    assert max(spent) <= 70
    assert batch_size or np.mean(spent) > 60
    assert job.last.cost == 0


@pytest.mark.parametrize("goal", [Complete(0.03), Find("True", recall=0.95)], ids=["complete", "find"])
def test_the_callers_own_sum_of_decimal_costs_is_within_the_budget(client, goal):
    costs, chances = np.ceil(COSTS / 3) / 10, 1 / (1 + np.exp(-8 * (ROWS[:, 0] - 0.5)))
    probabilities = np.column_stack([1 - chances, chances])
    job = Job(client, [str(row[0] > 0.5) for row in ROWS], goal=goal, budget=1.7, classes=["False", "True"])
    rounds = list(
        job.rounds(lambda job: {"costs": costs[job.pool], "probabilities": probabilities[job.pool]})
    )
    assert sum(picks.audit.any() for picks, _ in rounds) > 5
    for picks, pool in rounds:
        bought = costs[pool[picks.indices]]
        assert max(bought.sum(), sum(bought)) <= 1.7
        assert not picks.goal.restarted


def test_a_search_with_costs_and_no_budget_ranks_by_chance_for_the_cost(client):
    chances = np.array([0.9, 0.6, 0.5, 0.1])
    picks = client.select(
        probabilities=np.c_[1 - chances, chances], goal=Find(1), costs=[9, 1, 2, 2], batch_size=3
    )
    assert (picks.indices.tolist(), picks.cost) == ([1, 2, 0], 12)


def test_rows_dearer_than_the_budget_count_as_errors_and_the_reply_says_so(client):
    costs = np.where(np.arange(SIZE) < 100, 500, 1)
    job = Job(client, VALUES, task="regression", goal=WITHIN_3, budget=100)
    rounds = job.rounds(lambda job: fixed_regressor(job) | {"costs": costs[job.pool]})
    first, _ = next(rounds)
    assert any("100 rows cost more than the budget" in warning for warning in first.warnings)
    with pytest.raises(QueryPickError, match="cheapest row") as refusal:
        list(rounds)
    assert (refusal.value.row, job.pool.tolist()) == (0, list(range(100)))


def test_a_job_is_done_though_the_rows_left_are_too_dear(client):
    job = Job(client, VALUES, task="regression", goal=WITHIN_3, batch_size=30)
    finish(job, fixed_regressor)
    assert job.ask(costs=COSTS[job.pool], budget=0.5, **fixed_regressor(job)).done


ITEMS = {"item_probabilities": [[[0.6, 0.4]], []]}
VALUED = {"unlabeled": ROWS[9:], "labeled": ROWS[:9], "labels": VALUES[:9], "task": "regression"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (VALUED | {"goal": Find("a")}, "Find has no meaning for regression; use Complete"),
        (VALUED | {"goal": Complete()}, "tolerance: is needed for regression"),
        (VALUED | {"goal": Complete(tolerance=0)}, "tolerance: must be above 0"),
        (VALUED | {"goal": WITHIN_3, "costs": -COSTS[9:]}, "costs: row 0"),
        ({"model_spread": COSTS, "task": "regression", "goal": WITHIN_3}, "model_values: are missing"),
        ({"unlabeled": ROWS, "goal": WITHIN_3}, "tolerance: has no meaning for classification"),
        (ITEMS | {"goal": Complete()}, "Complete has no meaning for items"),
        (ITEMS | {"goal": Find("a")}, "Find has no meaning for items"),
    ],
)
def test_what_has_no_meaning_is_refused(client, arguments, message):
    with pytest.raises(QueryPickError, match=message):
        client.select(**arguments)
