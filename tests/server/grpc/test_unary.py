"""SelectQueries and its companions, called without the SDK."""

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from querypick.server.grpc.service import SERVICE_NAME
from querypick.strategies import STRATEGIES
from querypick.v1 import service_pb2 as pb
from tests.server.helpers import THREE_ROWS, connected, declared, failure, margin_request, request


def test_usbf_reproduces_table_3_of_its_paper(client):
    """Rows 0-3 are the paper's samples. Rows 4-7 only give them the neighbour distances that it implies."""
    labeled = np.array([0.0, 50, 100, 150])
    samples = labeled + np.sqrt([1, 0.25, 10, 11.25])
    sure, unsure = [0.9933, 0.0067], [0.5, 0.5]
    picks = client.select(
        np.concatenate([samples, samples + np.array([0.2, 0.1, 0.1, 0.5])])[:, None],
        labeled[:, None],
        ["pos", "pos", "neg", "neg"],
        probabilities=[unsure, sure, sure, unsure] * 2,
        classes=["pos", "neg"],
        strategy="usbf",
        params={"alpha": 1, "beta": 1, "eta": 0.3},
        scaling="none",
        score_pool=True,
        batch_size=1,
    )
    masses = picks.pool_masses
    on_classes = [[0.1839, 0.1839], [0.6025, 0.0041], [0.042, 0.0002833], [0.0175, 0.0175]]
    np.testing.assert_allclose(masses.classes[:4], on_classes, atol=3e-4)
    np.testing.assert_allclose(masses.empty[:4], [0.1146, 0.0374, 0.0911, 0.3797], atol=3e-4)
    np.testing.assert_allclose(masses.ignorance[:4], [0.5175, 0.356, 0.8665, 0.5853], atol=3e-4)
    np.testing.assert_allclose(picks.pool_scores[:3], [0.6931, 0.485, 0.6921], atol=3e-4)
    assert picks.pool_outliers[:4].tolist() == [False, False, False, True]


def test_a_hand_written_call_gives_readable_json(stub):
    reply = MessageToDict(stub.SelectQueries(margin_request(ids=["a", "b", "c"])))
    assert [(pick["index"], pick["id"]) for pick in reply["picks"]] == [(1, "b"), (2, "c"), (0, "a")]
    assert reply["classes"] == ["0", "1"]
    assert reply["strategy"] == {"margin": {}}


def test_with_no_strategy_auto_picks_ten(stub):
    reply = stub.SelectQueries(request(unlabeled={"dense": {"shape": [30, 1], "values": [*range(30)]}}))
    assert (reply.strategy.WhichOneof("kind"), len(reply.picks)) == ("auto", 10)


def test_integer_labels_sort_as_numbers(stub):
    rows = {"dense": THREE_ROWS}
    assert stub.SelectQueries(request(unlabeled=rows, labeled=rows, labels=["10", "9", "10"])).classes == [
        "9",
        "10",
    ]


def test_a_cell_stored_twice_in_a_sparse_matrix_is_summed(stub):
    def scores(**sparse):
        rows = {"sparse": {"shape": [3, 2], **sparse}}
        return stub.SelectQueries(request(unlabeled=rows, score_pool=True)).pool.scores[:]

    once = scores(indptr=[0, 2, 3, 3], indices=[0, 1, 1], values=[5, 1, 2])
    assert scores(indptr=[0, 3, 4, 4], indices=[1, 0, 0, 1], values=[1, 2, 3, 2]) == once


def dense(**matrix):
    return {"unlabeled": {"dense": matrix}}


def sparse(**matrix):
    return {"unlabeled": {"sparse": {"shape": [2, 3], "indices": [0, 1], "values": [1, 1], **matrix}}}


TABLE = {"table": {"columns": [{"name": "a", "numbers": [1, 2.5, 4]}]}}


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        (dense(values=[1]), "unlabeled", "shape must be [rows, columns]"),
        (dense(shape=[3, 2], values=[1]), "unlabeled", "needs 6 numbers, but got 1"),
        (dense(shape=[3, 1], values=[1] * 4), "unlabeled", "more than the 3"),
        (dense(shape=[3, 0]), "unlabeled", "no columns"),
        (dense(shape=[0, 2]), "unlabeled", "empty"),
        (dense(shape=[3, 1], data="AAAA"), "unlabeled", "needs a dtype"),
        (dense(shape=[3, 1], data="AAAA", dtype="DTYPE_FLOAT32"), "unlabeled", "whole number"),
        (dense(shape=[3, 1], data="AAAA", values=[1]), "unlabeled", "not both"),
        (dense(shape=[3, 1], dtype=9), "unlabeled", "dtype 9"),
        (dense(shape=[3, 1], values=[1, "NaN", 2]), "unlabeled", "row 1, column 0"),
        (dense(shape=[2**20, 2**9], dtype="DTYPE_FLOAT32"), "unlabeled", "but got 0"),
        (sparse(indptr=[0, 2, 1]), "unlabeled", "indptr"),
        (sparse(indptr=[0, 2]), "unlabeled", "declares 2 rows"),
        (sparse(indptr=[0, 1, 2], indices=[0, 3]), "unlabeled", "row 1, column 3"),
        (sparse(indptr=[0, 1, 2], values=[1]), "unlabeled", "2 indices but 1 values"),
        ({"unlabeled": TABLE, "labeled": {"dense": THREE_ROWS}}, "labeled", "must be a table"),
        ({"labeled": TABLE, "unlabeled": {"dense": THREE_ROWS}}, "labeled", "must be a table"),
        ({"unlabeled": TABLE, "column_types": [{"name": "a"}]}, "column_types", "exactly one type"),
        ({"column_types": [{"name": "a", "type": 1}]}, "column_types", "only when"),
        ({"batch_size": 0}, "batch_size", "at least 1"),
        ({"ids": ["a"]}, "ids", "1 entries for 3"),
        ({"labels": ["a", "b", "c"]}, "probabilities", "send `classes`"),
        ({"labels": ["a", ""]}, "labels", "row 1: is empty"),
        ({"labels": ["a", "x"], "classes": ["a", "b"]}, "labels", "row 1: 'x' is not in"),
        ({"labels": [str(n / 7) for n in range(20)]}, "labels", "real-valued"),
        ({"classes": ["a", "a"]}, "classes", "twice"),
        ({"classifier": 42}, "classifier", "42"),
        ({"strategy": {"bhattacharyya": {"solver": 42}}}, "strategy.bhattacharyya.solver", "42"),
        ({"strategy": {"usbf": {"alpha": "NaN"}}}, "strategy.usbf.alpha", "finite"),
    ],
)
def test_bad_input_is_named(stub, fields, field, words):
    error = failure(lambda: stub.SelectQueries(margin_request(**fields)))
    assert (error.code, error.field) == (StatusCode.INVALID_ARGUMENT, field)
    assert str(error).startswith(f"{field}: ")
    assert words in str(error)


