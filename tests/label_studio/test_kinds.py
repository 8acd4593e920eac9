"""Projects whose labels are tags, numbers or ratings."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

from querypick.client import Complete, Find
from querypick.label_studio.config import parse_config
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.kinds import Choice, Number, Rating, Regions, Tags
from querypick.label_studio.labels import read_labels, write_labels
from querypick.label_studio.mirror import tally
from querypick.label_studio.planning import Options
from querypick.label_studio.records import Annotation, ModelLabel
from querypick.label_studio.restore import restore
from querypick.label_studio.review import review
from tests.label_studio.jobs import JOB, has_evidence, is_done, receipts, recording, work_until
from tests.label_studio.people import on_both_servers, region

CHOICES = '<Choice value="east"/><Choice value="north"/><Choice value="a|b"/>'
TAGS = f'<Choices name="topic" toName="item" choice="multiple">{CHOICES}</Choices>'
NUMBER = '<Number name="topic" toName="item" min="0.25" max="20" step="0.5"/>'
RATING = '<Rating name="topic" toName="item" maxRating="7"/>'
SPANS = '<Labels name="spans" toName="item"><Label value="x"/></Labels>'


def config(*controls):
    return f'<View><Text name="item" value="$text"/>{"".join(controls)}</View>'


def kind_of(*controls):
    return parse_config(config(*controls)).kind


def tags(x, y):
    ticked = ["east"] * (x > 0) + ["north"] * (y > 0)
    return region("choices", ticked) if ticked else []  # as the editor submits it


ANSWERS = {
    TAGS: tags,
    NUMBER: lambda x, y: region("number", 10.25 + round(4 * x + 2 * y) / 2),
    RATING: lambda x, y: region("rating", round(4 + x + y / 2)),
}
each_kind = pytest.mark.parametrize("control", ANSWERS, ids=["tags", "number", "rating"])


@pytest.fixture
def make(new_project, fake):
    def make(control, count):
        fake.page_cap = 1000
        rng = np.random.default_rng(0)
        points = (rng.choice([-1.4, 1.4], (count, 2)) + rng.uniform(-0.5, 0.5, (count, 2))).round(3).tolist()
        items = [{"text": "a point", "point": point, "result": ANSWERS[control](*point)} for point in points]
        return new_project(items, config(control))

    return make


def goal_for(control):
    return Complete(0.15, tolerance=0.7 if control == NUMBER else None)


def errors(project, control):
    """The share of the exported labels that the goal calls wrong."""
    kind = kind_of(control)
    pairs = [(row.label, kind.read(project.items[row.task]["result"])) for row in read_labels(project.api())]
    if control == NUMBER:
        return np.mean([abs(float(cell) - truth) > 0.7 for cell, truth in pairs])
    return np.mean([cell != kind.cell(truth) for cell, truth in pairs])


@pytest.mark.parametrize(
    ("controls", "kind"),
    [
        ([TAGS], Tags),
        ([NUMBER], Number),
        ([RATING], Rating),
        ([SPANS], Regions),
        ([SPANS, RATING.replace("/>", ' perRegion="true"/>')], Regions),
        ([SPANS, '<Rating name="sure" toName="item"/>', TAGS.replace("multiple", "single")], Choice),
    ],
)
def test_the_kind_comes_from_the_config(controls, kind):
    assert type(kind_of(*controls)) is kind


def test_two_questions_need_a_name():
    with pytest.raises(LabelStudioError, match=r"'spans', 'topic'.*--control"):
        kind_of(SPANS, RATING)
    assert type(parse_config(config(SPANS, RATING), "topic").kind) is Rating


SKIP = object()


@pytest.mark.parametrize(
    ("control", "values", "label"),
    [
        (TAGS, [None], ()),
        (TAGS, [[]], ()),
        (TAGS, [SKIP], None),
        (TAGS, [["north", "removed", "east", ["nested"]]], ("east", "north")),
        (TAGS, [["east"], ["east", "north"], None], ("east",)),
        (TAGS, [["east"], None], ("east",)),
        (NUMBER, [None], None),
        (NUMBER, ["nan", True, [1], 10**400], None),
        (NUMBER, [0], 0),
        (NUMBER, [1.25, "1.75", 1750], 1.75),
        (NUMBER, [1.25, None, 2.25], 1.75),
        (RATING, [0, 8, 2.5, None], None),
        (RATING, [1, 6, 7], 6),
        (RATING, [3, 4], 3),
        (RATING, [4, 5], 5),
    ],
)
def test_several_annotations_make_one_label(control, values, label):
    kind = kind_of(control)
    annotations = [
        Annotation(
            result=[] if value in (None, SKIP) else region(kind.type, value),
            was_cancelled=value is SKIP,
            ground_truth=False,
            completed_by=user,
            updated_at=datetime(2026, 1, 1, tzinfo=UTC),
        )
        for user, value in enumerate(values, start=1)
    ]
    assert tally(annotations, kind).label == label
    assert label is None or kind.decode(kind.encode(label)) == label


def test_a_written_number_is_accepted_by_the_editor_and_right_whenever_the_proof_says_so():
    rng = random.Random(0)
    for _ in range(3000):
        least, step = Decimal(rng.randrange(-30, 30)) / 10, Decimal(rng.choice(["0.1", "0.25", "1", "3"]))
        kind = Number("n", "t", least, least + Decimal(rng.randrange(1, 90)) / 10, step)
        allowed = [least + n * step for n in range(int((kind.most - least) / step) + 1)]
        truth, tolerance = rng.choice(allowed), Decimal(rng.randrange(1, 40)) / 20
        guess = float(truth + step * rng.randrange(-12, 12) / rng.choice([2, 7]))
        written = Decimal(repr(kind.written(guess)))
        assert written in allowed
        is_proved = abs(guess - float(truth)) <= kind.goal(Complete(tolerance=float(tolerance))).tolerance
        is_right = abs(written - truth) <= tolerance
        assert is_right or not is_proved
        # No label is spent on a guess that rounds to a right value.
        is_plain = allowed[0] < written < allowed[-1] and abs(guess - float(written)) < 0.49 * float(step)
        assert is_proved or not (is_right and is_plain)


def test_nothing_is_rounded_where_people_have_left_the_steps():
    kind = kind_of(NUMBER).fitted([1.25, 1.3])
    assert (kind.written(1.3), kind.goal(Complete(tolerance=0.1)).tolerance) == (1.3, 0.1)


@on_both_servers
@each_kind
def test_each_kind_is_ranked_labeled_and_restored(make, control):
    project, kind = make(control, 14), kind_of(control)
    for task in list(project.items)[:4]:
        project.annotate(task)
    first = project.sync(embedding_field="point", queue_size=3)
    assert (first.labels, project.label_next(1)) == (4, first.queue[:1])

    job = project.sync(**JOB | {"goal": goal_for(control), "queue_size": 3, "classifier": "auto"})
    assert list(receipts(project).picks) == job.queue
    opened = project.open_next()
    assert (opened["id"], [p["result"] for p in opened["predictions"]]) == (job.queue[0], [[]])

    guesses = [[], ["east", "a|b"]] if control == TAGS else [-3.0, 99.0]
    labels = {
        task: ModelLabel(kind.written(guess), None) for task, guess in zip(job.queue, guesses, strict=False)
    }
    write_labels(project.api(), kind, labels)
    cells = {row.task: row.label for row in read_labels(project.api()) if row.source == "model"}
    expected = {TAGS: ["[]", '["a|b", "east"]'], NUMBER: ["0.25", "19.75"], RATING: ["1", "7"]}[control]
    assert [cells[task] for task in labels] == expected
    restore(project.api(), end_job=True)
    assert (project.settings(), project.versions()) == (("Sequential sampling", ""), {"querypick:labels"})


@on_both_servers
def test_label_studio_checks_stars_but_not_a_numbers_range(new_project):
    for control, kind, kept in [(RATING, "rating", [0, 7]), (NUMBER, "number", [0, 7, 2.5, 99])]:
        project = new_project([{"text": "a"}], config(control))
        rows = [(min(project.items), 0.5, region(kind, value)) for value in (0, 7, 2.5, 99, None)]
        assert project.api().add_predictions("theirs", rows) == len(kept)


@each_kind
def test_a_job_is_finished_within_its_bound(make, control):
    project = make(control, 150)
    job = {"goal": goal_for(control), "classifier": "auto", "queue_size": 30, "write_labels": True}
    work_until(project, has_evidence, step=16, **job)
    # A corrected teaching label must not start the evidence again: the audited model keeps the old one.
    task = next(iter(receipts(project).frozen))
    project.annotate(task, result=ANSWERS[control](*(-x for x in project.items[task]["point"])))
    assert not project.sync(**JOB | job).progress.status.restarted
    project.annotate(task)
    done = work_until(project, is_done, step=16, **job).progress
    assert len(done.model_labels) > 30
    assert errors(project, control) <= done.status.error_bound <= 0.15
    kind = kind_of(control)
    assert all(kind.written(label) == label for label, _ in done.model_labels.values())


@each_kind
def test_the_projects_own_predictions_are_certified(make, control):
    project = make(control, 120)
    project.predict_results(
        "theirs", {task: item["result"] for task, item in project.items.items()}, score=0.4
    )
    job = {"goal": goal_for(control), "certify": "theirs", "embedding_field": None, "classifier": "auto"}
    done = work_until(project, is_done, write_labels=True, **job).progress
    assert done.labeled < 70
    assert errors(project, control) == 0


def test_a_tag_is_found(make):
    project = make(TAGS, 60)
    done = work_until(project, is_done, step=16, goal=Find("east", 0.8), classifier="auto").progress
    wanted = [task for task, item in project.items.items() if item["point"][0] > 0]
    assert done.found == len(set(wanted) & receipts(project).picks.keys() - set(project.ranked()))
    assert done.found >= 0.8 * len(wanted)


@each_kind
def test_review_finds_a_slip(make, client, control):
    project, kind = make(control, 60), kind_of(control)
    slip = next(task for task, item in project.items.items() if min(item["point"]) > 1.2)
    for task in project.items:
        project.annotate(task, **({"result": ANSWERS[control](-1.4, -1.4)} if task == slip else {}))
    (worst,), _ = review(project.api(), client, Options(embedding_field="point"), 1)
    assert (worst.task, worst.votes) == (slip, [kind.cell(kind.read(ANSWERS[control](-1.4, -1.4)))])
    assert worst.suggested == "east|north" if control == TAGS else float(worst.suggested) > float(worst.label)


@pytest.mark.parametrize(
    ("control", "goal", "cause"),
    [
        (TAGS, Complete(tolerance=1), "--tolerance is for <Number>"),
        (TAGS, Find("south"), "not one of the project's choices"),
        (NUMBER, Complete(), "needs --tolerance"),
        (RATING, Find("5"), "--find is for <Choices>"),
        (SPANS, Complete(), "--max-error is for .* only ranked"),
    ],
)
def test_a_goal_without_meaning_is_refused_before_any_change(new_project, control, goal, cause):
    project = new_project(config=config(control))
    with pytest.raises(LabelStudioError, match=cause):
        project.sync(goal=goal)
    assert project.wire.writes == []


def test_no_tags_is_sent_as_a_label_and_a_missing_number_is_not(make, client):
    project = make(TAGS, 12)
    empty, skipped = list(project.items)[:2]
    project.annotate(empty, result=[])
    project.annotate(skipped, result=[], was_cancelled=True)
    project.client = recording(client)
    assert {empty, skipped}.isdisjoint(project.sync(embedding_field="point").queue)
    assert project.client.select.call_args.kwargs["labels"] == [()]
    project.change(label_config=config(NUMBER))
    assert project.sync(embedding_field="point").labels == 0
