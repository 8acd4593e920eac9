"""`--filled FOLDER`: which files are sheets, and where the next one goes."""

from pathlib import Path

import pytest

from querypick.client import Client
from querypick.files import ReadOptions
from querypick.files.labels import label_kind
from querypick.files.rounds.folder import Folder
from tests.cli.jobs import names_in
from tests.cli.select.test_rounds import ORDERS, fill, labels_by_id, load, store

ROUND = f"{ORDERS} --strategy random --filled rounds"


def test_the_same_command_makes_round_after_round(orders_csv, select):
    expected, seen = labels_by_id("orders.csv"), []
    for number in range(1, 12):
        reply = select(f"{ROUND} --batch-size 2 --sheet-format csv")
        assert reply.json["sheet"] == str(Path(f"rounds/round{number}.csv"))
        expected |= fill(reply.json["sheet"], ["1", "2"])
        seen += reply.rows
    assert select(f"{ROUND} --merged all.csv").json["sheet"].endswith("round12.csv")
    assert labels_by_id("all.csv") == expected
    assert len(set(seen)) == 22
    folder = Folder.read(Path("rounds"), label_kind(["label"]), ReadOptions(), Path("orders.csv"))
    assert [sheet.path.stem for sheet in folder.sheets] == [f"round{number}" for number in range(1, 13)]


def test_lock_files_the_source_and_our_other_outputs_are_not_sheets(orders_csv, querypick, select):
    line = f"{ORDERS} --strategy random --filled ."
    select(f"{line} --merged all.xlsx --ranked queue.csv --report page.html")
    given = fill("round1.xlsx", ["1", "2", "2", "1"])
    assert (
        querypick(
            *["predict", "orders.csv", "--label", "label", "--id", "id", "--filled", ".", "--out", "done.csv"]
        ).code
        == 0
    )
    for name in ("~$round1.xlsx", ".~lock.round1.xlsx#", "._round1.xlsx"):
        Path(name).write_bytes(b"\x05owner")
    Path("picks.json").write_text('{\n "picks": []\n}\n')
    Path("picks.csv").touch()
    Path("old").mkdir()
    outcome = select(f"{line} --merged all.xlsx --overwrite")
    assert (outcome.json["sheet"], outcome.json["warnings"]) == ("round2.xlsx", [])
    assert "12 labeled" in outcome.err
    assert "waiting" not in outcome.err
    assert labels_by_id("all.xlsx") == labels_by_id("orders.csv") | given


def test_a_sheet_may_be_renamed_or_saved_in_another_format_beside_itself(orders_csv, select):
    select(ROUND)
    store(load("rounds/round1.xlsx"), "rounds/from the night shift.csv")
    given = fill("rounds/from the night shift.csv", ["1", "2", "2", "1"])
    assert "waiting" not in select(f"{ROUND} --merged all.csv").err
    assert labels_by_id("all.csv") == labels_by_id("orders.csv") | given


def test_labels_in_the_folder_are_never_passed_over_in_silence(orders_csv, select):
    select(f"{ROUND} --sheet-format csv --ranked rounds/queue.csv")
    queue = load("rounds/queue.csv")
    store(queue.assign(label=[""] * 31 + ["2"]), "rounds/queue.csv")
    store(queue[["id"]][10:12].assign(label="1"), "rounds/typed.csv")
    outcome = select(f"{ROUND} --merged all.csv")
    assert labels_by_id("all.csv")[queue.id.iloc[-1]] == "2"
    assert "typed.csv has 2 labels but no column querypick_key" in outcome.json["warnings"][0]
    assert select(f"{ROUND} --filled rounds/typed.csv").json["warnings"] == []
    Path("rounds/mine.csv").write_bytes(b"querypick_key,label\nr1,caf\xe9\n")
    assert "move it out of rounds" in select(ROUND).error


def test_the_next_sheet_replaces_nothing(orders_csv, select, monkeypatch):
    select(ROUND)
    assert "is also an input" in select(f"{ROUND} --sheet rounds/round1.xlsx --overwrite").error
    real = Client.select

    def meanwhile(*arguments, **options):
        store(load("rounds/round1.xlsx"), "rounds/round2.xlsx")
        return real(*arguments, **options)

    monkeypatch.setattr(Client, "select", meanwhile)
    assert "has just been made" in select(f"{ROUND} --overwrite").error
    assert names_in("rounds") == ["round1.xlsx", "round2.xlsx"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("select orders.csv --label topic --filled rounds", "pass --new-label 'topic'"),
        ("select orders.csv --label label --filled round1.xlsx", "round1.xlsx does not exist"),
        ("select orders.csv --label label --sheet-format csv", "--sheet-format is for"),
        ("predict orders.csv --label label --filled rounds --out a.csv", "rounds (--filled) does not exist"),
        ("review orders.csv --label label --filled rounds", "rounds (--filled) does not exist"),
    ],
)
def test_a_slip_starts_no_job(orders_csv, querypick, line, message):
    assert message in querypick(*line.split()).error
    assert names_in(".") == ["orders.csv"]
