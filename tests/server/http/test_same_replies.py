"""The same request gets the same reply, or the same error, over HTTP and over gRPC."""

import io

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict

from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import QueryPickError
from querypick.v1.strategies_pb2 import Strategy
from tests.server.helpers import connected
from tests.server.http.helpers import post

RNG = np.random.default_rng(0)
ROWS, KNOWN = 90, 18
CLASSES = np.arange(ROWS + KNOWN) % 3
POINTS = RNG.normal(size=(ROWS + KNOWN, 3)) + 4 * np.eye(3)[CLASSES]
NAMES = np.array(["a", "é", "c"])


def matrix(numbers):
    return {"shape": numbers.shape, "values": numbers.ravel()}


def dense(numbers):
    return {"dense": matrix(numbers)}


def packed(numbers):
    return {
        "dense": {"shape": numbers.shape, "dtype": "DTYPE_FLOAT32", "data": numbers.astype("<f4").tobytes()}
    }


def sparse(numbers):
    rows, columns = np.nonzero(numbers > 0)
    indptr = np.searchsorted(rows, np.arange(len(numbers) + 1))
    return {
        "sparse": {
            "shape": numbers.shape,
            "indptr": indptr,
            "indices": columns,
            "values": numbers[rows, columns],
        }
    }


def table(numbers):
    texts = [
        f'the "card" was {["lost", "stolen", "gelöscht"][row.argmax()]} {row[0]:.1f} days ago'
        for row in numbers
    ]
    gaps = np.where(numbers[:, 1] < -1, np.nan, numbers[:, 1])
    return {"table": {"columns": [{"name": "amount", "numbers": gaps}, {"name": "text", "strings": texts}]}}


def rows(form=dense):
    return {"unlabeled": form(POINTS[KNOWN:]), "labeled": form(POINTS[:KNOWN])}


def chances(*shape):
    return matrix(RNG.dirichlet(np.ones(3), shape))


LABELS = {"labels": NAMES[CLASSES[:KNOWN]].tolist(), "classifier": "CLASSIFIER_LOGISTIC"}
CLASSIFICATION = rows() | LABELS
REGRESSION = rows() | {"task": "TASK_REGRESSION", "label_values": POINTS[:KNOWN, 0]}
MULTILABEL = rows() | {
    "task": "TASK_MULTILABEL",
    "label_tags": [{"names": NAMES[row > 1.5].tolist()} for row in POINTS[:KNOWN]],
}
ITEMS = {"item_probabilities": chances(ROWS), "item_counts": np.arange(ROWS) % 3}
COSTS = {"costs": RNG.uniform(0, 3, ROWS), "budget": 7.5}

SELECTIONS = {
    "the default model": rows() | {"labels": LABELS["labels"]},
    "no labels": {"unlabeled": dense(POINTS), "seed": 2**64 - 1, "exclude": [0], "pending": [1]},
    **{form.__name__: rows(form) | LABELS for form in (packed, sparse, table)},
    "descriptions": {
        "unlabeled": table(POINTS),
        "descriptions": {"lost": "it is lost", "é": "it was stolen"},
    },
    "every row's scores": CLASSIFICATION
    | {"score_pool": True, "signals": True, "ids": map(str, range(ROWS))},
    "members": {"member_probabilities": chances(ROWS, 4), "strategy": {"bald": {}}},
    **{
        field.name: CLASSIFICATION | {"strategy": {field.name: {}}, "batch_size": 2}
        for field in Strategy.DESCRIPTOR.fields
    },
    "regression": REGRESSION,
    "a regressor's spread": {"task": "TASK_REGRESSION", "model_spread": RNG.random(ROWS)},
    "multilabel": MULTILABEL,
    "items": ITEMS,
    "costs": CLASSIFICATION | COSTS,
}
TASKS = {"classification": CLASSIFICATION, "regression": REGRESSION, "multilabel": MULTILABEL}
JOBS = {
    "complete": CLASSIFICATION | {"goal": {"complete": {"max_error": 0.2}}},
    "find": CLASSIFICATION | {"goal": {"find": {"wanted": "é", "recall": 0.8}}},
    "complete, with costs": CLASSIFICATION | COSTS | {"goal": {"complete": {"max_error": 0.2}}, "budget": 40},
    "complete, regression": REGRESSION | {"goal": {"complete": {"max_error": 0.2, "tolerance": 1}}},
    "complete, multilabel": MULTILABEL | {"goal": {"complete": {"max_error": 0.2}}},
    "find, multilabel": MULTILABEL | {"goal": {"find": {"wanted": "é", "recall": 0.8}}},
}
REFUSED = {
    "no rows": ({}, 400),
    "a cell": ({"unlabeled": dense(np.array([[1, 2], [np.inf, 3]]))}, 400),
    "a table's cell": ({"unlabeled": {"table": {"columns": [{"name": "x", "numbers": [1, np.inf]}]}}}, 400),
    "a parameter": (CLASSIFICATION | {"strategy": {"usbf": {"alpha": -1}}}, 400),
    "an enum's number": (CLASSIFICATION | {"scaling": 99}, 400),
    "a limit": (CLASSIFICATION | {"ids": ["x" * 5000] * ROWS}, 413),
}


