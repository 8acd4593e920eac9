"""Tables with texts: selected from, and labeled."""

from types import SimpleNamespace

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.distributed_cluster import InProcess
from querypick.client import Client
from querypick.common.errors import InvalidInput
from querypick.distributed import BadPartition, predict, select
from querypick.distributed.selection import tables
from querypick.features.layout import Layout
from querypick.strategies import Run
from tests.distributed.helpers import Tickets, write_parts
from tests.features.test_text import counting_encoder

DATA = Tickets()
NAMED = {"label": "label", "ids": "ticket"}
# Where the cluster is not the point, the same tasks run here, with a quick model and a sample of the pool.
QUICK = {**NAMED, "client": InProcess(), "classifier": "logistic", "sample_size": 100}
TASKS = ["classification", "regression", "multilabel"]


def labeled(pool, out, **options):
    result = predict(pool, out=out, **options)
    return pa.concat_tables(map(pq.read_table, sorted(out.iterdir()))).to_pydict(), result


@pytest.mark.parametrize("task", TASKS)
def test_a_pool_that_fits_the_sample_gives_one_machines_picks_and_labels(cluster, tmp_path, task):
    pool, options = DATA.write(tmp_path / "pool", task=task), {"client": cluster, "task": task, "seed": 3}
    with Client.local() as local:
        expected = local.select(**DATA.for_one_machine(task), seed=3)
        guessed = local.predict(**DATA.for_one_machine(task), seed=3)
    picks = select(pool, **NAMED, **options)
    assert picks.indices.tolist() == DATA.pool[expected.indices].tolist()
    for name in ("columns", "encoder", "classes", "scaling", "classifier", "warnings"):
        assert getattr(picks, name) == getattr(expected, name), name

    written, result = labeled(pool, tmp_path / "out", **NAMED, **options)
    assert (result.by_people, result.by_model, result.classifier) == (60, 240, "auto")
    assert written["querypick_row"] == list(range(300))
    assert written["ticket"] == [f"t-{row}" for row in range(300)]
    assert written["querypick_source"] == np.where(DATA.is_labeled, "person", "model").tolist()
    labels = [written["label"][row] for row in DATA.pool]
    if task == "regression":
        assert written["label"][::5] == DATA.truth[task][::5]
        assert written["querypick_low"][::5] == [None] * 60
        found = np.array([written[name] for name in ("label", "querypick_low", "querypick_high")], float)
        np.testing.assert_allclose(found.T[DATA.pool], np.c_[guessed.labels, guessed.intervals], atol=1e-3)
    else:
        assert list(map(sorted, written["label"][::5])) == list(map(sorted, DATA.truth[task][::5]))
        assert labels == list(guessed.labels)
        confidence = np.array(written["querypick_confidence"])
        np.testing.assert_allclose(confidence[DATA.pool], guessed.confidence, atol=2e-4)
        assert (confidence[::5] == 1).all()


@pytest.mark.parametrize("task", TASKS)
def test_a_larger_pool_is_labeled_from_its_sample_however_it_is_cut(cluster, tmp_path, monkeypatch, task):
    encoder, _ = counting_encoder(sample_work=3_000)
    monkeypatch.setattr(tables, "TextModel", lambda *_: SimpleNamespace(encoder=lambda run: encoder))
    options = {**NAMED, "task": task, "sample_size": 100}
    cuts = [(cluster, (0, 0, 120, 121, 300)), (InProcess(), (0, 300))]
    pools = [(DATA.write(tmp_path / str(len(edges)), edges, task), client) for client, edges in cuts]
    first, second = (select(pool, client=client, **options) for pool, client in pools)
    assert first.ids == second.ids
    assert len(set(first.indices) & set(DATA.pool)) == 10
    assert (first.encoder, "the rest approximated" in first.columns[0].note) == ("bag+tfidf", True)
    found = labeled(pools[0][0], tmp_path / "out", client=cluster, **options)[0]["label"]
    pairs = [(found[row], DATA.truth[task][row]) for row in DATA.pool]
    assert np.mean([abs(a - b) < 3 if task == "regression" else set(a) == set(b) for a, b in pairs]) > 0.85


