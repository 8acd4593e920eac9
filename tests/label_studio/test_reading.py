"""Label configs, task data, votes and replies."""

import random
from datetime import UTC, datetime, timedelta

import grpc
import httpx
import pytest

from querypick.client import QueryPickError
from querypick.label_studio.api import ProjectApi
from querypick.label_studio.config import MAX_CONFIG_CHARACTERS, parse_config
from querypick.label_studio.errors import AccessDenied, LabelStudioError, Unavailable
from querypick.label_studio.inputs import MAX_COLUMNS, Embedding, Fields, choose_inputs
from querypick.label_studio.mirror import Verdict, tally
from querypick.label_studio.rankings import ProjectSettings, Ranking
from querypick.label_studio.records import Annotation
from querypick.label_studio.session import Session
from tests.label_studio.people import label_config, make_items, result

SECOND_QUESTION = (
    '<Choices name="tone" toName="item"><Choice value="Calm" alias="c"/><Choice value="Rude"/></Choices>'
)


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (label_config(choices='perRegion="true"'), "perRegion"),
        (label_config(choices='peritem="True"'), "perItem"),
        (label_config(choices='allowNested="true"'), "allowNested"),
        (label_config(choices='value="$options"'), "from each task"),
        (label_config(classes=["only"]), "at least two"),
        (label_config(SECOND_QUESTION), "'tone', 'topic'.*--control"),
        (label_config('<Repeater on="$items"/>'), "Repeater"),
        ('<View><TextArea name="l" toName="t"/><Text name="t" value="$text"/></View>', "no <Choices>"),
        ("", "not XML"),
        ("<View><Text></View>", "not XML"),
        ('<!DOCTYPE View [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><View>&b;</View>', "DOCTYPE"),
        pytest.param(" " * MAX_CONFIG_CHARACTERS + label_config(), "longer than", id="too long"),
    ],
)
def test_unsupported_configs_name_the_cause(xml, cause):
    with pytest.raises(LabelStudioError, match=f"unsupported label config: .*{cause}"):
        parse_config(xml)


def test_a_control_can_be_named_and_its_aliases_are_the_classes():
    assert parse_config(label_config(SECOND_QUESTION), "tone").kind.classes == {"c", "Rude"}
    with pytest.raises(LabelStudioError, match="no question named 'mood'"):
        parse_config(label_config(), "mood")


def test_the_fields_are_those_that_annotators_read():
    tags = """<Header value="From $user.name, aged $age."/><!-- <Text name="old" value="$old"/> -->
        <View><Text name="item" value="$text"/><Table name="t" value="$row"/></View>
        <Text name="far" value="$link" valueType="url"/><Image name="i" value="$image"/>
        <TextArea name="comment" toName="item" value="$draft"/>"""
    assert parse_config(label_config(tags)).shown_fields == ("user.name", "age", "text", "row")


@pytest.mark.parametrize(
    ("tags", "row"),
    [
        ('<Text name="item" value="$messages[0].content"/>', {"messages[0].content": "question"}),
        ('<Text name="item" value="$messages.0.content"/>', {"messages.0.content": "question"}),
        ('<Header value="[$messages[0][role]]: $messages[9].content."/>', {"messages[0][role]": "user"}),
        ('<Table name="t" value="$grid[1][0]"/>', {"grid[1][0].size": 2}),
        ('<Header value="$messages[-1].content $messages.[0] $title-case"/>', {"title": "hello"}),
        (
            '<View style="Display : none"><Text value="$grid"/></View><Text value="$title"/>',
            {"title": "hello"},
        ),
        (
            '<Paragraphs name="item" value="$messages" nameKey="role" textKey="content"/>',
            {"messages": '[["user", "question"], ["bot", "reply"]]'},
        ),
    ],
)
def test_only_the_shown_part_of_a_field_is_read(tags, row):
    data = {
        "messages": [
            {"role": "user", "content": "question"},
            {"role": "bot", "content": "reply", "grade": 1},
        ],
        "grid": [["hidden"], [{"size": 2}, "hidden"]],
        "title": "hello",
    }
    assert choose_inputs(parse_config(label_config(tags)), (), None, {}, None).read(data) == row


def test_a_deeply_nested_config_is_read():
    assert parse_config("<View>" * 20_000 + label_config() + "</View>" * 20_000).shown_fields == ("text",)


def test_a_config_without_text_needs_a_field_to_be_named():
    config = parse_config(label_config('<Audio name="item" value="$sound"/>'))
    with pytest.raises(LabelStudioError, match="--embedding-field"):
        choose_inputs(config, (), None, {}, None)
    with pytest.raises(LabelStudioError, match="not both"):
        choose_inputs(config, ["caption"], "vector", {}, None)
    assert choose_inputs(config, ["caption"], None, {}, None) == Fields(("caption",))


def test_fields_are_flattened_into_cells():
    fields = Fields(("row", "user.name", "tags", "absent"))
    data = {"row": {"n": 0, "ok": False, "gap": None}, "user": {"name": "é"}, "tags": ["é"], "other": 1}
    assert fields.read(data) == {"row.n": 0, "row.ok": False, "user.name": "é", "tags": '["é"]'}
    assert fields.read({"row": {}, "user": "x", "tags": ""}) is None
    with pytest.raises(LabelStudioError, match="different columns"):
        fields.stack([{str(column): 1} for column in range(MAX_COLUMNS + 1)])


