"""Values, tags, items and costs through the commands and their sheets."""

import csv
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from querypick.files import FileError, ReadOptions, read_dataset
from querypick.files.labels import label_kind

ROWS, KNOWN = 60, 20
RNG = np.random.default_rng(0)
POINTS = pd.DataFrame(RNG.uniform(-1, 1, (ROWS, 2)).round(2), columns=["x", "y"])
VALUES = (10 * POINTS.x + POINTS.y).round(2).tolist()
TAGS = [["east"] * (x > 0) + ["north"] * (y > 0) for x, y in POINTS.itertuples(index=False)]
MINUTES = RNG.integers(1, 6, ROWS)
TAG_COLUMNS = "--label east --label north --task multilabel"


def known(labels):
    return pd.Series([*labels[:KNOWN], *[None] * (ROWS - KNOWN)], dtype=object)


def save(name, **columns):
    table = POINTS.assign(**columns)
    if name.endswith(".jsonl"):
        table.to_json(name, orient="records", lines=True)
    elif name.endswith(".parquet"):
        table.to_parquet(name)
    else:
        table.to_csv(name, index=False)


def text_of(path, delimiter=","):
    return pd.read_csv(path, dtype=str, keep_default_na=False, sep=delimiter)


def fill(path, delimiter=",", **columns):
    """Each of `columns` gives a cell for a row of the source. Returns the sheet's rows."""
    sheet = text_of(path, delimiter)
    rows = [int(key[1:].split("-")[0]) for key in sheet["querypick_key"]]
    for name, cells in columns.items():
        sheet[name] = [cells(row) for row in rows]
    sheet.to_csv(path, index=False, sep=delimiter)
    return rows


def read(text, task, names=("label",), **options):
    Path("a.csv").write_text(text, encoding="utf-8")
    kind = label_kind(names, task)
    labels = read_dataset("a.csv", label=kind, options=ReadOptions(**options)).labels
    return [label and kind.sent([label])[0] for label in labels]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["b|a", "a | b", "[]", "", "No tag"], [["a", "b"], ["a", "b"], [], None, []]),
        (['["b", "a"]', "['a']", '["c, d"]'], [["a", "b"], ["a"], ["c, d"]]),
        (["billing, refund", "billing"], [["billing", "refund"], ["billing"]]),
        (["arts, crafts|music", "music"], [["arts, crafts", "music"], ["music"]]),
    ],
)
def test_tags_in_one_cell(cells, expected):
    assert read(pd.DataFrame({"x": 1, "label": cells}).to_csv(index=False), "multilabel") == expected


def test_a_blank_is_no_in_a_row_that_has_an_answer():
    text = "x,a,b,c\n1,x,,\n2,,,\n3,0,,\n4,YES,no,1.0\n5,false,false,false\n"
    assert read(text, "multilabel", "abc") == [["a"], None, [], ["a", "c"], []]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;label\n1;1,5\n2;1.234\n3;\n", [1.5, 1234, None]),
        ("x;label\n1;12,5 kg\n2;-3 kg\n", [12.5, -3]),
        ("x;label\n1,5;1,234\n2,25;2,500\n", [1.234, 2.5]),
        ('x,label\n1,"1,234"\n2,$0\n', [1234, 0]),
    ],
)
def test_values_as_people_save_them(text, expected):
    assert read(text, "regression") == expected


@pytest.mark.parametrize(
    ("text", "task", "names", "message"),
    [
        ("x,label\n1,2\n2,abc\n", "regression", ["label"], "line 3, column 'label' is 'abc'"),
        ("x,label\n1,2\n2,NaN\n", "regression", ["label"], "line 3.*--unlabeled"),
        ("x;label\n1;1,234\n2;2,500\n", "regression", ["label"], "--decimal"),
        ("x,label\n1,a\n2,none\n", "multilabel", ["label"], "line 3.*'no tag'"),
        ("x,label\n1,Fees|b\n2,fees\n", "multilabel", ["label"], "look like one class"),
        ('x,label\n1,[]\n2,"[1, 0, 1]"\n', "multilabel", ["label"], "line 3.*a 0 or 1 for each tag"),
        ("x,a,b,c\n1,1,0,\n", "multilabel", "abc", "line 2 says no to some tags, but leaves 'c' blank"),
        ("x,a,b\n1,1,0\n2,2,0\n", "multilabel", "ab", "line 3, column 'a' is '2'"),
        ("x,a,b\n1,1,0\n", "multilabel", "aA", "a column of its own"),
    ],
)
def test_a_faulty_label_is_named(text, task, names, message):
    with pytest.raises(FileError, match=message):
        read(text, task, names)


