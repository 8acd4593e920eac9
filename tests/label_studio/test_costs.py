"""Costs from the tasks' data, and a budget for the queue."""

import pytest

from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.polling import Poller
from tests.label_studio.jobs import JOB, make_points, true_error
from tests.label_studio.people import make_items
from tests.label_studio.test_regions import SOUNDS, by_scores

BUDGET = {"cost_field": "effort.minutes", "budget": 20}


def priced(items):
    """A CSV import leaves numbers as text."""
    return [item | {"effort": {"minutes": str(1 + row % 7)}} for row, item in enumerate(items)]


def cost(project, tasks):
    return sum(float(project.items[task]["effort"]["minutes"]) for task in tasks)


def test_the_queue_keeps_to_the_budget_with_open_tasks_counted(new_project):
    project = new_project(priced(make_items(40)))
    poller = Poller(project.connector(**BUDGET, queue_size=5000), 100)
    for _ in range(3):
        result = poller.poll()
        assert 13 < result.cost == cost(project, project.ranked()) <= 20
        project.label_next(len(result.queue) // 2)


def test_a_budget_alone_counts_tasks(project):
    assert len(project.sync(budget=3).queue) == 3


def test_a_job_keeps_to_the_budget_and_its_evidence(new_project, fake):
    fake.page_cap = 1000
    project = new_project(priced(make_points(150)))
    options = JOB | BUDGET | {"budget": 40, "write_labels": True}
    while (result := project.sync(**options)).outcome != "done":
        assert 0 < cost(project, project.ranked()) <= 40
        assert not result.progress.status.restarted
        project.label_next(max(result.progress.waiting * 2 // 3, 1))
    assert result.progress.model_labels
    assert true_error(project) <= result.progress.status.error_bound


def test_spans_beyond_the_budget_follow_the_queue(new_project):
    project = new_project(priced(make_items(6)), SOUNDS)
    by_scores(project, "model", [0.9, 0.2, 0.2, 0.9, 0.9, 0.1])
    result = project.sync(**BUDGET | {"budget": 5})
    assert (sorted(result.queue), result.cost, len(project.ranked())) == (list(project.items)[1:3], 5, 6)


@pytest.mark.parametrize("minutes", [None, -1, "soon", True, "inf"])
def test_a_bad_cost_names_its_task(new_project, minutes):
    items = priced(make_items(9))
    items[4]["effort"]["minutes"] = items[5]["effort"]["minutes"] = minutes
    project = new_project(items)
    labeled, waiting = list(project.items)[4:6]
    project.annotate(labeled)
    with pytest.raises(LabelStudioError, match=f"0 or more, in 'effort.minutes'; see task {waiting}$"):
        project.sync(**BUDGET)
    assert project.wire.writes == []


def test_a_budget_that_buys_nothing_is_refused(new_project):
    project = new_project(priced(make_items(6)))
    with pytest.raises(LabelStudioError, match=f"--budget is below .* task {min(project.items)}$"):
        project.sync(**BUDGET | {"budget": 0.5})
