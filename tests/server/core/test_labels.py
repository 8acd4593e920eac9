"""What the server makes of each task's fields, from a caller in any language."""

import math

import grpc
import pytest

from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import QueryPickError
from querypick.v1.service_pb2_grpc import QuerySelectionServiceStub
from tests.server.helpers import END

ROWS = {"dense": {"shape": [2, 1], "values": [0, 1]}}
ITEMS = {"shape": [2, 2], "values": [0.5] * 4}
VALUES, TAGS = {"task": pb.TASK_REGRESSION}, {"task": pb.TASK_MULTILABEL}


@pytest.fixture
def stub(address):
    with grpc.insecure_channel(address) as channel:
        yield QuerySelectionServiceStub(channel)


@pytest.mark.parametrize(
    ("start", "chunk", "field", "row", "words"),
    [
        (VALUES | {"labels": ["1", "2"]}, {}, "labels", None, "go in `label_values`"),
        (TAGS, {"labels": ["a", "b"]}, "labels", None, "go in `label_tags`"),
        ({}, {"label_values": [1, 2]}, "label_values", None, 'is for task="regression"'),
        ({"label_tags": [{}, {}]}, {}, "label_tags", None, 'is for task="multilabel"'),
        (VALUES | {"label_values": [1]}, {"label_values": [math.nan]}, "label_values", 1, "not a finite"),
        (TAGS | {"label_tags": [{}]}, {"label_tags": [{"names": ["a", ""]}]}, "label_tags", 1, "empty tag"),
        (TAGS | {"classes": ["a"]}, {"label_tags": [{}, {"names": ["a", "b"]}]}, "label_tags", 1, "not in"),
        ({"item_probabilities": ITEMS}, {"item_counts": [1, 2]}, "item_counts", None, "sum to 3"),
        ({"item_probabilities": ITEMS}, {"labels": ["a"]}, "labels", None, "need no labels"),
        ({"item_counts": [1, 1]}, {}, "item_counts", None, "is for item_probabilities"),
        ({"task": 9}, {}, "task", None, "older than the client"),
    ],
)
def test_a_bad_field_is_named(stub, start, chunk, field, row, words):
    parts = [{"start": {"unlabeled": ROWS, "labeled": ROWS, **start}}, {"chunk": chunk}]
    with pytest.raises(grpc.RpcError) as caught:
        list(
            stub.StreamSelectQueries(iter([*(pb.StreamSelectQueriesRequest(**part) for part in parts), END]))
        )
    error = QueryPickError.from_rpc(caught.value)
    assert (error.field, error.row) == (field, row)
    assert words in str(error)


def test_an_unknown_field_among_tags_is_refused(stub):
    tags = pb.Tags.FromString(b"\x10\x01")
    with pytest.raises(grpc.RpcError, match="field number 2 of Tags"):
        stub.SelectQueries(pb.SelectQueriesRequest(unlabeled=ROWS, label_tags=[tags], **TAGS))


def test_declared_items_are_counted_before_they_come(stub):
    items = {"shape": [2**32 - 1, 1000]}
    with pytest.raises(grpc.RpcError, match="max_memory_mb"):
        stub.SelectQueries(pb.SelectQueriesRequest(item_probabilities=items))


def test_a_reply_for_classes_has_no_field_of_the_other_tasks(stub):
    reply = stub.SelectQueries(pb.SelectQueriesRequest(unlabeled=ROWS, task=pb.TASK_CLASSIFICATION))
    assert len(reply.picks) == 2
    assert not reply.task
    assert not reply.HasField("cost")