@pytest.fixture(scope="module")
def stub(server):
    with connected(server.address) as connection:
        yield connection


def same_reply(server, stub, method, request):
    reply, over_http = getattr(stub, method)(request), post(server, MessageToDict(request), method=method)
    assert over_http.json == MessageToDict(reply, always_print_fields_with_no_presence=True)
    return reply


@pytest.mark.parametrize("name", SELECTIONS)
def test_select(server, stub, name):
    assert same_reply(server, stub, "SelectQueries", pb.SelectQueriesRequest(**SELECTIONS[name])).picks


@pytest.mark.parametrize("name", TASKS)
def test_predict_and_review(server, stub, name):
    request = pb.SelectQueriesRequest(**TASKS[name])
    assert same_reply(server, stub, "Predict", request).pool.ByteSize()
    request.ClearField("unlabeled")
    assert same_reply(server, stub, "Review", request).picks


@pytest.mark.parametrize("name", JOBS)
def test_every_round_of_a_job(server, stub, name):
    request = pb.SelectQueriesRequest(**JOBS[name], batch_size=25, receipts=[""] * KNOWN)
    labeled, pool, costs = [*range(KNOWN)], [*range(KNOWN, KNOWN + ROWS)], request.costs[:]
    while pool and not (reply := same_reply(server, stub, "SelectQueries", request)).done:
        assert reply.picks
        picked = [pool[pick.index] for pick in reply.picks]
        labeled, pool = labeled + picked, [row for row in pool if row not in picked]
        answers = {
            pb.TASK_UNSPECIFIED: {"labels": NAMES[CLASSES[picked]].tolist()},
            pb.TASK_REGRESSION: {"label_values": POINTS[picked, 0]},
            pb.TASK_MULTILABEL: {
                "label_tags": [{"names": NAMES[row > 1.5].tolist()} for row in POINTS[picked]]
            },
        }
        for field in ("unlabeled", "labeled", "costs"):
            request.ClearField(field)
        request.MergeFrom(
            pb.SelectQueriesRequest(
                **answers[request.task],
                unlabeled=dense(POINTS[pool]),
                labeled=dense(POINTS[labeled]),
                receipts=[pick.receipt for pick in reply.picks],
                costs=costs and [costs[row - KNOWN] for row in pool],
            )
        )
    assert len(labeled) > KNOWN


def test_list_strategies(server, stub):
    assert same_reply(server, stub, "ListStrategies", pb.ListStrategiesRequest()).strategies


@pytest.mark.parametrize("name", REFUSED)
def test_errors(server, stub, name):
    request, status = pb.SelectQueriesRequest(**REFUSED[name][0]), REFUSED[name][1]
    with pytest.raises(grpc.RpcError) as caught:
        stub.SelectQueries(request)
    error, refused = QueryPickError.from_rpc(caught.value), post(server, MessageToDict(request))
    assert (refused.status, refused.error["code"]) == (status, error.code.name)
    for fact in ("message", "field", "row", "column", "limit"):
        assert refused.error.get(fact) == getattr(error, fact)


def test_images(start_server, tiny_image_model):
    gradient, files = pytest.importorskip("PIL.Image").linear_gradient("L").resize((16, 16)), []
    for angle in range(0, 360, 60):
        gradient.rotate(angle).save(file := io.BytesIO(), "PNG")
        files.append(file.getvalue())
    request = pb.SelectQueriesRequest(unlabeled={"table": {"columns": [{"name": "photo", "images": files}]}})
    server = start_server(http_port=0, image_model=tiny_image_model)
    with connected(server.address) as stub:
        assert same_reply(server, stub, "SelectQueries", request).encoder