@pytest.mark.parametrize(
    "value", [None, [], "words", [[1, 2]], [1, None], [1, "x"], [1e300], [10**400], {}, 3]
)
def test_what_is_no_vector_is_not_read_as_one(value):
    assert Embedding("v").read({"v": value}) is None


def test_a_vector_may_be_json_text():
    assert Embedding("v").read({"v": "[1, 2.5]"}).tolist() == [1, 2.5]


@pytest.mark.parametrize("used", [["-1", "0", "1", "None"], ["a", "b", "a|b", "nan"], ["-1"]])
def test_any_choice_of_the_config_is_a_class(new_project, used):
    project = new_project(config=label_config(classes=[*used, "unused"]))
    for task, choice in zip(project.items, used * 2, strict=False):
        project.annotate(task, choice)
    assert project.sync().labels == 2 * len(used)


def test_a_misspelt_field_is_an_error(project):
    with pytest.raises(LabelStudioError, match="no task has a value in 'txet'"):
        project.sync(fields=["txet"])


def test_a_bad_cell_is_reported_by_task_without_its_value(new_project):
    items = [item | {"age": str(20 + row % 9)} for row, item in enumerate(make_items(60))]
    items[7]["age"] = 'it\'s "confidential"'
    project = new_project(items)
    project.annotate(min(project.items))
    with pytest.raises(
        LabelStudioError, match=f"task {list(project.items)[7]}, column 'age': a value is not a number"
    ) as caught:
        project.sync(fields=["text", "age"], column_types={"age": "number"})
    assert "confidential" not in str(caught.value)
    assert project.wire.writes == []


def test_an_old_servers_message_about_a_cell_is_not_repeated(project, monkeypatch):
    def refuse(*_, **__):
        message = "unlabeled: row 7, column 'age': 'confidential' is not a number"
        raise QueryPickError(grpc.StatusCode.INVALID_ARGUMENT, message, field="unlabeled")

    monkeypatch.setattr(type(project.client), "select", refuse)
    with pytest.raises(LabelStudioError, match="refuses the tasks' data") as caught:
        project.sync()
    assert "confidential" not in str(caught.value)


def test_predictions_that_nobody_sees_are_pointed_out(project):
    project.predict("theirs", {min(project.items): "food"})
    project.change(model_version="")
    assert "to show 'theirs'" in project.sync().warnings[-1]


def vote(user, *choices, **flags):
    return {
        "completed_by": user,
        "result": result(*choices),
        "was_cancelled": False,
        "ground_truth": False,
    } | flags


@pytest.mark.parametrize(
    ("votes", "verdict"),
    [
        ([], Verdict(None)),
        ([vote(1, "food"), vote(2, "sport"), vote(3, "food")], Verdict("food", ("food", "sport", "food"))),
        ([vote(1, "food"), vote(2, "sport")], Verdict(None, ("food", "sport"))),
        ([vote(1, "food"), vote(1, "food"), vote(1, "sport")], Verdict("sport", ("sport",))),
        (
            [vote(None, "food"), vote(None, "food"), vote(1, "sport")],
            Verdict("food", ("food", "food", "sport")),
        ),
        (
            [vote(1, "sport", ground_truth=True), vote(2, "food"), vote(3, "food")],
            Verdict("sport", ("sport",)),
        ),
        ([vote(1, "food", was_cancelled=True), vote(2, "sport")], Verdict("sport", ("sport",))),
        ([vote(1, "removed"), vote(2, "food", "sport"), vote(3), vote(4, ["nested"])], Verdict(None)),
        (
            [vote(1, result=None), vote(2, result=[{"from_name": "comment"}, *result("food")])],
            Verdict("food", ("food",)),
        ),
    ],
)
def test_votes(votes, verdict):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    annotations = [Annotation(**v, updated_at=start + timedelta(seconds=n)) for n, v in enumerate(votes)]
    assert tally(annotations[::-1], parse_config(label_config()).kind) == verdict


def test_any_model_version_survives_in_a_rankings_name():
    rng = random.Random(0)
    pieces = [":", " ", "\n", "%20", "é", "querypick:1:uniform:", "0123abcd"]
    for number in range(1, 200):
        own = ProjectSettings("Uniform sampling", "".join(rng.choices(pieces, k=rng.randrange(6))))
        ranking = Ranking.new(number, own)
        assert Ranking.parse(ranking.name.strip()) == ranking


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (200, LabelStudioError, "not that of Label Studio"),
        (302, AccessDenied, "redirects"),
        (400, LabelStudioError, "400 to GET /prefix/api/projects/7/"),
        (404, AccessDenied, "project number"),
        (429, Unavailable, "429"),
        (502, Unavailable, "502"),
    ],
)
def test_no_error_repeats_the_reply(status, kind, words):
    transport = httpx.MockTransport(lambda _: httpx.Response(status, json={"sampling": ["confidential"]}))
    api = ProjectApi(Session("http://127.0.0.1/prefix", "key", transport=transport), 7)
    with pytest.raises(kind, match=words) as caught:
        api.project()
    assert "confidential" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("127.0.0.1:8080", "key"),
        ("http://user:secret@127.0.0.1", "key"),
        ("http://127.0.0.1:secret", "key"),
        ("http://127.0.0.1", "secret\nkey"),
        ("http://127.0.0.1", "secret é"),
        ("http://127.0.0.1", "secret.unsigned"),
    ],
)
def test_a_bad_url_or_token_is_refused_without_being_shown(url, key):
    with pytest.raises(LabelStudioError) as caught:
        Session(url, key)
    assert "secret" not in str(caught.value)
