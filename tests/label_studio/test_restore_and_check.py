import pytest

from querypick.label_studio.check import check
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.restore import restore
from tests.label_studio.people import label_config, make_items, on_both_servers, shown


@on_both_servers
def test_restore_brings_back_settings_and_preannotations(new_project):
    project = new_project(sampling="Uniform sampling")
    project.predict("bert: v1", dict.fromkeys(project.items, "food"))
    for _ in range(2):
        project.sync()
        project.label_next(2)
    before, taken_over = project.belongings(), project.settings()
    assert restore(project.api(), dry_run=True).rankings == 2
    assert project.settings() == taken_over
    assert restore(project.api()).changed
    assert project.settings() == ("Uniform sampling", "bert: v1")
    assert (project.belongings(), project.versions()) == (before, {"bert: v1"})
    assert shown(project.open_next()) == ["food"]
    project.wire.requests.clear()
    assert not restore(project.api()).changed
    assert project.wire.writes == []


@on_both_servers
@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [
        (lambda p: p.change(sampling="Uniform sampling"), ("Uniform sampling", "old")),
        (lambda p: p.predict("new", {min(p.items): "food"}), ("Sequential sampling", "new")),
        (lambda p: p.change(show_collab_predictions=False), ("Sequential sampling", "")),
        (lambda p: p.delete_version("old"), ("Sequential sampling", "")),
        (lambda p: p.delete_version(p.settings()[1]), ("Sequential sampling", "old")),
    ],
    ids=["sampling", "version", "pre-labeling off", "their version deleted", "our version deleted"],
)
def test_restore_respects_what_the_owner_did_meanwhile(project, meanwhile, expected):
    project.predict("old", {min(project.items): "food"})
    project.sync()
    project.sync(queue_size=4)
    meanwhile(project)
    restore(project.api())
    assert project.settings() == expected


def test_restore_can_keep_the_rankings_for_open_tasks(project):
    project.sync()
    opened = project.open_next()
    restore(project.api(), keep_rankings=True)
    assert project.settings() == ("Sequential sampling", "")
    project.submit(opened)
    assert restore(project.api()).rankings == 1


def test_a_version_that_merely_resembles_a_ranking_is_the_owners(project):
    project.predict("querypick:baseline", dict.fromkeys(project.items, "food"))
    project.sync()
    restore(project.api())
    assert (project.settings()[1], project.versions()) == ("querypick:baseline", {"querypick:baseline"})


def test_a_live_model_is_neither_switched_off_by_sync_nor_unset_by_restore(project, fake):
    project.sync()
    fake.live_models.append("backend")
    project.change(model_version="backend")
    project.wire.requests.clear()
    with pytest.raises(LabelStudioError, match="live model 'backend'"):
        project.sync()
    assert project.wire.writes == []
    restore(project.api())
    assert (project.settings(), project.versions()) == (("Sequential sampling", "backend"), set())


@on_both_servers
@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda p: p.label_next(3), "all 3 ranked tasks have been annotated or skipped"),
        (lambda p: [p.annotate(t, was_cancelled=True) for t in p.ranked()], "annotated or skipped"),
        (lambda p: p.change(sampling="Uniform sampling"), "set to Uniform sampling"),
        (lambda p: p.change(show_collab_predictions=False), "turning off pre-labeling"),
        (lambda p: p.change(model_version=""), "the model version was cleared"),
        (lambda p: p.predict("theirs", {min(p.items): "food"}), "changed to 'theirs'"),
        (lambda p: p.delete_version(p.settings()[1]), "its predictions were deleted"),
        (lambda p: [p.delete(task) for task in p.ranked()], "predictions or tasks were deleted"),
    ],
    ids=["drained", "skipped", "sampling", "off", "cleared", "version", "version deleted", "tasks deleted"],
)
def test_check_names_the_cause_and_sync_mends_it(project, mishap, cause):
    project.sync(queue_size=3)
    mishap(project)
    project.wire.requests.clear()
    diagnosis = check(project.api())
    assert (diagnosis.in_order, project.wire.writes) == (False, [])
    assert cause in diagnosis.finding
    queue = project.sync(queue_size=3).queue
    assert check(project.api()).in_order
    assert project.label_next(2) == queue[:2]


@on_both_servers
def test_check_notes_what_else_affects_the_order(new_project):
    project = new_project(config=label_config(choices='allowNested="true"'), maximum_annotations=2)
    project.call("POST", "dm/views/", {"project": project.id, "data": {"ordering": ["tasks:id"]}})
    diagnosis = check(project.api())
    assert diagnosis.finding == "the project has no ranking, and uses Sequential sampling"
    for note, words in zip(
        diagnosis.notes, ["unsupported", "several annotators", "Data Manager"], strict=True
    ):
        assert words in note


def test_check_is_content_when_no_fresh_task_is_left(new_project):
    project = new_project(make_items(3))
    last = project.sync().queue[-1]
    project.label_next(2)
    project.annotate(last, was_cancelled=True)
    assert "has been skipped" in check(project.api()).finding
    project.label_next(1, user=1)
    assert check(project.api()).finding == "nothing is left to label (3 tasks)"
