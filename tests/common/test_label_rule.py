"""One rule for labels: the same labels give the same classes, or the same refusal, through every door."""

import csv
import json

import numpy as np
import pytest

from querypick.client import Client, QueryPickError
from querypick.common.errors import InvalidInput
from querypick.distributed.partitions.labels import WORDING, LabelKind
from querypick.files import FileError, ReadOptions, read_dataset
from querypick.server.core.upload import Upload
from querypick.server.settings import ServerSettings
from querypick.v1 import service_pb2 as pb

RNG = np.random.default_rng(0)
PRICES = [str(price) for price in RNG.integers(900, 90_000, 50)]


def through_sdk(labels, classes=None):
    labeled = np.arange(len(labels), dtype=float)[:, None]
    return Client.local().select([[0.5]], labeled, labels, classes=classes, strategy="random").classes


def through_wire(labels, classes=None, **fields):
    request = pb.SelectQueriesRequest(labels=labels, classes=classes, **fields)
    upload = Upload(request, ServerSettings())
    upload.add(request)
    return upload.classes()


def through_dask(labels, classes=None):
    return LabelKind().encode(list(labels), classes, 0, WORDING, typed_in=False)[0]


@pytest.fixture
def through_file(tmp_path):
    def read(labels, classes=None, **options):
        with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("x", "label"), *enumerate(labels)])
        options = ReadOptions(**options)
        return read_dataset(tmp_path / "a.csv", label="label", classes=classes or (), options=options).labels

    return read


@pytest.mark.parametrize(
    "classes",
    [
        ["1", "2", "10"],
        ["-1", "1"],
        ["-1", "+1"],
        ["10", "2", "B", "a"],
        ["+", "-"],
        ["other|misc", "pet", "pet|cat", "pet|dog", "pet|other"],
        ["NA", "None"],
        ["C", "C#", "[UNK]", "a|b"],
        sorted(str(n / 2) for n in range(1, 11, 2)),
    ],
)
def test_every_door_orders_the_classes_alike(through_file, classes):
    labels = classes[::-1]
    assert through_sdk(labels) == through_wire(labels) == through_dask(labels) == classes
    assert through_file(labels) == labels


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["0", "1", "-1"], "'-1'.* often stands for no label"),
        (["-1", "-1"], "often stands for no label"),
        (np.array(["cat", np.nan]).tolist(), "'nan'.* often stands for no label"),
        (["cat", "<NA>"], "often stands for no label"),
        (["a", "b", "a|b"], "several labels"),
        (["a|b", "b|c", "c|d"], "several labels"),
        (["card", "fees", "card#fees"], "several labels"),
        (["card", "fees", "fees; card"], "several labels"),
        (["card", '{"choices": ["card", "fees"]}'], "several labels"),
        (["['card' 'fees']"], "several labels"),
        (['[{"start": 0, "end": 3, "labels": ["card"]}]'], "has spans"),
        (['[[0, 3, "card"]]'], "has spans"),
        (['[{"x": 1.5, "y": 2, "rectanglelabels": ["car"]}]'], "structured annotation"),
        (PRICES, "look like amounts"),
        ([f"${int(price):,}" for price in PRICES], "look like amounts"),
        ([str(price) for price in RNG.integers(200, 900, 200)], "look like amounts"),
        ([f"{n},25" for n in range(9)], "look like measurements"),
    ],
)
def test_what_is_unlikely_to_be_a_class_is_refused_unless_declared(through_file, labels, words):
    for door in (through_sdk, through_wire, through_dask, through_file):
        with pytest.raises((QueryPickError, InvalidInput, FileError), match=words):
            door(labels)
        assert set(door(labels, sorted(set(labels)))) == set(labels)


def test_minus_one_as_a_number_is_refused_with_its_row():
    for labels in ([0, 1, -1], np.array([0.0, 1, -1])):
        with pytest.raises(QueryPickError, match="labels: row 2: -1 often"):
            through_sdk(labels)
    assert through_sdk([1, -1]) == [-1, 1]


@pytest.mark.parametrize(("classes", "count"), [(77, 50), (100, 60), (365, 100), (1000, 50), (1000, 500)])
def test_class_numbers_are_no_amounts(classes, count):
    for seed in range(20):
        labels = np.random.default_rng(seed).integers(classes, size=count).tolist()
        assert through_dask(labels) == sorted(set(labels))


def test_fewer_than_fifty_whole_numbers_are_classes():
    assert len(through_wire(PRICES[:49])) == 49


def test_labels_are_equal_when_their_names_are():
    for door in (through_sdk, through_dask):
        assert door([1, 2], ["2", "1"]) == ["2", "1"]
        assert door([True, False], [0, 1]) == [0, 1]
        assert door(["Spam", "spam"]) == ["Spam", "spam"]


def test_probabilities_need_classes_where_the_two_orders_differ():
    odds = {"probabilities": {"shape": [1, 3], "values": [0.2, 0.3, 0.5]}}
    with pytest.raises(InvalidInput, match="'2' comes before '10' as a number") as caught:
        through_wire(["1", "2", "10"], **odds)
    assert caught.value.field == "classes"
    assert through_wire(["3", "2", "1"], **odds) == ["1", "2", "3"]
    assert through_wire(["1", "2", "10"], ["1", "10", "2"], **odds) == ["1", "10", "2"]


def test_a_list_of_one_is_its_entry_and_an_empty_list_is_no_label(through_file, tmp_path):
    cells = ['["card"]', "[]", "['fees']", '{"choices": ["card"]}', '{"choices": []}', "[1.0]", "", "-1"]
    expected = ["card", None, "fees", "card", None, "1", None, None]
    assert through_file(cells, unlabeled=("-1",)) == expected
    rows = [{"x": 1, "label": label} for label in (["café"], [], {"choices": ["b"]}, None)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read_dataset(tmp_path / "a.jsonl", label="label").labels == ["café", None, "b", None]


@pytest.mark.parametrize(
    ("usual", "slip"),
    [
        ("billing", "biling"),
        ("billing", "Billling"),
        ("spam", "spma"),
        ("negative", "negitive"),
        ("card_arrival", "card_arival"),
        ("card_arrival", "card arrival"),
        ("réclamation", "reclamation"),
    ],
)
def test_a_slip_is_named_with_its_cell(through_file, usual, slip):
    labels = [usual] * 6 + ["other", slip]
    with pytest.raises(FileError, match=rf"'{slip}' \(.*a.csv, line 9\).*--classes"):
        through_file(labels)
    assert through_file(labels, [usual, slip, "other"]) == labels


@pytest.mark.parametrize(
    "pair",
    [
        "type1 type2",
        "class_a class_b",
        "categoryA categoryB",
        "cluster1 cluster10",
        "stage_II stage_III",
        "cat car",
        "horse house",
        "walking talking",
        "typical atypical",
        "male female",
        "B-PER I-PER",
        "A A-",
        "top_up_failed top_up_limits",
    ],
)
def test_classes_that_look_alike_are_no_slips(through_file, pair):
    for usual, rare in (pair.split(), pair.split()[::-1]):
        assert through_file([usual] * 30 + [rare])[-1] == rare


def test_a_name_in_steady_use_is_no_slip(through_file):
    assert set(through_file(["dessert"] * 30 + ["desert"] * 3)) == {"desert", "dessert"}
