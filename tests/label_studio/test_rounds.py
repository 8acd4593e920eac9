"""Rounds as annotators meet them. Each test also runs against the real Label Studio."""

from datetime import timedelta
from unittest.mock import Mock

import httpx
import numpy as np
import pytest

from querypick.label_studio.errors import AccessDenied, LabelStudioError
from tests.label_studio.people import label_config, make_items, on_both_servers, result, shown

pytestmark = on_both_servers

AT_ONCE = timedelta(0)


@pytest.fixture
def client(client):
    return Mock(wraps=client)


def test_from_no_labels_each_round_is_served_in_order(project):
    connector = project.connector(keep=AT_ONCE)
    for done in (0, 4, 8):
        before = project.belongings()
        ranked = connector.sync()
        assert project.belongings() == before
        assert (ranked.outcome, ranked.labels, len(ranked.queue)) == ("ranked", done, 8)
        assert ranked.queue != sorted(ranked.queue)
        assert project.label_next(4) == ranked.queue[:4]
        assert len(project.versions()) == 1


def test_the_order_is_the_one_the_service_gives_for_the_visible_text(project, client):
    ids = list(project.items)
    for task in ids[:6]:
        project.annotate(task)
    texts = [item["text"] for item in project.items.values()]
    labels = [item["answer"] for item in project.items.values()][:6]
    picks = client.select(texts[6:], labeled=texts[:6], labels=labels, strategy="margin", batch_size=8)
    assert project.sync(strategy="margin").queue == [ids[6 + row] for row in picks.indices]


def test_a_dry_run_and_a_repeated_round_write_nothing(project):
    planned = project.connector().sync(dry_run=True)
    assert project.wire.writes == []
    assert project.sync().queue == planned.queue
    project.label_next(3)
    ranked = project.sync()
    project.wire.requests.clear()
    again = project.sync()
    assert (again.outcome, again.queue, project.wire.writes) == ("unchanged", ranked.queue, [])


def test_a_task_on_screen_can_be_submitted_after_a_new_round(project):
    project.sync()
    project.label_next(2)
    opened = project.open_next()
    ranked = project.sync()
    assert (ranked.outcome, ranked.queue[0]) == ("ranked", opened["id"])
    project.submit(opened)
    assert project.label_next(2) == ranked.queue[1:3]


def test_deleting_a_ranking_at_once_would_reject_the_task_on_screen(project):
    project.sync()
    project.label_next(2)
    opened = project.open_next()
    project.sync(keep=AT_ONCE)
    with pytest.raises(httpx.HTTPStatusError, match="400"):
        project.submit(opened)


def test_two_annotators_get_distinct_tasks_in_order(project):
    first = project.sync().queue
    opened = [project.open_next(user) for user in (0, 1)]
    assert [project.submit(task, user) for user, task in enumerate(opened)] == first[:2]
    assert [project.open_next(user)["id"] for user in (0, 1)] == first[2:4]
    assert project.sync().queue[:2] == first[2:4]


def test_annotators_see_the_owners_preannotations_and_no_others(project):
    theirs = {task: "food" for task in project.items if task % 2}
    project.predict("their model: 100%25 é", theirs)
    for _ in range(2):
        before = project.belongings()
        queue = project.sync(keep=AT_ONCE).queue
        assert project.belongings() == before
        for task in queue[:5]:
            opened = project.open_next()
            assert (opened["id"], shown(opened)) == (task, ["food"] if task in theirs else [])
            project.submit(opened)


def test_a_new_model_version_from_the_owner_becomes_the_one_shown(project):
    project.predict("old", dict.fromkeys(project.items, "food"))
    project.sync()
    project.predict("new", dict.fromkeys(project.items, "sport"))
    ranked = project.sync()
    opened = project.open_next()
    assert (opened["id"], shown(opened)) == (ranked.queue[0], ["sport"])
    assert str(ranked.own_settings) == "Sequential sampling and model version 'new'"


def test_preannotations_that_were_turned_off_stay_off(project):
    project.predict("theirs", dict.fromkeys(project.items, "food"))
    project.change(show_collab_predictions=False)
    queue = project.sync().queue
    assert project.open_next()["predictions"] == []
    assert project.label_next(3) == queue[:3]


def test_an_outdated_preannotation_does_not_keep_its_task_out_of_the_queue(project):
    project.predict("theirs", dict.fromkeys(project.items, "food"))
    project.change(label_config=label_config(classes=["sport", "money"]))
    ranked = project.sync()
    assert project.ranked() == ranked.queue
    assert "no longer fit the label config are not shown: 8" in ranked.warnings[-1]


def test_skips_are_neither_labels_nor_picked_again(project):
    skipped = project.sync().queue
    for task in skipped:
        project.annotate(task, was_cancelled=True)
    ranked = project.sync()
    assert (ranked.labels, len(ranked.queue)) == (0, 8)
    assert not set(ranked.queue) & set(skipped)
    assert project.label_next(2, user=1) == ranked.queue[:2]


