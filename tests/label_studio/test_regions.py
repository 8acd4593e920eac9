"""Projects of spans and boxes, which are ranked from their own predictions."""

import pytest

from querypick.label_studio.check import check
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.labels import read_labels
from querypick.label_studio.planning import Options
from querypick.label_studio.polling import Poller
from querypick.label_studio.restore import restore
from querypick.label_studio.review import review
from tests.label_studio.jobs import recording
from tests.label_studio.people import make_items, on_both_servers

LABEL = '<Label value="thing"/>'
SPANS = f'<View><Text name="item" value="$text"/><Labels name="topic" toName="item">{LABEL}</Labels></View>'
BOXES = (
    '<View><Image name="item" value="$image"/>'
    f'<RectangleLabels name="topic" toName="item">{LABEL}</RectangleLabels></View>'
)
SOUNDS = SPANS.replace("<Text", "<Audio")


def regions(*scores, kind="labels"):
    place = {"start": 0, "end": 3} if kind == "labels" else {"x": 1, "y": 2, "width": 30, "height": 40}
    part = {"from_name": "topic", "to_name": "item", "type": kind, "value": place | {kind: ["thing"]}}
    return [part | {"id": f"r{n}"} | ({} if s is None else {"score": s}) for n, s in enumerate(scores)]


def served(project, count):
    """Each task that an annotator gets, with its pre-annotations."""
    seen = {}
    for _ in range(count):
        opened = project.open_next()
        seen[opened["id"]] = [p["result"] for p in opened["predictions"]]
        project.annotate(opened["id"], result=[], parent_prediction=opened["predictions"][0]["id"])
    return seen


@on_both_servers
@pytest.mark.parametrize(
    ("config", "kind"), [(SPANS, "labels"), (BOXES, "rectanglelabels")], ids=["spans", "boxes"]
)
def test_doubt_comes_first_and_every_task_keeps_its_preannotations(new_project, config, kind):
    project = new_project([item | {"image": "data:image/png;base64,AAAA"} for item in make_items(6)], config)
    sure, empty, unseen, doubtful, fair, _ = tasks = list(project.items)
    scores = {sure: [0.99, 0.97], empty: [], doubtful: [0.3, 0.5], fair: [0.6, 0.7], tasks[-1]: [0.98]}
    results = {task: regions(*own, kind=kind) for task, own in scores.items()}
    project.predict_results("model", results, score=None)
    before = project.belongings()

    result = project.sync(queue_size=2)
    assert (result.queue, result.behind) == ([doubtful, fair], 4)
    assert any(f"a prediction of 'model': task {unseen}" in warning for warning in result.warnings)
    assert any("for want of a readable image" in warning for warning in result.warnings) == (config == BOXES)
    assert project.sync(queue_size=2).outcome == "unchanged"
    assert check(project.api()).in_order
    assert project.belongings() == before

    seen = served(project, 5)
    assert list(seen)[:2] == [doubtful, fair]
    assert {sure, tasks[-1]} < seen.keys()
    assert seen == {task: [results.get(task, [])] for task in seen}
    restore(project.api())
    assert (project.settings(), project.versions()) == (("Sequential sampling", "model"), {"model"})


@pytest.fixture
def sounds(new_project):
    """Nothing that it shows can be read as features."""
    return new_project(make_items(6), SOUNDS)


def by_scores(project, version, scores, overall=False):
    for task, score in zip(project.items, scores, strict=True):
        project.predict_results(
            version, {task: regions(None if overall else score)}, score if overall else 0.5
        )


@pytest.mark.parametrize(("unit", "overall"), [(1, False), (100, False), (1, True)])
def test_the_lowest_score_is_first_however_it_is_given(sounds, unit, overall):
    by_scores(sounds, "model", [unit * score for score in (0.9, 0.1, 0.7, 0.3, 0.5, 0.95)], overall)
    tasks = list(sounds.items)
    assert sounds.sync().queue == [tasks[at] for at in (1, 3, 4, 2, 0, 5)]


