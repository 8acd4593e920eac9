"""`querypick select` and `querypick predict` with `--scheduler ADDRESS`."""

import json
import socket
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from querypick.cli import cluster as on_dask
from querypick.cli.main import main
from tests.distributed.helpers import Folder, Tickets

DATA = Folder()


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    DATA.write(tmp_path / "pool")

    def command(line, call="select"):
        monkeypatch.setattr(sys, "argv", ["querypick", call, *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def on_cluster(cluster):
    return f"pool --label label --scheduler {cluster.scheduler.address}"


@pytest.mark.parametrize("strategy", ["margin", "usbf"])
def test_the_folder_gives_the_picks_of_one_file(run, on_cluster, strategy):
    pq.write_table(DATA.table, "whole.parquet")
    options = f"--id id --embeddings vector --strategy {strategy} --format json --seed 4"
    outputs = [run(f"{source} {options}") for source in (on_cluster, "whole.parquet --label label")]
    spread, whole = (json.loads(out) for _, out, _ in outputs)
    assert [(pick["row"], pick["id"]) for pick in spread["picks"]] == [
        (pick["row"], pick["id"]) for pick in whole["picks"]
    ]
    assert (spread["exact"], spread["classes"]) == (True, whole["classes"])
    assert "scoring rows: 3 of 3" in outputs[0][2]


def test_the_default_prints_a_table_and_writes_scores(run, on_cluster, monkeypatch):
    monkeypatch.setenv("QUERYPICK_TOKEN", "for-the-service")
    code, out, err = run(f"{on_cluster} --id id --scores scores --quiet")
    assert (code, err) == (0, "")
    assert out.count("item-") == out.count("pool/part-") == 10
    assert len(pd.read_parquet("scores")) == 216


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--ranked all.csv", "--ranked cannot go with --scheduler; --scores DIR writes"),
        ("--server 127.0.0.1:1", "--server cannot go with --scheduler"),
        ("--signals", "--signals cannot go with --scheduler"),
        ("--embeddings e.npy", "--embeddings names a column of lists"),
        ("--scheduler 8786", "--scheduler takes an address such as"),
        ("--strategy quire", "--strategy: quire does not run on partitions"),
        ("--scores pool/scores", "--scores: pool/scores overlaps the input"),
        ("--id name", "pool/part-0.parquet: has no column 'name'"),
    ],
)
def test_errors_are_one_line(run, on_cluster, more, message):
    source = "pool --label label" if "--scheduler" in more else on_cluster
    code, out, err = run(f"{source} {more} --quiet")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_messages_about_labels_name_the_commands_options(run, on_cluster, tmp_path):
    labels = pa.array(["-1" if row % 10 else ["a", "None"][row // 10 % 2] for row in range(240)])
    labels = pa.concat_arrays([labels[:239], pa.array([""])])
    DATA.write(tmp_path / "pool", table=DATA.table.set_column(2, "label", labels))
    code, _, err = run(f"{on_cluster} --strategy margin --quiet")
    assert code == 1
    assert "name it in --unlabeled; if it is a class, list every class in --classes" in err
    code, _, err = run(f"{on_cluster} --strategy margin --unlabeled=-1")
    assert code == 0
    assert "'None' counts as a class" in err


def test_a_folder_or_scores_need_a_scheduler(run):
    assert (
        "pool is a folder with no image in it; name one file, or a Dask cluster"
        in run("pool --label label")[2]
    )
    assert "--scores needs --scheduler" in run("pool/part-0.parquet --label label --scores out")[2]


def test_a_missing_extra_is_named(run, on_cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in run(on_cluster)[2]


def test_a_scheduler_that_does_not_answer(run, monkeypatch):
    monkeypatch.setattr(on_dask, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        code, _, err = run(f"pool --label label --scheduler {address}")
    assert (code, err.count("\n")) == (1, 1)
    assert f"no Dask scheduler answers at {address}" in err


def test_a_services_variables_do_not_stop_a_run_on_a_cluster(run, on_cluster, monkeypatch):
    for name in ("SERVER", "TOKEN", "TLS", "ALLOW_PLAINTEXT_TOKEN", "EMBEDDING_MODEL"):
        monkeypatch.setenv(f"QUERYPICK_{name}", "1")
    code, _, err = run(f"{on_cluster} --id id --strategy random --quiet")
    assert code == 0, err


def test_a_table_is_selected_from_and_labeled_as_one_file_is(run, on_cluster, tmp_path):
    tickets, whole = Tickets(), "whole.parquet --label label"
    tickets.write(tmp_path / "pool")
    pq.write_table(tickets.table(), "whole.parquet")
    options = "--id ticket --column-type city=ignored --describe cards=plastic --embedding-model tfidf"
    spread, local = (json.loads(run(f"{pool} {options} --format json")[1]) for pool in (on_cluster, whole))
    assert [pick["id"] for pick in spread["picks"]] == [pick["id"] for pick in local["picks"]]
    assert (spread["columns"], spread["encoder"]) == (local["columns"], "tfidf")

    code, out, err = run(f"{on_cluster} {options} --out labeled", "predict")
    assert (code, out.splitlines()[0]) == (0, "People labeled 60 of 300 rows (20%), and the model 240.")
    assert "ignored: city (set by the caller)" in err
    run(f"{whole} {options} --out labeled.parquet", "predict")
    names = ["ticket", "label", "querypick_source", "querypick_confidence"]
    written, expected = (pd.read_parquet(path, columns=names) for path in ("labeled", "labeled.parquet"))
    pd.testing.assert_frame_equal(written, expected, atol=2e-4, check_dtype=False)
    assert "--out: labeled holds earlier predictions" in run(f"{on_cluster} --out labeled", "predict")[2]
    assert "--filled cannot go with" in run(f"{on_cluster} --out more --filled a.csv", "predict")[2]