def test_with_overlap_votes_count_at_once_and_begun_tasks_keep_their_preannotations(new_project, client):
    project = new_project(maximum_annotations=2)
    project.predict("theirs", dict.fromkeys(project.items, "food"))
    agreed, tied, begun = list(project.items)[:3]
    for task, choices in {agreed: ["sport", "sport"], tied: ["sport", "food"], begun: ["money"]}.items():
        for user, choice in enumerate(choices):
            project.annotate(task, choice, user)
    ranked = project.sync()
    assert client.select.call_args.kwargs["labels"] == ["sport", "money"]
    assert ranked.warnings[0].endswith(f"tied: task {tied}")
    opened = project.open_next(user=1)
    assert (opened["id"], shown(opened)) == (begun, ["food"])
    assert project.label_next(2) == ranked.queue[:2]


def test_a_later_round_sees_edits_additions_and_deletions(project, client):
    ids = list(project.items)
    annotations = [project.annotate(task) for task in ids[:3]]
    connector = project.connector(queue_size=50)
    connector.sync()
    project.call("PATCH", f"annotations/{annotations[0]['id']}/", {"result": result("food")})
    project.wire.requests.clear()
    connector.sync()
    assert client.select.call_args.kwargs["labels"] == ["food", "money", "food"]
    listings = [
        r.url.params["query"] for r in project.wire.requests if "data" in r.url.params.get("include", "")
    ]
    assert ["updated_at" in query for query in listings] == [True]
    project.delete(ids[5])
    added = project.add(make_items(1, seed=1))
    assert set(connector.sync().queue) == {*ids[3:], *added} - {ids[5]}


def test_a_task_deleted_in_the_middle_of_a_round_makes_it_start_over(project):
    doomed = [project.connector().sync(dry_run=True).queue[0]]
    gone = doomed[0]
    project.wire.before = lambda request: request.method == "POST" and doomed and project.delete(doomed.pop())
    queue = project.sync().queue
    assert (gone in queue, len(queue), project.ranked()) == (False, 8, queue)


def test_an_empty_or_finished_project_is_left_alone(new_project):
    project = new_project([])
    assert project.sync().outcome == "nothing to rank"
    for task in project.add(make_items(3)):
        project.annotate(task)
    assert project.sync().outcome == "nothing to rank"
    assert project.wire.writes == []


def test_a_table_is_ranked_by_its_columns(new_project, client):
    rng = np.random.default_rng(0)
    rows = [{"age": int(rng.integers(18, 80)), "city": str(rng.choice(["Oslo", "Lima"]))} for _ in range(20)]
    rows[3]["age"] = None
    items = [{"row": row, "answer": "food" if row["city"] == "Oslo" else "money"} for row in rows]
    project = new_project(items, label_config('<Table name="item" value="$row"/>'))
    for _ in range(2):
        queue = project.sync().queue
        assert project.label_next(4) == queue[:4]
    assert list(client.select.call_args.kwargs["unlabeled"].columns) == ["row.age", "row.city"]


def test_images_are_ranked_by_an_embedding_field(new_project):
    corners = np.repeat(10 * np.eye(3), 6, axis=0) + np.random.default_rng(0).normal(size=(18, 3)) / 10
    items = [{"image": "/a.png", "vector": vector} for vector in [*corners.tolist(), [1.0], None]]
    project = new_project(items, label_config('<Image name="item" value="$image"/>'))
    ranked = project.sync(embedding_field="vector", queue_size=3)
    assert {int(np.argmax(project.items[task]["vector"])) for task in ranked.queue} == {0, 1, 2}
    assert ranked.warnings[0].endswith("tasks {}, {}".format(*list(project.items)[-2:]))
    assert project.open_next()["id"] == ranked.queue[0]


def test_an_unsupported_config_is_refused_before_any_change(new_project):
    project = new_project(config=label_config(choices='allowNested="true"'))
    with pytest.raises(LabelStudioError, match='allowNested="true"'):
        project.sync()
    assert project.wire.writes == []


def test_a_personal_token_works_and_is_exchanged_again_when_its_access_lapses(project, studio):
    connector = project.connector(studio.personal_token)
    lapses = ["Bearer lapsed.access.token"]

    def lapse_before_the_import(request):
        if request.url.path.endswith("/predictions") and lapses:
            request.headers["Authorization"] = lapses.pop()

    project.wire.before = lapse_before_the_import
    queue = connector.sync().queue
    assert sum("/token/refresh" in request.url.path for request in project.wire.requests) == 2
    assert sum(len(task["predictions"]) for task in project.tasks()) == 8
    assert project.label_next(2) == queue[:2]


@pytest.mark.parametrize("token", ["wrong-legacy", "wrong.personal.token"])
def test_a_wrong_token_is_named_as_the_cause_but_not_shown(project, token):
    with pytest.raises(AccessDenied, match="refused the token") as caught:
        project.connector(token).sync()
    assert token not in str(caught.value)


def test_no_task_is_missed_when_one_on_an_earlier_page_is_deleted(project, monkeypatch):
    monkeypatch.setattr("querypick.label_studio.api._PAGE_SIZE", 7)
    tasks = project.api().tasks()
    first = next(tasks).id
    project.delete(first)
    assert [first, *(task.id for task in tasks)] == list(project.items)
