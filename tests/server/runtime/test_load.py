"""Admission, cancellation and draining, over real channels."""

import asyncio
import itertools
import signal
import threading
from functools import partial
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from benchmarks.memory_cases import categories
from querypick.client import AsyncClient, Client
from querypick.v1.service_pb2_grpc import QuerySelectionServiceStub
from querypick.v1.tables import encode_table
from tests.server.helpers import (
    END,
    blobs,
    chunk,
    connected,
    declared,
    failure,
    margin_request,
    metric,
    refusal,
    server_process,
    start,
    wait_until,
)

SMALL = np.random.default_rng(0).dirichlet([1, 1], 20)
LARGE = np.random.default_rng(0).dirichlet([1] * 10, 110_000).astype(np.float32)
WIDENING = categories(25_000, np.random.default_rng(0), levels=(60,) * 14, columns=1)


def select(server, probabilities, retry_for=0, strategy="margin", **options):
    with Client(server.address, retry_for=retry_for) as client:
        return client.select(probabilities=probabilities, strategy=strategy, **options)


def select_widening(server, **options):
    with Client(server.address, retry_for=0) as client:
        return client.select(WIDENING, strategy="random", **options)


def health(channel):
    return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=10).status


@pytest.fixture
def busy(start_server, gate, background):
    """Starts a server whose one slot for large calls is taken."""

    def start_busy(**settings):
        server = start_server(max_jobs=1, metrics_port=0, **settings)
        server.first_call = background(select, server, LARGE, seed=gate.HELD)
        wait_until(lambda: gate.inside)
        return server

    return start_busy


@pytest.mark.parametrize("settings", [{"queue_timeout": 0.05}, {"max_queue": 0, "queue_timeout": 600}])
def test_a_busy_server_refuses_with_a_retry_hint(busy, settings):
    server = busy(**settings)
    error = refusal(lambda: select(server, LARGE))
    assert (error.code, error.limit, error.retry_after) == (StatusCode.RESOURCE_EXHAUSTED, "max_jobs", 1.0)
    assert (
        metric(server, 'querypick_refusals_total{limit="max_jobs",retryable="true",strategy="margin"}') == 1
    )


def test_a_queued_call_runs_when_the_slot_is_free(busy, gate, background):
    server = busy(queue_timeout=60)
    second = background(select, server, LARGE, seed=gate.HELD)
    wait_until(lambda: metric(server, "querypick_queued_calls") == 1)
    assert len(gate.inside) == 1
    gate.opened.set()
    assert second.result().ids == server.first_call.result().ids


def test_small_calls_and_health_pass_while_large_calls_fill_slots_and_queue(busy, background):
    server = busy(queue_timeout=60, max_queue=2)
    background(select, server, LARGE)
    wait_until(lambda: metric(server, "querypick_queued_calls") == 1)
    assert refusal(lambda: select(server, LARGE)).limit == "max_jobs"
    assert len(select(server, SMALL)) == 10
    with grpc.insecure_channel(server.address) as channel:
        assert health(channel) == health_pb2.HealthCheckResponse.SERVING


def test_one_slow_strategy_does_not_starve_other_small_calls(start_server, gate, background):
    server = start_server(max_jobs=1, queue_timeout=0)
    background(select, server, SMALL, strategy="entropy", seed=gate.HELD)
    wait_until(lambda: gate.inside)
    assert refusal(lambda: select(server, SMALL, strategy="entropy")).limit == "max_jobs"
    assert len(select(server, SMALL)) == 10


def test_memory_is_claimed_by_the_declared_shape_before_any_chunk(start_server):
    server = start_server(max_memory_mb=1024, max_jobs=4, queue_timeout=0, metrics_port=0)
    first, done = start(unlabeled=declared(100_000, 1000)), threading.Event()

    def waiting_upload():
        yield first
        done.wait()

    with connected(server.address) as stub:
        call = stub.StreamSelectQueries(waiting_upload())
        wait_until(lambda: metric(server, "querypick_claimed_bytes") > 400e6)
        error = failure(lambda: stub.StreamSelectQueries(iter([first])))
        assert (error.limit, error.retry_after) == ("max_memory_mb", 1.0)
        assert len(stub.SelectQueries(margin_request()).picks) == 3
        call.cancel()
        done.set()
        wait_until(lambda: metric(server, "querypick_claimed_bytes") == 0)