def test_class_names_label_a_sampled_pool_with_no_labels(tmp_path):
    options = QUICK | {"label": None, "ignore": "label", "classifier": "auto"}
    with pytest.raises(InvalidInput, match="nothing to predict from"):
        predict(DATA.write(tmp_path / "pool"), out=tmp_path / "out", **options)
    descriptions = {"cards": "visa debit plastic chip", "rates": "euro yen exchange dollar"}
    options |= {"classes": ["cards", "rates"], "descriptions": descriptions}
    written, _ = labeled(tmp_path / "pool", tmp_path / "out", **options)
    assert np.mean(np.array(written["label"]) == DATA.truth["classification"]) > 0.95


def test_a_round_makes_each_rows_features_about_once(tmp_path, monkeypatch):
    counts, features = [], Layout.features
    monkeypatch.setattr(Layout, "features", lambda *given: counts.append(given[1]) or features(*given))
    picks = select(Tickets(2_000).write(tmp_path, (0, 900, 2_000)), **QUICK)
    assert picks.pool_size < sum(counts) < 1.25 * picks.pool_size


@pytest.mark.parametrize("strategy", ["auto", "margin", "usbf", "diversity"])
def test_copies_and_barred_rows_are_not_picked(tmp_path, strategy):
    originals = np.arange(300) % 35  # of which every fifth is labeled
    copied = {name: cells.to_numpy()[originals] for name, cells in DATA.cells.items()}
    pool, barred = DATA.write(tmp_path, **copied), {"pending": [1, 282], "exclude": range(100, 250)}
    picks = select(pool, **QUICK, **barred, strategy=strategy, batch_size=26)
    assert sorted(originals[picks.indices]) == [row for row in range(3, 35) if row % 5]
    assert not set(picks.indices) & set(barred["exclude"])


def test_a_copy_of_a_labeled_row_gets_its_label(tmp_path):
    rows = np.r_[:299, 0]
    long = {"text": DATA.cells["text"].mask(DATA.cells.index == 0, "visa " * 1_200)}
    cells = DATA.cells.assign(**long).iloc[rows].reset_index(drop=True)
    cells.iloc[298] = cells.iloc[0]
    cells.loc[298, "text"] += "but another end"
    written, _ = labeled(DATA.write(tmp_path / "pool", **cells), tmp_path / "out", **QUICK)
    assert (written["label"][299], written["querypick_confidence"][299]) == (written["label"][0], 1)
    assert written["querypick_confidence"][298] < 1


def unsampled_row():
    return int(DATA.pool[Run(0).lottery(DATA.pool, "table") / 2.0**64 > 100 / 240][-1])


def test_a_level_and_a_spelling_that_the_sample_lacks(tmp_path):
    row = unsampled_row()
    day = pd.Timestamp(DATA.cells["opened"][row]).strftime("%d %B %Y")
    plain, _ = labeled(DATA.write(tmp_path / "plain"), tmp_path / "1", **QUICK)
    respelled = DATA.with_cell("opened", row, day) | DATA.with_cell(
        "city", row, DATA.cells["city"][row].upper()
    )
    assert labeled(DATA.write(tmp_path / "respelled", **respelled), tmp_path / "2", **QUICK)[0] == plain
    new, result = labeled(
        DATA.write(tmp_path / "new", **DATA.with_cell("city", row, "Bern")), tmp_path / "3", **QUICK
    )
    assert new["label"] == plain["label"]
    assert result.columns[2].note == "values that repeat; 3 levels"


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("amount", "unknown", "'unknown' is not a number"),
        ("opened", "soon", "'soon' is not a date"),
        ("opened", "03/04/2023", "could be day/month or month/day"),
    ],
)
@pytest.mark.parametrize("where", ["unsampled", "sampled", "labeled"])
def test_a_bad_cell_is_named_and_nothing_is_written(cluster, tmp_path, column, cell, message, where):
    row = 295 if where == "labeled" else unsampled_row()
    pool = DATA.write(tmp_path / "pool", **DATA.with_cell(column, row, cell))
    options = {"client": cluster, "sample_size": 100 if where == "unsampled" else 300}
    with pytest.raises(BadPartition, match=message) as caught:
        predict(pool, out=tmp_path / "out", **QUICK | options)
    error = caught.value
    assert (error.field, error.row, error.column) == (str(pool / "part-3.parquet"), row - 121, column)
    assert list(tmp_path.iterdir()) == [pool]


