"""Folders, frames and arrays: what is read from them, and what is said of a bad one."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client

from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.distributed import BadPartition, ClusterLost, select
from querypick.distributed.partitions import blocks
from querypick.distributed.selection import job
from tests.distributed.helpers import Folder, fitted, lists, on_cluster
from tests.strategies.helpers import pick, problem

DATA = Folder()


@pytest.fixture
def ask(cluster):
    def run(pool, **options):
        return select(
            pool, client=cluster, **{"label": "label", "ids": "id", "strategy": "margin", **options}
        )

    return run


def replaced(name, values):
    return DATA.table.set_column(DATA.table.column_names.index(name), name, values)


def with_vector(row, vector):
    vectors = DATA.table["vector"].to_pylist()
    vectors[row] = vector
    return replaced("vector", pa.array(vectors, pa.list_(pa.float32())))


def test_a_models_labels_are_not_taken_for_peoples(ask, tmp_path):
    marks = pa.array(["model"] * len(DATA.table))
    pq.write_table(DATA.table.append_column("querypick_source", marks), tmp_path / "predicted.parquet")
    with pytest.raises(BadPartition, match="holds a model's labels"):
        ask(tmp_path)


def test_files_are_read_in_natural_order_and_empty_ones_are_fine(ask, tmp_path):
    DATA.write(tmp_path, [0, 0, *range(20, 241, 20)])
    pq.write_table(pa.table({"other": pa.array([], pa.int8())}), tmp_path / "part-5a.parquet")
    for name in ("_metadata.parquet", ".part-3.parquet", "_SUCCESS"):
        (tmp_path / name).write_text("not data")
    picks = ask(tmp_path, strategy="usbf")
    rows = DATA.expected_rows("usbf")
    assert picks.indices.tolist() == rows
    assert picks.ids == [f"item-{row}" for row in rows]
    assert picks.places == [(str(tmp_path / f"part-{row // 20 + 1}.parquet"), row % 20) for row in rows]
    assert (picks.classes, picks.features, picks.pool_size) == (["a", "b", "c"], ["vector"], 216)


def test_a_large_file_is_shared_among_tasks_and_read_in_blocks(ask, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 32)
    totals = {}
    DATA.write(tmp_path, [0, 240], row_group_size=35)
    picks = ask(tmp_path, progress=lambda stage, _, total: totals.update({stage: total}))
    assert picks.indices.tolist() == DATA.expected_rows("margin") == [place.row for place in picks.places]
    assert totals["scoring rows"] == 4
    with pytest.raises(BadPartition, match="row 233, column 'vector' is empty"):
        ask(DATA.write(tmp_path, [0, 240], with_vector(233, None), row_group_size=35))


def test_exclude_and_pending_count_the_labeled_rows_too(ask, tmp_path):
    first = DATA.expected_rows("usbf")
    picks = ask(DATA.write(tmp_path), strategy="usbf", exclude=[first[0], 10], pending=[first[1], 20])
    in_pool = np.searchsorted(DATA.pool, first)
    assert picks.indices.tolist() == DATA.expected_rows("usbf", exclude=in_pool[:1], pending=in_pool[1:2])


@pytest.mark.parametrize(
    ("cells", "options", "classes"),
    [
        (pa.array(["", " a", "b ", "c"]), {}, ["a", "b", "c"]),
        (pa.array([None, "a", "b", "c"]).dictionary_encode(), {}, ["a", "b", "c"]),
        (pa.array([np.nan, 1, 2, 10]), {}, [1, 2, 10]),
        (pa.array([None, "1", "2.0", "10"]), {}, ["1", "2", "10"]),
        (pa.array(["[]", '["a"]', "['b']", "c"]), {}, ["a", "b", "c"]),
        (pa.array([[], ["a"], ["b"], ["c"]]), {}, ["a", "b", "c"]),
        (pa.array([None, -1, 0, 1]), {"classes": [-1, 0, 1]}, [-1, 0, 1]),
        (pa.array([-1, 0, 1, 2]), {"unlabeled_as": [-1], "classes": ["0", "1", "2"]}, ["0", "1", "2"]),
    ],
)
def test_forms_of_the_label_column(ask, tmp_path, cells, options, classes):
    labels = cells.take([0 if row % 10 else 1 + row % 3 for row in range(240)])
    picks = ask(DATA.write(tmp_path, table=replaced("label", labels)), label=" Label", **options)
    assert (picks.indices.tolist(), picks.classes) == (DATA.expected_rows("margin"), classes)


def test_labels_stored_as_string_views(ask, tmp_path):
    table = replaced("label", DATA.table["label"].cast(pa.string_view()))
    assert ask(DATA.write(tmp_path, [0, 240], table)).indices.tolist() == DATA.expected_rows("margin")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, -1], "the label -1 often stands for no label.*unlabeled_as"),
        (["a", "b", "nan"], "the label 'nan' often stands for no label"),
        (["a", "b", "a|b"], "several labels"),
        ([["a"], ["a", "b"]], "row 1, column 'label' has several labels"),
        (["Spam", "spam"], "look like one class"),
        (["billing"] * 9 + ["biling"], "'biling' looks like a slip for 'billing'"),
        (list(range(1500, 9000, 125)), "look like amounts"),
    ],
)
def test_labels_that_are_unlikely_to_be_classes_are_refused(ask, tmp_path, labels, message):
    table = replaced("label", pa.array(labels + [None] * (240 - len(labels))))
    with pytest.raises(InvalidInput, match=message):
        ask(DATA.write(tmp_path, table=table))


@pytest.mark.parametrize(
    ("table", "row", "column"),
    [
        (with_vector(105, [0, 0, np.nan, 0, 0, 0]), 5, "vector"),
        (replaced("label", pa.array(["a", "b"] + [None] * 111 + ["nan"] + [None] * 126)), 13, "label"),
        (replaced("label", pa.array(["a", "b"] + [None] * 111 + ["A"] + [None] * 126)), 13, "label"),
    ],
)
def test_an_error_carries_its_file_row_and_column(ask, tmp_path, table, row, column):
    with pytest.raises(BadPartition) as caught:
        ask(DATA.write(tmp_path, table=table))
    error = caught.value
    assert (error.field, error.row, error.column) == (str(tmp_path / "part-1.parquet"), row, column)


def test_a_frame_of_probabilities_is_read_by_its_names(cluster):
    data = problem()
    expected = pick("usbf", **data).indices.tolist()
    names = np.array(["1", "2", "10"])
    data["labels"] = names[data["labels"]]
    frame = pd.DataFrame(data["probabilities"], columns=names)[["10", "1", "2"]]
    for given in (frame, pa.table(frame), dd.from_pandas(frame, npartitions=2)):
        picks = on_cluster(cluster, "usbf", 30, **data | {"probabilities": given})
        assert (picks.indices.tolist(), picks.classes) == (expected, ["1", "2", "10"])
    with pytest.raises(InvalidInput, match="probabilities: its columns are named"):
        on_cluster(cluster, "usbf", 30, **data | {"probabilities": frame}, classes=names)
    with pytest.raises(InvalidInput, match="classes: is needed to order the columns"):
        on_cluster(cluster, "usbf", 30, **data)


def test_linked_folders_are_read_once_each(ask, tmp_path):
    pool = DATA.write(tmp_path / "pool", [0, 100])
    (pool / "rest").symlink_to(DATA.write(tmp_path / "elsewhere", [100, 170, 240]))
    (pool / "rest-again").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(pool)
    picks = ask(pool)
    assert (picks.indices.tolist(), picks.pool_size) == (DATA.expected_rows("margin"), 216)
    (pool / "unmounted").symlink_to(tmp_path / "gone")
    with pytest.raises(BadPartition, match="unmounted: is a link to nothing"):
        ask(pool)


@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/0.commit", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_refused_from_above_and_from_within(ask, tmp_path, log, name):
    table = tmp_path / "table"
    (table / log).parent.mkdir(parents=True)
    (table / log).write_text("{}")
    for pool in (DATA.write(table / "data"), table, tmp_path):
        with pytest.raises(InvalidInput, match=f"table is an? {name} table"):
            ask(pool)


@pytest.mark.parametrize("folders", [["label"], ["source", "label"]])
@pytest.mark.parametrize("classes", [["a", "b", "c"], [1, 2, 10]])
def test_labels_spelled_in_folder_names_may_be_null(ask, tmp_path, folders, classes):
    labels = pa.array([None if row % 10 else classes[row % 3] for row in range(240)])
    table = replaced("label", labels).append_column("source", pa.array(["web", "mail"] * 120))
    pq.write_to_dataset(table, tmp_path, partition_cols=folders)
    frame = dd.read_parquet(tmp_path)
    by_name = dd.read_parquet(
        sorted(map(str, tmp_path.rglob("*.parquet"))), columns=["id", "vector", "label"]
    )
    for pool in (frame, frame[["id", "vector", "label"]], by_name):
        picks = ask(pool, features="vector")
        assert (picks.classes, picks.pool_size) == (classes, 216)
        assert picks.ids == [f"item-{row}" for row in DATA.expected_rows("margin")]


def test_labels_may_lie_in_a_file_of_their_own(ask, tmp_path):
    pq.write_table(DATA.table[::10], tmp_path / "labeled.parquet")
    unlabeled = DATA.table.take(DATA.pool).set_column(2, "label", pa.nulls(216))
    pq.write_table(unlabeled, tmp_path / "pool.parquet")
    assert ask(tmp_path).ids == [f"item-{row}" for row in DATA.expected_rows("margin")]


def test_columns_of_numbers_in_a_folder_and_in_a_frame(ask, tmp_path):
    frame = (
        DATA.table.drop_columns("vector").to_pandas().join(pd.DataFrame(DATA.features, columns=[*"uvwxyz"]))
    )
    frame = frame.assign(note="text").set_axis(np.arange(240) ** 2)
    frame[:100].to_parquet(tmp_path / "1.parquet")
    frame[100:].iloc[:, ::-1].to_parquet(tmp_path / "2.parquet")
    for pool in (tmp_path, dd.from_pandas(frame, npartitions=3)):
        for picks in (ask(pool), ask(pool, ignore="note"), ask(pool, features=[*"uvwxyz"])):
            assert (picks.indices.tolist(), picks.warnings) == (DATA.expected_rows("margin"), [])


def test_labeled_rows_in_an_array_leave_only_numbers_as_features(ask, tmp_path):
    columns = dict(zip("uvwxyz", DATA.features[DATA.pool].T, strict=True))
    pq.write_table(pa.table(columns | {"note": ["a", "b"] * 108}), tmp_path / "pool.parquet")
    known = {name: DATA.problem[name] for name in ("labeled", "labels")}
    picks = ask(tmp_path, label=None, ids=None, **known)
    assert DATA.pool[picks.indices].tolist() == DATA.expected_rows("margin")
    assert picks.warnings == ["only columns of numbers are features, which leaves out 'note'"]


def test_embeddings_that_dask_has_made_strings_are_refused(ask):
    with pytest.raises(InvalidInput, match=r"column 'vector' holds embeddings as strings.*convert-string"):
        ask(dd.from_pandas(DATA.table.to_pandas(), npartitions=2))


def test_a_frame_of_embeddings_with_labels_beside_it(ask, tmp_path):
    frame = dd.read_parquet(DATA.write(tmp_path))
    known = DATA.table[::10].to_pandas()
    picks = ask(
        frame[frame["label"].isna()], label=None, labeled=known, labels=known["label"], features="vector"
    )
    assert picks.ids == [f"item-{row}" for row in DATA.expected_rows("margin")]


def test_a_column_of_probabilities_needs_none_for_labeled_rows(ask, tmp_path):
    given = problem(rows=240)["probabilities"]
    cells = pa.array([given[row] if row % 10 else None for row in range(240)])
    expected = DATA.expected_rows("entropy", probabilities=given[DATA.pool])
    for table in (DATA.table, DATA.table.drop_columns("vector")):
        folder = DATA.write(tmp_path, table=table.append_column("p", cells))
        assert ask(folder, probabilities="p", strategy="entropy").indices.tolist() == expected
    with pytest.raises(InvalidInput, match="usbf needs features"):
        ask(folder, probabilities="p", strategy="usbf")


def test_a_counter_among_the_features_gets_a_warning(ask, tmp_path):
    table = pa.table({"n": range(240), "x": DATA.features[:, 0], "label": DATA.table["label"]})
    (warning,) = ask(DATA.write(tmp_path, table=table), ids=None).warnings
    assert "column 'n' counts up like an identifier" in warning


def test_an_array_with_ids_and_chunks_of_unknown_size(cluster):
    data = fitted(rows=90)
    expected = pick("margin", **data).indices.tolist()
    picks = on_cluster(cluster, "margin", 40, **data, ids=[f"#{row}" for row in range(90)])
    assert picks.ids == [f"#{row}" for row in expected]
    pool = da.from_array(data["unlabeled"], chunks=(40, 3))
    picks = select(pool[pool[:, 0] < 99], data["labeled"], data["labels"], client=cluster, strategy="margin")
    assert picks.ids == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (with_vector(105, [0, 0, np.nan, 0, 0, 0]), r"row 5, column 'vector'\[2\] is NaN"),
        (with_vector(110, [0, None, 0, 0, 0, 0]), r"row 10, column 'vector'\[1\] is NaN"),
        (with_vector(105, [np.inf, 0, 0, 0, 0, 0]), r"row 5, column 'vector'\[0\] is inf"),
        (with_vector(100, [1, 2]), "row 0, column 'vector' has 2 numbers, where others have 6"),
        (
            replaced("vector", lists(DATA.features[:, :4])),
            "has 4 numbers in column 'vector', but .*part-0.* 6",
        ),
        (replaced("vector", pa.array(range(240))), "column 'vector' has another type than in .*part-0"),
        (replaced("label", pa.array([0.5] * 240)), "row 0, column 'label' is 0.5, but a label must be"),
        (replaced("id", pa.array(["x"] * 103 + [None] * 137)), "row 3, column 'id' has no id"),
        (DATA.table.drop_columns("label"), "has no column 'label'; its columns are 'id', 'vector'"),
    ],
)
def test_a_bad_file_is_named_with_its_row_and_column(ask, tmp_path, table, message):
    bad = DATA.write(tmp_path) / "part-1.parquet"
    pq.write_table(table[100:170], bad)
    with pytest.raises(BadPartition, match=message) as caught:
        ask(tmp_path)
    assert caught.value.field == str(bad)


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:4] + bytes(600) + data[604:]])
def test_a_corrupt_file_is_named(ask, tmp_path, damage):
    bad = DATA.write(tmp_path) / "part-2.parquet"
    bad.write_bytes(damage(bad.read_bytes()))
    with pytest.raises(BadPartition, match=r"part-2\.parquet: cannot be read as Parquet"):
        ask(tmp_path)


def test_a_file_that_changes_between_passes_is_named(ask, tmp_path):
    def label_everything(stage, done, _):
        if (stage, done) == ("counting rows", 3):
            pq.write_table(replaced("label", pa.array(["a"] * 240))[170:], tmp_path / "part-2.parquet")

    with pytest.raises(BadPartition, match=r"part-2\.parquet: changed while it was being read"):
        ask(DATA.write(tmp_path), progress=label_everything)


def test_a_bad_chunk_is_named(cluster):
    data = problem(rows=220)
    data["probabilities"][207] *= 3
    with pytest.raises(BadPartition, match="partition 10: probabilities: row 7"):
        on_cluster(cluster, "margin", 20, **data)
    data = fitted(rows=60)
    data["unlabeled"][45, 3] = np.nan
    with pytest.raises(BadPartition, match="partition 2: row 5, column 3 is NaN"):
        on_cluster(cluster, "margin", 20, **data)
    failing = da.from_delayed(dask.delayed(np.load)("missing.npy"), (5, 4), float)
    with pytest.raises(BadPartition, match=r"partition 1: failed with FileNotFoundError: .*missing\.npy"):
        select(da.concatenate([da.ones((5, 4)), failing]), client=cluster)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 0}, "batch_size: must be at least 1"),
        ({"exclude": [60]}, "exclude: row 60 is not in the pool"),
        ({"labels": [0, 1]}, "labels: there are 2 labels, but `labeled` has 12 rows"),
        ({"labels": [0, 1, None] * 4}, "labels: row 2: is missing"),
        ({"labeled": np.ones((12, 3))}, "labeled: row 0 has 3 numbers in features, but partition 0 has 4"),
        ({"labeled": np.full((12, 4), np.nan)}, "labeled: row 0, column 0 is NaN"),
        ({"classes": [0, 1, 5]}, "labels: row 2: the label 2 is not in `classes`"),
        ({"classes": [0, 1, 2, 3]}, "probabilities: has 3 columns for 4 classes"),
        ({"ids": range(5)}, "ids: has 5 rows, but the pool has 60"),
        ({"label": "label"}, "pool: an array has no named columns"),
        ({"unlabeled": np.ones((0, 4)), "probabilities": None}, "pool: has no rows"),
    ],
)
def test_bad_arguments_name_their_field(cluster, change, message):
    with pytest.raises(InvalidInput, match=message):
        on_cluster(cluster, "margin", 30, **problem() | change)


def test_pools_that_cannot_be_used(ask, tmp_path, monkeypatch):
    with pytest.raises(InvalidInput, match="holds no file whose name ends in"):
        ask(tmp_path)
    with pytest.raises(
        InvalidInput, match="must be a Dask array, a Dask data frame or a folder, not ndarray"
    ):
        ask(np.ones((3, 3)))
    with pytest.raises(InvalidInput, match="every row has a label"):
        ask(DATA.write(tmp_path), label="id", ids=None)
    monkeypatch.setattr(job, "MAX_COVERED_ROWS", 20)
    with pytest.raises(LimitExceeded, match="24 rows are labeled or pending, and the limit is 20"):
        ask(tmp_path)


def test_no_cluster_is_started_for_a_caller_without_one():
    with pytest.raises(InvalidInput, match="client: there is none"):
        select(da.ones((4, 2)))


@pytest.mark.parametrize("last_stage", ["opening files", "counting rows"])
def test_a_lost_scheduler_is_an_error_of_its_own(cluster, tmp_path, last_stage):
    own_client = Client(cluster.scheduler.address, set_as_default=False)

    def disconnect(stage, *_):
        if stage == last_stage:
            own_client.close()

    with pytest.raises(ClusterLost, match="lost the cluster while counting rows"):
        select(DATA.write(tmp_path), client=own_client, label="label", progress=disconnect)