def test_bytes_that_are_no_message_are_bad_input(address):
    with grpc.insecure_channel(address) as channel:
        call = channel.unary_unary(f"/{SERVICE_NAME}/SelectQueries")
        assert failure(lambda: call(b"\xff\xff\xff")).code is StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"unlabeled": declared(2**32 - 1, 2**32 - 1)}, "max_rows"),
        ({"unlabeled": declared(3, 2**31)}, "max_columns"),
        ({"unlabeled": declared(20_000_000, 100_000)}, "max_memory_mb"),
        ({"unlabeled": {"sparse": {"shape": [3, 2**31]}}}, "max_sparse_columns"),
        ({"labeled": declared(2**30, 2)}, "max_labeled_rows"),
        ({"probabilities": {"shape": [3, 10**6]}}, "max_classes"),
        ({"labels": [f"class {n}" for n in range(10_001)]}, "max_classes"),
        ({"member_probabilities": {"shape": [3, 10**6, 2]}}, "max_members"),
        ({"probabilities": {"shape": [10**6, 2]}, "batch_size": 10**6}, "max_batch_size"),
        ({"ids": ["x" * 5000] * 3}, "max_name_length"),
    ],
)
def test_input_past_a_limit_is_refused_for_good(stub, fields, limit):
    error = failure(lambda: stub.SelectQueries(margin_request(**fields)))
    assert (error.code, error.limit, error.retry_after) == (StatusCode.RESOURCE_EXHAUSTED, limit, None)


def test_a_message_past_the_limit_is_refused_and_the_server_goes_on(start_server):
    with connected(start_server(max_message_mb=4).address) as stub:
        huge = pb.SelectQueriesRequest(probabilities={"data": bytes(5 << 20)})
        assert failure(lambda: stub.SelectQueries(huge)).code is StatusCode.RESOURCE_EXHAUSTED
        assert len(stub.SelectQueries(margin_request()).picks) == 3


def test_a_reply_too_large_for_a_default_client_is_refused_before_the_work(stub, gate):
    pool = {"shape": [600_000, 2], "dtype": "DTYPE_FLOAT16", "data": np.full(1_200_000, 0.5, "<f2").tobytes()}
    big = pb.SelectQueriesRequest(
        probabilities=pool, strategy={"margin": {}}, score_pool=True, seed=gate.BROKEN
    )
    error = failure(lambda: stub.SelectQueries(big))
    assert (error.code, error.retry_after) == (StatusCode.RESOURCE_EXHAUSTED, None)
    assert "StreamSelectQueries" in str(error)


def test_list_strategies_describes_every_parameter(stub):
    listed = {info.name: info for info in stub.ListStrategies(pb.ListStrategiesRequest()).strategies}
    assert list(listed) == list(STRATEGIES)
    for name, info in listed.items():
        assert [parameter.name for parameter in info.parameters] == list(STRATEGIES[name].model_fields)
        assert all(parameter.description for parameter in info.parameters)
    eta = next(parameter for parameter in listed["usbf"].parameters if parameter.name == "eta")
    assert (eta.type, eta.bounds, eta.default_value) == ("number", ">= 0, <= 1", "")
    solver = next(parameter for parameter in listed["bhattacharyya"].parameters if parameter.name == "solver")
    assert (solver.type, solver.default_value) == ("choice", "greedy")
    assert "greedy" in solver.choices


def test_health_and_reflection_are_standard(address):
    with grpc.insecure_channel(address) as channel:
        for service in ("", SERVICE_NAME):
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert reply.status == reply.SERVING
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert SERVICE_NAME in reflected.get_services()
        assert reflected.FindFileContainingSymbol(SERVICE_NAME).name == "querypick/v1/service.proto"