@pytest.mark.parametrize(
    ("name", "spell", "typed"),
    [
        ("a.csv", lambda tags: "|".join(tags) or "[]", "north, east"),
        ("a.csv", lambda tags: "; ".join(tags) or "[]", "north|east"),
        ("a.csv", json.dumps, "north|east"),
        ("a.jsonl", list, "north;east"),
        ("a.parquet", list, "north|east"),
    ],
)
def test_tags_go_back_in_the_sources_spelling(select, name, spell, typed):
    save(name, label=known(list(map(spell, TAGS))))
    line = f"{name} --label label --task multilabel --strategy random --batch-size 2"
    first, second = select(line, "--sheet", "s.csv").rows
    fill("s.csv", label={first: typed, second: "no tag"}.get)
    assert select(line, "--filled", "s.csv", "--merged", "all" + name).code == 0
    cells = read_dataset("all" + name, label=label_kind(["label"], "multilabel")).table.cells["label"]
    cells = [list(cell) if isinstance(cell, np.ndarray) else cell for cell in cells]
    assert (cells[first], cells[second]) == (spell(["east", "north"]), spell([]))
    assert cells[:KNOWN] == list(map(spell, TAGS[:KNOWN]))


def test_numbered_tags_go_back_as_numbers(select):
    save("a.csv", label=known([json.dumps([0, 1][: len(tags)]) for tags in TAGS]))
    line = "a.csv --label label --task multilabel --strategy random --batch-size 1"
    (row,) = select(line, "--sheet", "s.csv").rows
    fill("s.csv", label={row: "1|0"}.get)
    assert select(line, "--filled", "s.csv", "--merged", "all.csv").code == 0
    assert (
        read_dataset("all.csv", label=label_kind(["label"], "multilabel")).table.cells["label"][row]
        == "[0, 1]"
    )


def test_the_same_tags_in_another_order_are_no_conflict(select):
    save("a.csv", label=known(["|".join(tags) or "[]" for tags in TAGS]))
    line = "a.csv --label label --task multilabel --strategy random"
    select(line, "--sheet", "s.csv")
    Path("t.csv").write_text(Path("s.csv").read_text("utf-8"), "utf-8")
    fill("s.csv", label=lambda row: "east|north")
    fill("t.csv", label=lambda row: '["north", "east"]')
    assert select(line, "--filled", "s.csv", "--filled", "t.csv").code == 0
    fill("t.csv", label=lambda row: "north")
    assert "for the same sample" in select(line, "--filled", "s.csv", "--filled", "t.csv").error


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("Yes", "No"), ("x", "")])
def test_a_column_for_each_tag(select, querypick, yes, no):
    def cell(tags, tag):
        return yes if tag in tags else no or "-" * (not tags)

    save("a.csv", **{tag: known([cell(tags, tag) for tags in TAGS]) for tag in ("east", "north")})
    select(f"a.csv {TAG_COLUMNS} --sheet s.csv")
    rows = fill(
        "s.csv", east=lambda row: int("east" in TAGS[row]), north=lambda row: int("north" in TAGS[row])
    )
    assert querypick("predict", *f"a.csv {TAG_COLUMNS} --filled s.csv --out all.csv".split()).code == 0
    out = text_of("all.csv")
    for tag in ("east", "north"):
        assert out[tag][rows].tolist() == [cell(TAGS[row], tag) for row in rows]
        assert np.mean(out[tag] == [cell(tags, tag) for tags in TAGS]) > 0.8
    again = read_dataset("all.csv", label=label_kind(["east", "north"], "multilabel"))
    assert sum(map(bool, again.labels)) == KNOWN + len(rows)


def test_a_workbooks_drop_down_allows_several_tags(select):
    save("a.csv", label=known(["|".join(tags) or "[]" for tags in TAGS]))
    line = "a.csv --label label --task multilabel --classes east,north --sheet s.xlsx --report r.html"
    assert select(line).code == 0
    rule = re.search(
        "<dataValidation .*?>", zipfile.ZipFile("s.xlsx").read("xl/worksheets/sheet1.xml").decode()
    )
    assert "showErrorMessage" not in rule[0]
    assert "no tag" in rule[0]
    assert "labeled <b>north</b>" in Path("r.html").read_text("utf-8")


