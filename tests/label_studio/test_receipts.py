"""What is stored in a project: whole after any interruption, and readable by later versions."""

import copy

import pytest

from querypick.label_studio.check import check
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.rankings import RECEIPTS
from querypick.label_studio.restore import restore
from tests.label_studio.jobs import JOB, has_evidence, is_done, make_points, receipts, true_error, work_until
from tests.label_studio.people import Killed, at_request, fail, on_both_servers, result, shown


@pytest.fixture
def points(new_project, fake):
    fake.page_cap = 1000
    return new_project(make_points(150))


def at_each_request(project, fake, **options):
    """Yields each request's number, with the project as it is now."""
    saved = copy.deepcopy((fake.tasks, fake.settings))
    project.wire.requests.clear()
    project.sync(**JOB | options)
    assert project.wire.writes
    for step in range(1, len(project.wire.requests) + 1):
        fake.tasks, fake.settings = copy.deepcopy(saved)
        project.wire.requests.clear()
        yield step


def stored(fake):
    return [p for task in fake.tasks.values() for p in task["predictions"] if p["model_version"] == RECEIPTS]


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_round_cut_off_at_any_request_neither_loses_nor_redraws_a_pick(points, fake, side):
    points.label_next(work_until(points, has_evidence).progress.waiting - 2)
    planned = points.connector(**JOB).sync(dry_run=True).queue
    for step in at_each_request(points, fake):
        at_request(points, step, side, fail(Killed()))
        with pytest.raises(Killed):
            points.sync(**JOB)
        assert set(points.ranked()) <= receipts(points).picks.keys()
        again = points.sync(**JOB)
        assert (again.queue, points.ranked(), again.progress.status.restarted) == (planned, planned, False)
        assert len(stored(fake)) == len(receipts(points).picks)


def test_writing_the_labels_can_be_cut_off_at_any_request(points, fake, monkeypatch):
    monkeypatch.setattr("querypick.label_studio.api._PER_IMPORT", 40)
    done = work_until(points, is_done).progress
    count = points.api().project().total_predictions_number + len(done.model_labels)
    for step in at_each_request(points, fake, write_labels=True):
        at_request(points, step, "after", fail(Killed()))
        with pytest.raises(Killed):
            points.sync(**JOB, write_labels=True)
        points.sync(**JOB, write_labels=True)
        assert points.api().project().total_predictions_number == count
    assert true_error(points) <= done.status.error_bound


def test_a_second_connector_between_any_two_requests_does_not_fork_the_audit(points, fake):
    points.label_next(work_until(points, has_evidence).progress.waiting - 2)
    batch = receipts(points).batch
    for step in at_each_request(points, fake):
        at_request(points, step, "before", lambda: points.sync(**JOB | {"queue_size": 20}))
        points.sync(**JOB)
        after = points.sync(**JOB)
        assert (after.progress.status.restarted, after.progress.status.ignored_receipts) == (False, 0)
        assert points.ranked() == after.queue
        assert receipts(points).batch == batch + 1


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
def test_a_lost_receipt_counts_as_an_error(points, fake, loss):
    before = work_until(points, has_evidence)
    job = receipts(points)
    task = [task for task in job.picks if task not in job.frozen and task not in before.queue][-1]
    before = points.connector(**JOB).sync(dry_run=True).progress.status
    prediction = next(p for p in stored(fake) if p["task"] == task)
    if loss == "deleted":
        points.call("DELETE", f"predictions/{prediction['id']}/")
    else:
        prediction["result"] = []
    after = points.sync(**JOB).progress.status
    assert (after.restarted, after.unanswered) == (False, before.unanswered + 1)


def test_receipts_in_a_later_format_are_refused(points, fake):
    points.sync(**JOB)
    stored(fake)[0]["result"][0]["querypick"]["format"] = 2
    with pytest.raises(LabelStudioError, match="later querypick"):
        points.sync(**JOB)


@on_both_servers
def test_annotators_see_no_receipt_and_no_guess(new_project):
    project = new_project(make_points(40))
    queue = project.sync(**JOB).queue
    opened = project.open_next()
    assert (opened["id"], [p["result"] for p in opened["predictions"]]) == (queue[0], [[]])
    assert list(receipts(project).picks) == queue
    assert not any(shown(task) for task in project.tasks())


@on_both_servers
def test_a_ranking_stored_by_version_0_1_is_served_continued_and_undone(project):
    name = "querypick:7:uniform:bert: v1:5f3a9c1e"
    project.predict("bert: v1", dict.fromkeys(project.items, "food"))
    order = sorted(project.items, reverse=True)[:4]
    rows = [
        {"task": task, "score": rank / 4, "result": result("food"), "model_version": name}
        for rank, task in enumerate(order, start=1)
    ]
    project.call("POST", f"projects/{project.id}/import/predictions", rows)
    project.change(sampling="Uncertainty sampling", model_version=name)
    assert check(project.api()).in_order
    assert project.label_next(1) == order[:1]
    assert project.sync().queue[0] == order[1]
    project.sync(**JOB | {"embedding_field": None})
    assert project.settings()[1].startswith("querypick:9:uniform:bert: v1:")
    restore(project.api(), end_job=True)
    assert (project.settings(), project.versions()) == (("Uniform sampling", "bert: v1"), {"bert: v1"})