def test_what_is_an_item(sounds, client, fake):
    box = {"id": "r0", "from_name": "box", "score": 0.25}
    inside = regions(None)
    inside[0]["value"] = {"score": "0.5"}
    predictions = [
        (regions(0.75, None), 0.5),
        ([box, *regions(None), {"type": "relation"}], None),
        (inside, None),
        ([], 0.5),
        ([], 0.0),
        ("no list", None),
    ]
    sounds.predict_results("model", {task: [] for task in sounds.items})
    for task, (result, score) in zip(fake.tasks.values(), predictions, strict=True):
        task["predictions"][0] |= {"result": result, "score": score}
    sounds.client = recording(client)
    sounds.connector().sync(dry_run=True)
    items = sounds.client.select.call_args.kwargs["item_probabilities"]
    assert [[first - second for first, second in row] for row in items] == [
        [0.75, 0.5],
        [0.25],
        [0.5],
        [0.5],
        [],
        [],
    ]


def test_the_version_that_people_correct_decides_and_never_a_ranking(sounds):
    tasks, rising = list(sounds.items), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    by_scores(sounds, "v1", rising)
    by_scores(sounds, "v2", rising[::-1])
    sounds.change(model_version="v1")
    connector = sounds.connector()
    for result in (connector.sync(), sounds.sync()):
        assert result.queue == tasks
        assert "to use the newer 'v2'" in result.warnings[0]
    sounds.change(model_version="v2")
    assert connector.sync().queue == tasks[::-1]
    assert served(sounds, 1) == {tasks[-1]: [regions(0.1)]}
    restore(sounds.api())
    assert (sounds.settings()[1], sounds.versions()) == ("v2", {"v1", "v2"})


@pytest.mark.parametrize("config", [SPANS, SOUNDS], ids=["texts", "no features"])
def test_predictions_that_come_after_the_first_ranking_are_shown(new_project, config):
    project = new_project(make_items(6), config)
    poller, last = Poller(project.connector(), 1), max(project.items)
    assert "no predicted region has a score" in poller.poll().warnings[-1]
    project.api().add_predictions("model", [(last, 0.5, regions(0.5))])
    assert poller.poll().queue[0] == last
    assert served(project, 1) == {last: [regions(0.5)]}


def test_labels_cause_no_new_copies_but_new_tasks_do(sounds):
    by_scores(sounds, "model", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    connector = sounds.connector(queue_size=2)
    connector.sync()
    served(sounds, 3)
    sounds.wire.requests.clear()
    result = connector.sync()
    assert (result.outcome, result.queue, sounds.wire.writes) == ("unchanged", list(sounds.items)[3:5], [])
    (added,) = sounds.add(make_items(1))
    assert connector.sync().outcome == "ranked"
    assert sounds.ranked()[-1] == added


def test_texts_keep_copies_apart_and_a_labeled_task_needs_none(new_project):
    items = make_items(5)
    project = new_project([items[0], *items, {"text": ""}], SPANS)
    *tasks, labeled = project.items
    project.annotate(labeled, result=[])
    scores = [0.3, 0.3, 0.5, 0.6, 0.7, 0.8]
    project.predict_results("model", {task: regions(s) for task, s in zip(tasks, scores, strict=True)})
    result = project.sync(queue_size=3)
    assert (len(set(result.queue) & set(tasks[:2])), result.warnings) == (1, [])


def test_data_that_the_service_refuses_is_done_without(new_project):
    project = new_project(make_items(6), SPANS)
    by_scores(project, "model", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    result = project.sync(column_types={"text": "number"})
    assert result.queue == list(project.items)
    assert "ranked by the predictions alone" in result.warnings[-1]


def test_a_large_ranking_is_deleted_in_small_requests(sounds, monkeypatch):
    monkeypatch.setattr("querypick.label_studio.api._LARGEST_DELETION", 5)
    by_scores(sounds, "model", [0.5] * 6)
    sounds.sync()
    restore(sounds.api())
    assert sum(request.method == "DELETE" for request in sounds.wire.requests) == 6
    assert sounds.versions() == {"model"}


def test_review_and_export_are_refused(sounds, client):
    with pytest.raises(LabelStudioError, match="`review` is for"):
        review(sounds.api(), client, Options(), 5)
    with pytest.raises(LabelStudioError, match="`export` is for"):
        list(read_labels(sounds.api()))