def test_a_stream_that_outgrows_the_memory_is_refused_for_good(start_server):
    columns = ({"name": "text", "strings": [f"{n} {'x' * 900_000}"]} for n in range(300))
    chunks = (chunk(unlabeled={"table": {"columns": [column]}}) for column in columns)
    parts = itertools.chain([start(unlabeled={"table": {}})], chunks, [END])
    with connected(start_server(max_memory_mb=256).address) as stub:
        error = failure(lambda: stub.StreamSelectQueries(iter(parts)))
    assert (error.limit, error.retry_after) == ("max_memory_mb", None)


@pytest.fixture
def crowded(start_server, gate, background):
    """Starts a server that has room to read WIDENING, but not for its features."""

    def start_crowded(**settings):
        server = start_server(max_memory_mb=280, max_jobs=2, threads=1, metrics_port=0, **settings)
        background(select_widening, server, seed=gate.HELD)
        wait_until(lambda: gate.inside)
        return server

    return start_crowded


def test_a_table_waits_for_the_memory_of_its_features(crowded, gate, background):
    server = crowded(queue_timeout=60)
    second = background(select_widening, server)
    wait_until(lambda: metric(server, "querypick_queued_calls") == 1)
    assert metric(server, "querypick_running_calls") == 2
    gate.opened.set()
    assert len(second.result()) == 10
    wait_until(lambda: metric(server, "querypick_claimed_bytes") == 0)


def test_a_table_whose_features_find_no_room_gets_a_retry_hint(crowded):
    server = crowded(queue_timeout=0)
    error = refusal(lambda: select_widening(server))
    assert (error.limit, error.retry_after) == ("max_memory_mb", 1.0)


def test_a_table_that_waits_for_memory_lets_go_when_its_caller_does(crowded):
    server = crowded(queue_timeout=600)
    held = metric(server, "querypick_claimed_bytes")
    with connected(server.address) as stub:
        chunks = [chunk(unlabeled={"table": part}) for part in encode_table(WIDENING, "unlabeled", 2**20)]
        call = stub.StreamSelectQueries(iter([start(unlabeled={"table": {}}), *chunks, END]))
        wait_until(lambda: metric(server, "querypick_queued_calls") == 1)
        call.cancel()
        wait_until(lambda: metric(server, "querypick_claimed_bytes") == held)
    assert metric(server, "querypick_running_calls") == 1


def test_the_sdk_follows_the_retry_hint(busy, gate, background):
    server = busy(queue_timeout=0)
    second = background(select, server, LARGE, retry_for=60, seed=gate.HELD)
    wait_until(lambda: metric(server, "querypick_refusals_total") >= 1)
    gate.opened.set()
    assert second.result().ids == server.first_call.result().ids


def test_the_async_sdk_follows_the_retry_hint(busy, gate, background):
    server = busy(queue_timeout=0)

    async def call():
        async with AsyncClient(server.address) as client:
            return await client.select(probabilities=LARGE, strategy="margin", seed=gate.HELD)

    second = background(asyncio.run, call())
    wait_until(lambda: metric(server, "querypick_refusals_total") >= 1)
    gate.opened.set()
    assert second.result().ids == server.first_call.result().ids


def test_the_sdk_does_not_wait_past_its_timeout(busy):
    server = busy(queue_timeout=0)
    assert refusal(lambda: select(server, LARGE, retry_for=600, timeout=0.9)).limit == "max_jobs"
    assert metric(server, "querypick_refusals_total") == 1


def test_a_call_that_can_never_fit_is_not_retried(start_server):
    server = start_server(max_memory_mb=64, metrics_port=0)
    error = refusal(lambda: select(server, np.tile(LARGE, (4, 1)), retry_for=600))
    assert (error.limit, error.retry_after) == ("max_memory_mb", None)
    assert metric(server, "querypick_refusals_total") == 1


