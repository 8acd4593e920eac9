"""The shipped nginx configuration, in front of real servers. .ci/deploy.sh puts nginx on PATH."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from grpc import StatusCode

from benchmarks.reliability import work
from benchmarks.reliability.nginx import proxying
from querypick.client import Client
from tests.server.helpers import refusal
from tests.server.http.helpers import MARGIN, answer, begun, post

pytestmark = pytest.mark.external

TOKEN = "through-nginx"


def in_front_of(replicas):
    return proxying(
        [each.address for each in replicas], [f"127.0.0.1:{each.ports.http}" for each in replicas]
    )


@pytest.fixture
def proxy(start_server):
    with in_front_of([start_server(token=TOKEN, max_columns=100, http_port=0) for _ in range(2)]) as running:
        yield running.address


def test_no_call_fails_while_replicas_come_and_go():
    command = [sys.executable, "-m", "benchmarks.reliability.replicas", "--restart"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "500 of 500" in done.stdout


def test_a_large_stream_and_its_large_reply_pass(proxy, client):
    request = work.numbers(600_000, 16, 30, strategy="margin", score_pool=True)
    with Client(proxy, TOKEN, retry_for=0) as proxied:
        through, direct = proxied.select(**request), client.select(**request)
    assert through.ids == direct.ids
    assert (through.pool_scores == direct.pool_scores).all()


@pytest.mark.parametrize("rows", [10, 100_000], ids=["unary", "during an upload"])
def test_a_refusal_keeps_its_details(proxy, rows):
    request = work.numbers(rows, 101, 6)
    with Client(proxy, TOKEN) as client, Client(proxy, "another") as stranger:
        error = refusal(lambda: client.select(**request))
        assert (error.code, error.limit) == (StatusCode.RESOURCE_EXHAUSTED, "max_columns")
        assert error.request_id
        assert refusal(lambda: stranger.select(**request)).code is StatusCode.UNAUTHENTICATED


def test_json_passes_with_its_refusals_and_outlives_a_replica(start_server):
    replicas = [start_server(http_port=0) for _ in range(2)]
    with in_front_of(replicas) as running:
        proxy = SimpleNamespace(ports=SimpleNamespace(http=int(running.http_address.rpartition(":")[2])))
        direct, large = post(replicas[0]).json, json.dumps(MARGIN) + " " * 3_000_000
        assert post(proxy, large).json == direct
        assert post(proxy, headers={"Host": "evil.example", "Origin": "http://evil.example"}).status == 403
        with begun(proxy, {"Content-Length": 10**9}, b"{") as connection:
            assert answer(connection).error["limit"] == "max_message_mb"
        replicas[0].stop()
        assert [post(proxy, large).json for _ in range(4)] == [direct] * 4