def test_files_and_frames_may_store_a_column_in_any_type(cluster, tmp_path):
    def picked(pool, **options):
        picks = select(pool, **QUICK | options, strategy="margin")
        return picks.ids, [column.type for column in picks.columns]

    gaps = {"amount": DATA.cells["amount"].round(2).mask(DATA.cells.index < 20)}
    expected = picked(DATA.write(tmp_path / "plain", **gaps))
    assert expected[1] == ["text", "number", "category", "date"]
    table, pool = DATA.table(**gaps), tmp_path / "typed"
    typed = table.set_column(2, "city", table["city"].dictionary_encode())
    typed = typed.set_column(3, "opened", table["opened"].cast(pa.date32()))
    write_parts(pool, typed.set_column(1, "amount", table["amount"].cast(pa.string())), (0, 20, 200, 300))
    pq.write_table(table[:20].set_column(1, "amount", pa.nulls(20)), pool / "part-0.parquet")
    stamps = table["opened"].cast(pa.timestamp("ns")).cast(pa.timestamp("ns", "Asia/Kolkata"))
    pq.write_table(table.set_column(3, "opened", stamps)[200:], pool / "part-2.parquet")
    assert picked(pool) == expected
    with dask.config.set({"dataframe.convert-string": False}):
        whole = typed.to_pandas().astype({"text": object})
        frame = dd.concat([dd.from_pandas(whole[:0], npartitions=1), dd.from_pandas(whole, npartitions=3)])
    assert picked(frame, client=cluster) == expected


def test_types_can_be_set_and_labeled_rows_given_beside_the_pool(tmp_path):
    pool, known = write_parts(tmp_path, DATA.table().take(DATA.pool), (0, 99, 240)), DATA.for_one_machine()
    types = {"city": "text", "opened": "ignored"}
    with Client.local() as local:
        expected = local.select(**known, column_types=types, strategy="margin", classifier="logistic")
    options = QUICK | {"sample_size": 240, "strategy": "margin", "column_types": types}
    picks = select(pool, known["labeled"], known["labels"], **options)
    assert (picks.indices.tolist(), picks.columns) == (expected.indices.tolist(), expected.columns)
    with pytest.raises(InvalidInput, match="labeled: row 1, column 'amount': the value is infinite"):
        select(pool, known["labeled"][:2].assign(amount=[1, np.inf]), ["cards", "rates"], **options)


def test_numbers_with_gaps_are_a_table_and_others_a_matrix(tmp_path):
    for amounts, types in ((DATA.cells["amount"], ["number"]), (DATA.cells["amount"].fillna(0), [])):
        pool = DATA.write(tmp_path / "pool", amount=amounts)
        written, result = labeled(pool, tmp_path / "out", **QUICK, features="amount", overwrite=True)
        assert ([column.type for column in result.columns], len(written["label"])) == (types, 300)


def test_predictions_replace_nothing_else(tmp_path):
    pool, out = DATA.write(tmp_path / "pool"), tmp_path / "out"
    before = labeled(pool, out, **QUICK)[0]
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text("mine")
    for folder, message in ((pool, "overlaps"), (pool / "a", "overlaps"), (tmp_path / "notes", "other data")):
        with pytest.raises(InvalidInput, match=message):
            predict(pool, out=folder, overwrite=True, **QUICK)
    with pytest.raises(BadPartition):
        predict(
            DATA.write(pool, **DATA.with_cell("amount", unsampled_row(), "x")),
            out=out,
            overwrite=True,
            **QUICK,
        )
    assert pq.read_table(out).to_pydict() == before
    with pytest.raises(BadPartition, match="holds a model's labels"):
        select(out, **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "ranking"}, "task: must be one of"),
        ({"task": "regression", "strategy": "least_confidence"}, "for regression; choose from auto"),
        ({"task": "multilabel", "scores": "scores"}, "scores: on Dask, these are only for classification"),
        ({"task": "regression"}, r"part-1.parquet: row 0, column 'label' is '\w+', not a finite number"),
        ({"column_types": {"city": "image"}}, "does not read images"),
        ({"column_types": {"town": "text"}}, "has no column 'town'"),
        ({"descriptions": {"card": "plastic"}}, "'card' is not a class"),
        (
            {"features": "ticket", "ids": None, "column_types": {"ticket": "ignored"}},
            "pool: no column can act",
        ),
    ],
)
def test_what_is_not_served_is_refused(tmp_path, options, message):
    with pytest.raises(InvalidInput, match=message):
        select(DATA.write(tmp_path), **QUICK | {"classifier": "auto"} | options)