def test_a_job_of_values_keeps_the_sources_mark_and_unit(select, querypick):
    def typed(row):
        return str(VALUES[row]).replace(".", ",")

    table = POINTS.assign(weight=known([f"{typed(row)} kg" for row in range(ROWS)]), minutes=MINUTES)
    table.to_csv("a.csv", index=False, sep=";", decimal=",")
    line = "a.csv --label weight --task regression --cost minutes --filled rounds"
    job = f"{line} --max-error 0.3 --tolerance 3 --budget 30 --sheet-format csv --report r.html --overwrite"
    while not (reply := select(job).json)["done"]:
        assert reply["cost"] == MINUTES[fill(reply["sheet"], ";", weight=typed)].sum() <= 30
    assert "off by more than 3" in Path("r.html").read_text("utf-8")
    result = querypick("predict", *line.split(), "--out", "all.csv", "--format", "json").json
    assert result["done"]
    out = text_of("all.csv", ";")
    guessed = out[out["querypick_source"] == "model"]
    low, value, high = (
        guessed[name].str.strip("' kg").str.replace(",", ".").astype(float)
        for name in ("querypick_low", "weight", "querypick_high")
    )
    assert len(guessed) == result["by_model"] > 0
    assert ((low < value) & (value < high)).all()
    assert np.mean(abs(value - np.take(VALUES, guessed.index)) > 3) < 0.3
    again = read_dataset("all.csv", label=label_kind(["weight"], "regression"))
    assert sum(map(bool, again.labels)) == result["by_people"]
    fill("rounds/round1.csv", ";", weight=lambda row: "500 g")
    assert "is in 'g', but the source's labels are in 'kg'" in select(job).error


def test_review_finds_a_wrong_value_and_wrong_tags(querypick):
    row = int((POINTS.x + POINTS.y).argmax())
    save("v.csv", label=[*VALUES[:row], -50, *VALUES[row + 1 :]])
    save("t.jsonl", label=[*TAGS[:row], [], *TAGS[row + 1 :]])
    line = ["--label", "label", "--format", "json", "--task"]
    value = querypick("review", "v.csv", *line, "regression").json["suspects"][0]
    assert (value["row"], value["label"]) == (row, -50)
    assert value["suggested"] == pytest.approx(VALUES[row], abs=4)
    tags = querypick("review", "t.jsonl", *line, "multilabel").json["suspects"][0]
    assert (tags["row"], tags["label"], tags["suggested"]) == (row, [], ["east", "north"])


@pytest.mark.parametrize(("budget", "count"), [(0.3, 3), (0.29, 2), (2.0, 20)])
def test_a_files_costs_add_up_as_decimals(select, budget, count):
    save("a.csv", label=known(["ab"[value > 0] for value in VALUES]), price=[0.1] * ROWS)
    reply = select(f"a.csv --label label --strategy diversity --cost price --budget {budget}").json
    assert (len(reply["picks"]), reply["cost"], reply["budget"]) == (count, count / 10, budget)


def test_a_budget_alone_bounds_the_batch(select):
    minutes = [*[None] * KNOWN, *MINUTES[KNOWN:]]
    save("a.csv", label=known(["ab"[value > 0] for value in VALUES]), minutes=minutes)
    line = "a.csv --label label --classifier logistic --cost minutes --budget 60"
    reply = select(line).json
    assert len(reply["picks"]) > 10
    assert reply["cost"] == sum(minutes[pick["row"]] for pick in reply["picks"]) <= 60
    assert [column["name"] for column in reply["columns"]] == ["x", "y"]
    listing = select(line, "--batch-size", "3", "--format", "csv")
    costs = [float(pick["cost"]) for pick in csv.DictReader(listing.out.splitlines())]
    assert f"This batch of 3 rows costs {sum(costs):g}, of a budget of 60." in listing.err
    assert "--budget" in select(line.replace("60", "0.5")).error
    for cost, shown in [(-2.5, "'-2.5'"), (None, "empty"), ("soon", "'soon'")]:
        save("a.csv", label=known(["ab"[value > 0] for value in VALUES]), minutes=[*minutes[:-1], cost])
        assert f"line {ROWS + 1}, column 'minutes' is {shown}" in select(line).error


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_items_may_change_between_rounds(select, name):
    def write(doubtful):
        items = [[[0.5, 0.5] if row == doubtful else [0.99, 0.01]] * (1 + row % 3) for row in range(ROWS)]
        items[0] = []
        save(name, items=list(map(json.dumps, items)) if name == "a.csv" else items)

    line = f"{name} --new-label spans --item-probabilities items --batch-size 1 --strategy entropy"
    write(7)
    assert select(line, "--sheet", "s.csv").rows == [7]
    fill("s.csv", spans=lambda row: '[{"start": 0, "end": 4}]')
    write(9)
    assert select(line, "--filled", "s.csv", "--ignore", "x", "--ignore", "y", "--report", "r.html").rows == [
        9
    ]
    save(name, items=[json.dumps([[0.5, 0.5], [1] if row == 4 else [1, 0]]) for row in range(ROWS)])
    assert re.search(r"--item-probabilities: .*(line [56]|row 4) is ragged", select(line).error)


