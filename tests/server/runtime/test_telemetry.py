"""Logs, metrics, and unexpected errors."""

import json

import pytest
from grpc import StatusCode

from querypick.client import Client
from tests.server.helpers import blobs, margin_request, metric, refusal


def test_each_call_is_one_line_without_the_callers_data(client, logged):
    pool, labeled, _ = blobs()
    client.select(pool, labeled, ["private-a", "private-b"] * 10, strategy="usbf", batch_size=3)
    error = refusal(lambda: client.select(["private text"] * 3, column_types={"private": "text"}))
    good, bad = logged()
    expected = {"code": "OK", "method": "SelectQueries", "strategy": "usbf", "rows": 200, "batch_size": 3}
    assert expected.items() <= good.items()
    assert (bad["code"], bad["request_id"], bad["field"]) == (
        "INVALID_ARGUMENT",
        error.request_id,
        "column_types",
    )
    assert "private" not in json.dumps([good, bad])


def test_a_good_reply_carries_its_request_id(stub, logged):
    _, call = stub.SelectQueries.with_call(margin_request())
    assert dict(call.trailing_metadata())["x-request-id"] == logged()[0]["request_id"]


@pytest.mark.parametrize("progress", [False, True], ids=["unary", "streamed"])
def test_an_unexpected_error_shows_only_a_request_id_and_is_not_retried(client, logged, gate, progress):
    error = refusal(lambda: client.select(*blobs(), progress=progress, seed=gate.BROKEN))
    (line,) = logged()
    assert error.code is StatusCode.INTERNAL
    assert line["request_id"] in str(error)
    assert not any(word in str(error) for word in ("private", "KeyError", ".py"))
    assert (line["level"], line["exception"]) == ("error", "KeyError")
    assert line["stack"][-1].endswith(" select")
    assert "gate.py" in line["stack"][-1]
    assert "private" not in json.dumps(line)
    assert len(client.select(*blobs())) == 10


def test_metrics_count_calls_by_strategy(start_server):
    server = start_server(metrics_port=0, max_rows=500, max_memory_mb=1000)
    with Client(server.address) as client:
        for strategy in ("margin", "margin", "usbf"):
            client.select(*blobs(), strategy=strategy)
        refusal(lambda: client.select(*blobs(rows=501), strategy="usbf"))
    for name, value in {
        'querypick_calls_total{code="OK",door="grpc",method="SelectQueries",strategy="margin"}': 2,
        'querypick_calls_total{code="RESOURCE_EXHAUSTED",door="grpc",method="SelectQueries"': 1,
        'querypick_refusals_total{limit="max_rows",retryable="false",strategy="usbf"}': 1,
        'querypick_call_seconds_count{door="grpc",strategy="usbf"}': 1,
        'querypick_queue_seconds_count{strategy="margin"}': 2,
        "querypick_memory_budget_bytes": 1000 * 2**20,
    }.items():
        assert metric(server, name) == value, name
