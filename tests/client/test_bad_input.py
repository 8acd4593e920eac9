"""Every fault in the arguments is INVALID_ARGUMENT naming the field, alike in process and over the wire."""

import asyncio

import numpy as np
import pandas as pd
import pytest
from grpc import StatusCode
from scipy import sparse

from querypick.client import AsyncClient, Client
from tests.server.helpers import refusal

POOL = [[0.0, 1], [2, 3], [4, 6]]
GOOD = {"unlabeled": POOL, "labeled": [[0.0, 0], [5, 5]], "labels": ["a", "b"]}
MANY = {"labeled": np.arange(40.0).reshape(20, 2)}


@pytest.fixture(scope="module")
def local():
    return Client.local()


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"unlabeled": None}, "unlabeled", "empty"),
        ({"unlabeled": []}, "unlabeled", "empty"),
        ({"unlabeled": np.empty((0, 2))}, "unlabeled", "empty"),
        ({"unlabeled": np.empty((3, 0))}, "unlabeled", "no columns"),
        ({"unlabeled": [1.0, 2.0]}, "unlabeled", "rows x columns, not shape (2,)"),
        ({"unlabeled": {"a": 1}}, "unlabeled", "not dict"),
        ({"unlabeled": "pool.csv"}, "unlabeled", "one string"),
        ({"unlabeled": [[1, 2], [3]]}, "unlabeled", "row 1 has 1 columns"),
        ({"unlabeled": [[1, 2], [3, None]]}, "unlabeled", "row 1, column 1"),
        ({"unlabeled": [[1, 2], [3, "x"]]}, "unlabeled", "row 1, column 1"),
        ({"unlabeled": [[1, 2], [3, 10**400]]}, "unlabeled", "row 1, column 1"),
        ({"unlabeled": [[1, 2], [np.nan, 4]]}, "unlabeled", "row 1, column 0"),
        ({"unlabeled": np.array(POOL) * 1j}, "unlabeled", "not a real number"),
        ({"unlabeled": np.ma.masked_equal(POOL, 3)}, "unlabeled", "row 1, column 1 is masked"),
        (
            {"unlabeled": sparse.csr_array([[0, 1], [0, np.inf]]), "labeled": sparse.eye(2)},
            "unlabeled",
            "row 1",
        ),
        ({"unlabeled": pd.DataFrame(POOL)}, "labeled", "must be a table"),
        ({"labeled": [[0.0], [1.0]]}, "labeled", "columns"),
        ({"labeled": [[0, 0], [0, np.inf]]}, "labeled", "row 1, column 1"),
        ({"labels": None}, "labels", "2 rows"),
        ({"labels": "ab"}, "labels", "not str"),
        ({"labels": [0.5, 1.0]}, "labels", "real-valued"),
        ({**MANY, "labels": [f"{n / 7:.2f}" for n in range(20)]}, "labels", "real-valued"),
        ({"labels": [["a"], ["a", "b"]]}, "labels", 'task="multilabel"'),
        ({"labels": np.eye(2, dtype=int)}, "labels", 'task="multilabel"'),
        ({"labels": sparse.eye(2)}, "labels", 'task="multilabel"'),
        ({"labels": ["a", None]}, "labels", "row 1: is missing"),
        ({"labels": pd.array([1, None], "Int64")}, "labels", "row 1: is missing"),
        ({"labels": ["1", 1]}, "labels", "mixes strings and numbers"),
        ({"labels": ["a", "\ud800"]}, "labels", "not valid Unicode"),
        ({"classes": ["a", "c"]}, "labels", "row 1: 'b' is not in `classes`"),
        ({"classes": ["a", "b", "a"]}, "classes", "twice"),
        ({"classes": {"a", "b"}}, "classes", "not set"),
        ({"probabilities": [[0.2, 0.3, 0.5]] * 3}, "probabilities", "send `classes`"),
        ({"probabilities": [0.2, 0.3, 0.5]}, "probabilities", "rows x classes"),
        ({"probabilities": [[0.5, 0.5]] * 2}, "probabilities", "2 rows"),
        ({"probabilities": []}, "probabilities", "shape is (0, 0)"),
        ({"probabilities": [[0.5, 0.5], [0.3, 0.3], [1, 0]]}, "probabilities", "row 1"),
        ({"member_probabilities": [[0.5, 0.5]] * 3}, "member_probabilities", "rows x members x classes"),
        ({"strategy": "margins"}, "strategy", "did you mean 'margin'"),
        ({"strategy": None}, "strategy", "unknown"),
        ({"strategy": "usbf", "params": {"alfa": 1}}, "params", "did you mean 'alpha'"),
        ({"strategy": "margin", "params": {"alpha": 1}}, "params", "alpha"),
        ({"strategy": "usbf", "params": ["eta"]}, "params", "dict"),
        ({"strategy": "usbf", "params": {"eta": "high"}}, "strategy.usbf.eta", "a number"),
        ({"strategy": "usbf", "params": {"eta": 2}}, "strategy.usbf.eta", "1"),
        ({"strategy": "usbf", "params": {"exact": 1}}, "strategy.usbf.exact", "true or false"),
        ({"strategy": "bhattacharyya", "params": {"solver": 1}}, "strategy.bhattacharyya.solver", "greedy"),
        (
            {"strategy": "bhattacharyya", "params": {"references": -1}},
            "strategy.bhattacharyya.references",
            "range",
        ),
        ({"batch_size": 0}, "batch_size", "at least 1"),
        ({"batch_size": 2.5}, "batch_size", "whole number"),
        ({"seed": -1}, "seed", "out of range"),
        ({"ids": ["x"]}, "ids", "1 entries for 3"),
        ({"exclude": [-1]}, "exclude", "not a row number"),
        ({"exclude": [3]}, "exclude", "row 3"),
        ({"exclude": [True]}, "exclude", "mask"),
        ({"pending": ["x"]}, "pending", "not a row number"),
        ({"pending": 1}, "pending", "not int"),
        ({"classifier": "tree"}, "classifier", "logistic, svm, forest"),
        ({"scaling": False}, "scaling", "auto, standard, none"),
        ({"score_pool": "no"}, "score_pool", "true or false"),
        ({"previous_predictions": ["a", "z", "b"]}, "previous_predictions", "row 1"),
        ({"previous_predictions": ["a"]}, "previous_predictions", "1 entries"),
        ({"column_types": {"a": "words"}}, "column_types", "text"),
        ({"timeout": "soon"}, "timeout", "seconds"),
    ],
)
def test_a_fault_is_named_alike_on_every_route(client, local, change, field, words):
    routes = [(client, False), (client, True), (local, False)]
    errors = [
        refusal(lambda route=route, progress=progress: route.select(**{**GOOD, **change}, progress=progress))
        for route, progress in routes
    ]
    assert {(error.code, error.field) for error in errors} == {(StatusCode.INVALID_ARGUMENT, field)}
    (message,) = set(map(str, errors))
    assert message.startswith(f"{field}: ")
    assert words in message


