import csv
import re
from functools import partial

import pytest

from querypick.label_studio import session
from tests.label_studio.fake import PERSONAL_TOKEN
from tests.label_studio.people import WORDS, make_items, region


@pytest.fixture
def run(project, address, monkeypatch, querypick):
    monkeypatch.setattr(session, "Session", partial(session.Session, transport=project.wire))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", PERSONAL_TOKEN)
    monkeypatch.setenv("QUERYPICK_PROJECT", "1")
    monkeypatch.setenv("QUERYPICK_SERVER", address)

    def run(command, *options):
        status, out, err = querypick("label-studio", command, *options)
        for private in [PERSONAL_TOKEN, *" ".join(WORDS.values()).split()]:
            assert private not in (out + err).split()
        return status, out, err

    return run


def test_from_a_dry_run_to_restore(run, project):
    status, out, _ = run("check")
    assert (status, out.splitlines()[0]) == (
        1,
        "problem: the project has no ranking, and uses Sequential sampling",
    )
    status, planned, err = run("sync", "--queue-size", "6", "--dry-run")
    assert (status, project.wire.writes) == (0, [])
    assert "nothing was changed" in err
    status, out, err = run("sync", "--queue-size", "6")
    assert (status, out) == (0, planned)
    assert "brings back: Sequential sampling and no model version" in err
    assert project.label_next(2) == [int(line) for line in out.splitlines()[:2]]
    assert run("check")[:2] == (0, "ok: tasks are served in querypick's order; 4 of 6 ranked are waiting\n")
    assert run("restore")[:2] == (
        0,
        "restored Sequential sampling and no model version\nrankings deleted: 1\n",
    )


def test_the_token_may_come_from_a_file(run, monkeypatch, tmp_path):
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    assert "set LABEL_STUDIO_API_KEY" in run("restore")[2]
    (file := tmp_path / "token").write_text(f"{PERSONAL_TOKEN}\r\n")
    assert run("restore", "--api-key-file", str(file))[0] == 0


@pytest.mark.parametrize("command", ["sync", "check", "restore"])
def test_the_key_leaves_the_machine_in_clear_text_only_if_allowed(run, project, command):
    """The fake answers in this process, whatever the URL."""
    status, _, err = run(command, "--url", "http://studio.example")
    assert (status, project.wire.requests) == (1, [])
    assert "--allow-plaintext-token" in err
    for options in (["http://studio.example", "--allow-plaintext-token"], ["https://studio.example"]):
        project.wire.requests.clear()
        assert "error" not in run(command, "--url", *options)[2]
        assert project.wire.requests


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--watch", "--dry-run"], "cannot go with --watch"),
        (["--project", "2"], "project number"),
        (["--strategy", "nonesuch"], "nonesuch"),
        (["--strategy", "usbf", "--param", "eta=-1"], "eta"),
        (["--column-type", "text"], "COLUMN="),
        (["--column-type", "nonesuch=text"], "nonesuch"),
        (["--embedding-field", "text"], "no task has a list of finite numbers"),
        (["--watch", "--control", "mood"], "no question named 'mood'"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(run, project, options, cause):
    status, out, err = run("sync", *options)
    assert (status, out, err.count("\n"), project.wire.writes) == (1, "", 1, [])
    assert cause in err


def test_a_job_says_where_it_stands_and_ends_with_every_label(run, project):
    project.add(make_items(120, seed=1))
    job = ["--max-error", "15%", "--queue-size", "16"]
    assert "teaching: people have labeled 0 of 150 tasks" in run("sync", *job)[2]
    assert "tasks without a label: 150" in run("export")[2]
    assert "goes on with `--max-error E`" in run("sync")[2]
    log = ""
    while queue := (last := run("sync", *job))[1].split():
        log += last[2]
        project.label_next(len(queue))
    assert re.search(r"auditing: people have labeled \d+ of 150 tasks.*; about \d+ more labels? to go", log)
    assert re.search(r"done: .*; with 95% confidence, at most [\d.]+% of all labels are wrong", last[2])
    assert "run this with --write-labels" in last[2]
    assert "are stored as the predictions" in run("sync", *job, "--write-labels", "--watch")[2]
    assert "receipts are kept" in run("restore")[1]
    assert "--watch --max-error E`" in run("check")[1]
    assert "receipts deleted" in run("restore", "--end-job")[1]
    rows = list(csv.DictReader(run("export")[1].splitlines()))
    assert [int(row["task"]) for row in rows] == list(project.items)
    assert sum(row["label"] != project.items[int(row["task"])]["answer"] for row in rows) <= 0.15 * 150
    assert {(row["source"], bool(row["confidence"])) for row in rows} == {("person", False), ("model", True)}


def test_a_job_of_numbers_with_a_budget(run, project):
    project.change(
        label_config='<View><Text name="item" value="$text"/><Number name="topic" toName="item"/></View>'
    )
    for task in list(project.items):
        project.delete(task)
    project.add([item | {"minutes": 2, "result": region("number", -1.5)} for item in make_items(40)])
    assert "needs --tolerance X" in run("sync", "--max-error", "20%")[2]
    job = [
        "--max-error",
        "20%",
        "--tolerance",
        "0.5",
        "--cost",
        "minutes",
        "--budget",
        "21",
        "--write-labels",
    ]
    assert "(tasks: 10, labels learned from: 0, cost: 20)" in run("sync", *job)[2]
    while queue := (last := run("sync", *job))[1].split():
        project.label_next(len(queue))
    assert "of all labels are off by more than 0.5" in last[2]
    rows = csv.DictReader(run("export")[1].splitlines())
    assert {(row["label"], row["source"]) for row in rows} == {("-1.5", "person"), ("-1.5", "model")}


def test_a_budget_lifts_the_default_length_of_the_queue(run, project):
    project.add(make_items(40, seed=1))
    assert len(run("sync", "--budget", "60", "--dry-run")[1].split()) == 60


def test_find_says_how_many_are_found(run, project):
    project.annotate(min(project.items))
    assert "labeled 1 of 30 tasks, and found 1 of 'sport'" in run("sync", "--find", "sport")[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--write-labels"], "--write-labels needs --max-error"),
        (["--find", "food", "--certify", "llm"], "--certify needs --max-error"),
        (["--max-error", "5%", "--certify", "llm", "--field", "text"], "cannot go with --field"),
    ],
)
def test_options_that_do_not_fit_the_goal_are_refused(run, project, options, cause):
    status, _, err = run("sync", *options)
    assert (status, cause in err, project.wire.requests) == (1, True, [])


def test_review_links_to_the_suspects(run, project):
    for task in project.items:
        project.annotate(task)
    project.annotate(slip := min(project.items), "food")
    first, *others = csv.DictReader(run("review", "--count", "3")[1].splitlines())
    assert (first["label"], first["suggested"], first["votes"], len(others)) == ("food", "sport", "food=1", 2)
    assert first["link"] == f"http://localhost:8080/projects/1/data?task={slip}"