@pytest.mark.parametrize("probabilities", [SMALL, LARGE], ids=["unary", "streamed"])
def test_a_deadline_stops_the_work_and_frees_the_slot(start_server, gate, probabilities):
    server = start_server(max_jobs=1, metrics_port=0)
    error = refusal(lambda: select(server, probabilities, seed=gate.HELD, timeout=0.5))
    assert error.code is StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: metric(server, "querypick_calls_total") == 1)
    assert (gate.inside, metric(server, "querypick_running_calls")) == ([], 0)
    assert metric(server, "querypick_claimed_bytes") == 0


def test_cancelling_an_async_call_stops_the_work(address, gate):
    async def cancel_midway(client):
        async with client:
            call = asyncio.create_task(client.select(probabilities=LARGE, strategy="margin", seed=gate.HELD))
            await asyncio.to_thread(wait_until, lambda: gate.inside)
            call.cancel()
            await asyncio.to_thread(wait_until, lambda: not gate.inside)
            assert call.cancelled()

    async def both():
        await cancel_midway(AsyncClient(address))
        await cancel_midway(AsyncClient.local())

    asyncio.run(both())


def test_a_local_timeout_stops_the_work(gate):
    call = partial(
        Client.local().select, probabilities=SMALL, strategy="margin", seed=gate.HELD, timeout=0.05
    )
    assert refusal(call).code is StatusCode.DEADLINE_EXCEEDED


def test_draining_finishes_running_calls_and_does_not_wait_for_a_watch(busy, gate, background):
    server = busy(drain_timeout=600, health_port=0)
    with (
        grpc.insecure_channel(server.address) as channel,
        grpc.insecure_channel(f"127.0.0.1:{server.ports.health}") as probe,
    ):
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        stopped = background(server.stop)
        assert next(watch).status == health(probe) == health_pb2.HealthCheckResponse.NOT_SERVING
        assert refusal(lambda: select(server, SMALL)).code is StatusCode.UNAVAILABLE
        gate.opened.set()
        assert len(server.first_call.result()) == 10
        stopped.result(30)


def test_draining_gives_up_on_a_call_after_its_timeout(busy, gate):
    server = busy(drain_timeout=0.1)
    server.stop()
    assert refusal(server.first_call.result).code is StatusCode.UNAVAILABLE
    assert gate.inside == []


def test_sigterm_lets_an_upload_finish_and_exits_cleanly():
    pool = blobs()[0].astype("<f4")
    with (
        server_process("--metrics-port", "0") as (process, listening),
        connected(listening["address"]) as stub,
    ):
        server = SimpleNamespace(ports=SimpleNamespace(metrics=listening["metrics_port"]))

        def parts():
            yield start(unlabeled=declared(*pool.shape))
            wait_until(lambda: metric(server, "querypick_running_calls") == 1)
            process.send_signal(signal.SIGTERM)
            assert "draining" in process.stderr.readline()
            yield chunk(unlabeled={"dense": {"data": pool.tobytes()}})
            yield END

        assert len(list(stub.StreamSelectQueries(parts()))[-1].result.picks) == 10
        assert process.wait(30) == 0


def test_an_old_connection_is_ended_and_its_running_call_finishes(start_server, gate, background):
    server, states = start_server(max_connection_age=1), []
    with grpc.insecure_channel(server.address) as channel:
        call = QuerySelectionServiceStub(channel).SelectQueries
        held = background(call, margin_request(seed=gate.HELD))
        wait_until(lambda: gate.inside)
        channel.subscribe(states.append)
        wait_until(lambda: grpc.ChannelConnectivity.IDLE in states)
        channel.unsubscribe(states.append)
        assert call(margin_request()).picks
        gate.opened.set()
        assert held.result().picks


def test_the_sdk_rides_out_a_restart(start_server, background):
    first = start_server()
    with Client(first.address) as client:
        before = client.select(*blobs())
        first.stop()
        after = background(client.select, *blobs())
        threading.Event().wait(0.2)
        start_server(port=first.ports.grpc)
        assert after.result().ids == before.ids


def test_the_sdk_says_when_nothing_listens(start_server):
    server = start_server()
    server.stop()
    error = refusal(lambda: select(server, SMALL, retry_for=600))
    assert error.code is StatusCode.UNAVAILABLE
    assert f"cannot reach a querypick server at {server.address}" in str(error)