def test_a_refusal_during_a_long_upload_keeps_its_status(start_server):
    address, pool = start_server(max_rows=10).address, np.zeros((100_000, 100), np.float32)

    async def through_asyncio():
        async with AsyncClient(address, retry_for=0) as client:
            await client.select(pool)

    with Client(address, retry_for=0) as client:
        for _ in range(10):
            assert refusal(lambda: client.select(pool)).limit == "max_rows"
            assert refusal(lambda: asyncio.run(through_asyncio())).limit == "max_rows"


def test_an_unusable_embedding_model_is_named(tmp_path):
    assert refusal(lambda: Client.local(embedding_model=str(tmp_path))).field == "embedding_model"


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"labels": ["a", None]}, ("labels", 1, None)),
        ({"labels": [0, -1]}, ("labels", 1, None)),
        ({"unlabeled": [[0, 1], [2, None]]}, ("unlabeled", 1, 1)),
        ({"unlabeled": [[0, 1], [np.nan, 2]]}, ("unlabeled", 1, 0)),
        ({"unlabeled": pd.DataFrame({"7": [{}, "a"]})}, ("unlabeled", 0, "7")),
        ({"batch_size": 0}, ("batch_size", None, None)),
    ],
)
def test_an_error_has_its_place_as_data(client, local, change, place):
    for route in (client, local):
        error = refusal(lambda route=route: route.select(**{**GOOD, **change}))
        assert (error.field, error.row, error.column) == place


def test_an_error_can_be_restated_without_the_cell(client):
    error = refusal(lambda: client.select([[0, 1], [2, {"secret"}]]))
    assert error.restate("task 7", "odd") == "task 7 is odd, not a real number"
