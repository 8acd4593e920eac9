"""StreamSelectQueries, called without the SDK."""

import threading
import time

import numpy as np
import pytest
from grpc import StatusCode

from querypick.server.core import job
from querypick.server.core.handler import Handler
from querypick.server.settings import ServerSettings
from querypick.v1 import service_pb2 as pb
from tests.server.helpers import (
    END,
    chunk,
    connected,
    declared,
    failure,
    margin_request,
    metric,
    start,
    wait_until,
)

POOL = np.random.default_rng(0).normal(size=(50, 3)).astype("<f4")
DATA = POOL.tobytes()


def numbers(data):
    return chunk(unlabeled={"dense": {"data": data}})


def test_chunks_of_any_size_give_the_unary_reply(stub):
    ids = [f"row {row}" for row in range(50)]
    parts = [
        start(unlabeled=declared(50, 3), ids=ids[:7], exclude=[1], score_pool=True),
        numbers(DATA[:20]),
        chunk(ids=ids[7:], exclude=[2], unlabeled={"dense": {"data": DATA[20:400]}}),
        chunk(),
        numbers(DATA[400:]),
        END,
    ]
    replies = list(stub.StreamSelectQueries(iter(parts)))
    assert [reply.WhichOneof("part") for reply in replies][-3:] == ["progress", "result", "pool"]
    streamed = replies[-2].result
    streamed.pool.CopyFrom(replies[-1].pool)
    matrix = {"dense": {**declared(50, 3)["dense"], "data": DATA}}
    whole = pb.SelectQueriesRequest(unlabeled=matrix, ids=ids, exclude=[1, 2], score_pool=True)
    assert streamed == stub.SelectQueries(whole)


def test_the_engine_gets_the_upload_buffer_itself_with_float16_widened(monkeypatch):
    seen, select = [], job.select
    monkeypatch.setattr(
        job,
        "select",
        lambda query, *rest: seen.append((query, query.unlabeled.copy())) or select(query, *rest),
    )
    halves = POOL.astype("<f2")
    first = start(unlabeled={"dense": {"shape": [50, 3], "dtype": "DTYPE_FLOAT16"}})
    handler = Handler(ServerSettings(embedding_model="tfidf"))
    upload = handler.open(first.start)
    for piece in (halves[:9], halves[9:]):
        upload.add(numbers(piece.tobytes()).chunk)
    handler.run(upload, threading.Event(), None)
    query, arrived = seen[0]
    assert (arrived.dtype, query.overwrite_features, query.unlabeled.flags.writeable) == (
        np.float32,
        True,
        True,
    )
    np.testing.assert_array_equal(arrived, halves)


def test_a_large_reply_comes_in_parts_that_a_default_client_takes(stub):
    rows = 600_000
    odds = np.random.default_rng(0).random(rows)
    data = np.column_stack([odds, 1 - odds]).astype("<f4").tobytes()
    first = start(
        probabilities=declared(rows, 2)["dense"], strategy={"margin": {}}, score_pool=True, batch_size=60_000
    )
    replies = list(stub.StreamSelectQueries(iter([first, chunk(probabilities={"data": data}), END])))
    assert max(reply.ByteSize() for reply in replies) < 1.1 * 2**20
    pools = [reply.pool for reply in replies if reply.HasField("pool")]
    lengths = [len(pool.scores) for pool in pools]
    assert [pool.first_row for pool in pools] == [0, *np.cumsum(lengths)[:-1]]
    assert sum(lengths) == rows
    picks = [pick.index for reply in replies for pick in (*reply.result.picks, *reply.more_picks.picks)]
    assert len(set(picks)) == 60_000
    assert np.abs(odds[picks] - 0.5).max() < 0.051


FIRST = start(unlabeled=declared(50, 3))
TEXTS = {"table": {"columns": [{"name": "text", "strings": ["one two", "three four"]}]}}


@pytest.mark.parametrize(
    ("parts", "field"),
    [
        ([], "start"),
        ([numbers(DATA), END], "start"),
        ([FIRST, numbers(DATA[:400])], "end"),
        ([FIRST, numbers(DATA)], "end"),
        ([start(unlabeled=TEXTS), chunk(unlabeled=TEXTS)], "end"),
        ([FIRST, numbers(DATA[:400]), END], "unlabeled"),
        ([FIRST, numbers(DATA), numbers(DATA[:4]), END], "unlabeled"),
        ([FIRST, numbers(DATA[:3]), END], "unlabeled"),
        ([FIRST, chunk(unlabeled=TEXTS), END], "unlabeled"),
        ([FIRST, chunk(unlabeled={"dense": {"data": DATA, "dtype": "DTYPE_FLOAT64"}}), END], "unlabeled"),
        ([FIRST, chunk(probabilities={"values": [1]}), END], "probabilities"),
        ([FIRST, FIRST], "chunk"),
    ],
)
def test_a_cut_off_or_disordered_upload_is_an_error(stub, parts, field):
    error = failure(lambda: stub.StreamSelectQueries(iter(parts)))
    assert (error.code, error.field) == (StatusCode.INVALID_ARGUMENT, field)


def test_a_table_is_refused_once_its_chunks_pass_a_limit(start_server):
    parts = [start(unlabeled=TEXTS), *[chunk(unlabeled=TEXTS)] * 10, END]
    with connected(start_server(max_rows=9).address) as stub:
        assert failure(lambda: stub.StreamSelectQueries(iter(parts))).limit == "max_rows"


@pytest.mark.parametrize("kind", ["silent from the start", "stalls", "trickles"])
def test_a_client_that_stalls_is_timed_out_and_frees_its_slot(start_server, kind):
    finished = threading.Event()

    def parts():
        if kind != "silent from the start":
            yield start(unlabeled=declared(10_000, 3), strategy={"margin": {}})
        while not finished.is_set():
            time.sleep(0.02)
            if kind == "trickles":
                yield numbers(DATA[:4])

    with connected(start_server(stall_timeout=0.3, max_jobs=1, queue_timeout=0).address) as stub:
        error = failure(lambda: stub.StreamSelectQueries(parts()))
        finished.set()
        assert (error.code, error.limit) == (StatusCode.DEADLINE_EXCEEDED, "stall_timeout")
        assert len(stub.SelectQueries(margin_request()).picks) == 3


def test_a_client_that_stops_reading_is_timed_out(start_server):
    server, rows = start_server(stall_timeout=1, metrics_port=0), 3_000_000
    odds = {"data": np.tile(np.array([0.25, 0.75], "<f2"), rows).tobytes()}
    first = start(
        probabilities={"shape": [rows, 2], "dtype": "DTYPE_FLOAT16"}, strategy={"margin": {}}, score_pool=True
    )
    with connected(server.address) as stub:
        unread = stub.StreamSelectQueries(iter([first, chunk(probabilities=odds), END]))
        wait_until(lambda: metric(server, 'querypick_refusals_total{limit="stall_timeout"'))
        assert metric(server, "querypick_claimed_bytes") == 0
        assert failure(lambda: unread).code is StatusCode.DEADLINE_EXCEEDED