def test_a_regressors_columns(select, querypick):
    spread = np.where(np.arange(ROWS) == 33, 9, 1)
    pd.DataFrame({"label": known(VALUES), "guess": VALUES, "sd": spread}).to_csv("a.csv", index=False)
    line = "a.csv --label label --task regression --model-value guess --model-spread sd"
    assert select(line, "--report", "r.html").rows[0] == 33
    assert querypick("predict", *line.split(), "--out", "all.jsonl").code == 0
    out = pd.read_json("all.jsonl", lines=True)
    assert out["label"].tolist() == pytest.approx(VALUES)
    assert out["querypick_high"][33] - VALUES[33] == pytest.approx(1.645 * 9, rel=1e-3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--label value", "--task regression"),
        ("--label tags", "--task multilabel"),
        ("--label value --label tags", "--task multilabel"),
        ("--label value --task regression --max-error 5%", "needs --tolerance"),
        ("--label value --task regression --find 3", "the goal for it is --max-error"),
        ("--label value --task regression --classes a,b", "--classes has no meaning"),
        ("--label value --task regression --ignore tags --strategy margin", "least_confidence"),
        ("--label tags --task multilabel --max-error 5% --tolerance 1", "it is for --task regression"),
        ("--label tags --task multilabel --model-value x", "it is for --task regression"),
        ("--label a --label b --task multilabel --scheduler localhost:1", "tags must stand in one column"),
        ("--label value --budget 5 --scheduler localhost:1", "--budget cannot go with --scheduler"),
        ("--new-label spans --item-probabilities x --max-error 5%", "no meaning with --item-probabilities"),
    ],
)
def test_what_has_no_meaning_is_refused(select, line, message):
    save("a.csv", value=known(VALUES), tags=known(["|".join(tags) or None for tags in TAGS]))
    assert message in select(f"a.csv {line}").error


def test_strategies_say_which_tasks_they_serve(querypick):
    assert "Serves classification, regression, multilabel, items." in querypick("strategies", "auto").out


SIMULATE = "simulate a.jsonl --label label --seeds 2 --jobs 1"


@pytest.mark.parametrize(
    ("task", "labels", "column"), [("regression", VALUES, "rmse"), ("multilabel", TAGS, "macro_f1")]
)
def test_strategies_are_compared_by_cost_spent(querypick, task, labels, column):
    save("a.jsonl", label=labels, minutes=MINUTES)
    outcome = querypick(*f"{SIMULATE} --task {task} --cost minutes --budget 15 --rounds 2".split())
    assert "Cost" in outcome.out, outcome.err
    curves = pd.read_csv("a-simulation.csv")
    assert list(curves) == ["strategy", "seed", "round", "labels", "cost", column]
    left = 15 * (curves["round"] + 1) - curves["cost"]
    assert left.between(0, MINUTES.max()).all()


@pytest.mark.parametrize(
    ("labels", "line"),
    [
        (VALUES, "--task regression --max-error 0.3 --tolerance 3"),
        (TAGS, "--task multilabel --find east --recall 0.7"),
    ],
)
def test_jobs_of_each_task_are_replayed(querypick, labels, line):
    save("a.jsonl", label=labels, minutes=MINUTES)
    outcome = querypick(*f"{SIMULATE} {line} --cost minutes --budget 45".split())
    assert "held in 2 of 2 jobs" in outcome.out, outcome.err
    assert "of what labeling every row would cost" in outcome.out
