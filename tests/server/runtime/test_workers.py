"""The worker processes: their deaths, their memory, their threads, and what they share."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
from grpc import StatusCode

from querypick.client import Client
from querypick.server.runtime import call
from querypick.server.runtime.workers import fork_server, messages, model_host, pool, processes
from tests.images import save_pictures
from tests.server.helpers import (
    END,
    blobs,
    chunk,
    connected,
    failure,
    margin_request,
    metric,
    refusal,
    server_process,
    start,
    wait_until,
)
from tests.server.runtime.test_load import LARGE, SMALL, select

TEXTS = [f"note {number} on topic {number % 7}" for number in range(60)]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def exits(server, cause):
    return metric(server, f'querypick_worker_exits_total{{cause="{cause}"}}')


@pytest.fixture
def started(monkeypatch):
    """The processes that servers start during the test, by the last name of their module."""
    seen, real = {"gate": [], "model_host": []}, processes.start

    def note(target, *rest):
        process = real(target, *rest)
        seen[target.partition(":")[0].rpartition(".")[2]].append(psutil.Process(process.pid))
        return process

    monkeypatch.setattr(processes, "start", note)
    return seen


def test_calls_run_side_by_side_in_processes_and_share_the_cores(start_server, gate, background):
    server, calls = start_server(max_jobs=2, threads=6), []
    for count, rows in enumerate((SMALL, SMALL, LARGE), 1):
        calls.append(background(select, server, rows, seed=gate.HELD))
        wait_until(lambda count=count: len(gate.inside) == count)
    assert os.getpid() not in gate.inside
    assert gate.threads == [3, 6, 6]
    gate.opened.set()
    assert calls[0].result().ids == calls[1].result().ids


@pytest.mark.parametrize("strategy", ["auto", "usbf", "committee"])
def test_a_reply_does_not_depend_on_the_threads(start_server, strategy):
    replies = []
    for threads in (1, 3):
        with Client(start_server(threads=threads).address) as client:
            replies.append(client.select(*blobs(rows=5000), strategy=strategy, score_pool=True))
    np.testing.assert_array_equal(replies[0].pool_scores, replies[1].pool_scores)
    np.testing.assert_array_equal(replies[0].indices, replies[1].indices)


@pytest.mark.parametrize("rows", [SMALL, LARGE], ids=["unary", "streamed"])
def test_a_worker_that_dies_fails_only_its_own_call_and_is_replaced(
    start_server, gate, background, logged, rows
):
    server = start_server(max_jobs=2, metrics_port=0)
    bystander = background(select, server, SMALL, seed=gate.HELD)
    wait_until(lambda: gate.inside)
    error = refusal(lambda: select(server, rows, retry_for=600, seed=gate.SEGFAULT))
    assert error.code is StatusCode.INTERNAL
    wait_until(lambda: exits(server, "died") == 1 and metric(server, "querypick_workers") == 2)
    gate.opened.set()
    assert len(bystander.result()) == len(select(server, rows)) == 10
    (failed,) = [line for line in logged() if line.get("request_id") == error.request_id]
    (exited,) = [line for line in logged() if line["event"] == "exit"]
    assert (exited["pid"], exited["status"]) == (failed["pid"], -signal.SIGSEGV)
    wait_until(lambda: metric(server, "querypick_claimed_bytes") == 0)


def test_a_worker_that_dies_idle_fails_no_call(start_server, started, background):
    server = start_server(metrics_port=0)
    (worker,) = started["gate"]
    worker.suspend()  # so that the front hands it the call
    reply = background(select, server, SMALL)
    wait_until(lambda: metric(server, "querypick_running_calls") == 1)
    worker.kill()
    assert len(reply.result()) == 10


def test_a_call_stuck_in_c_keeps_its_slot_until_its_worker_is_killed(start_server, gate, monkeypatch):
    monkeypatch.setattr(call, "GRACE_SECONDS", 600)
    server = start_server(max_jobs=1, queue_timeout=0, metrics_port=0)
    with connected(server.address) as stub:
        stuck = stub.SelectQueries.future(margin_request(seed=gate.STUCK))
        wait_until(lambda: gate.inside)
        stuck.cancel()
        assert failure(lambda: stub.SelectQueries(margin_request())).limit == "max_jobs"
        os.kill(gate.inside[0], signal.SIGKILL)
        wait_until(lambda: metric(server, "querypick_running_calls") == 0)


def test_a_deadline_kills_a_worker_that_does_not_stop(start_server, gate, monkeypatch):
    monkeypatch.setattr(call, "GRACE_SECONDS", 0.05)
    server = start_server(metrics_port=0)
    error = refusal(lambda: select(server, SMALL, seed=gate.STUCK, timeout=0.5))
    assert error.code is StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: exits(server, "stuck") == 1)
    assert not any(map(psutil.pid_exists, gate.inside))
    assert len(select(server, SMALL)) == 10


def test_a_worker_that_stops_when_asked_serves_the_next_call(start_server, gate, started, monkeypatch):
    monkeypatch.setattr(call, "GRACE_SECONDS", 600)
    server = start_server(metrics_port=0)
    refusal(lambda: select(server, SMALL, seed=gate.HELD, timeout=0.3))
    wait_until(lambda: metric(server, "querypick_calls_total") == 1)
    assert len(select(server, LARGE)) == 10
    assert len(started["gate"]) == 1


def test_a_stream_that_waits_for_a_large_slot_holds_no_worker_and_loses_no_chunk(
    start_server, gate, background, stub
):
    server = start_server(max_jobs=1, queue_timeout=60, metrics_port=0)
    background(select, server, LARGE, seed=gate.HELD)
    wait_until(lambda: gate.inside)
    columns = np.random.default_rng(0).normal(size=(4, 50_000))  # the third makes the table large
    chunks = [chunk(unlabeled={"table": {"columns": [{"name": "x", "numbers": x}]}}) for x in columns]
    parts = [start(unlabeled={"table": {}}, strategy={"diversity": {}}), *chunks, END]
    with connected(server.address) as busy:
        waiting = [background(lambda: list(busy.StreamSelectQueries(iter(parts))))]
        for count in (1, 2, 3):
            wait_until(lambda count=count: metric(server, "querypick_queued_calls") == count)
            wait_until(lambda: metric(server, "querypick_running_calls") == 1)
            waiting.append(background(lambda: list(busy.StreamSelectQueries(iter(parts)))))
        assert metric(server, "querypick_workers") == 2
        gate.opened.set()
        expected = list(stub.StreamSelectQueries(iter(parts)))[-1]
        assert [reply.result()[-1] for reply in waiting] == [expected] * 4


def test_an_idle_workers_death_is_seen_after_a_reply_of_many_parts(start_server, started):
    server = start_server(metrics_port=0)
    assert len(select(server, np.tile(LARGE, (3, 1)), score_pool=True).pool_scores) == 3 * len(LARGE)
    started["gate"][0].kill()
    wait_until(lambda: exits(server, "died") == 1)


def test_a_worker_that_keeps_too_much_memory_is_retired(start_server, gate, started):
    server = start_server(metrics_port=0)
    assert len(select(server, SMALL, seed=gate.LEAK)) == 10
    wait_until(lambda: exits(server, "retired") == 1 and metric(server, "querypick_workers") == 1)
    assert has_ended(started["gate"][0])


def test_an_idle_worker_gives_up_its_memory_to_a_call_that_needs_it(
    start_server, gate, background, monkeypatch
):
    monkeypatch.setattr(pool, "MOST_KEPT_BYTES", 2**30)
    server = start_server(max_memory_mb=280, max_jobs=2, metrics_port=0)
    first = background(select, server, SMALL, seed=gate.HELD)
    wait_until(lambda: gate.inside)
    select(server, SMALL, seed=gate.LEAK)
    assert metric(server, "querypick_idle_worker_bytes") > 200 * 2**20
    gate.opened.set()
    first.result()
    select(server, np.tile(LARGE, (4, 1)))
    wait_until(lambda: exits(server, "retired") == 1)
    assert metric(server, "querypick_idle_worker_bytes") < 200 * 2**20


def test_all_but_one_of_the_idle_workers_end(start_server, gate, background, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    server = start_server(max_jobs=3, metrics_port=0)
    for _ in range(3):
        background(select, server, SMALL, seed=gate.HELD)
    wait_until(lambda: len(gate.inside) == 3)
    gate.opened.set()
    wait_until(lambda: exits(server, "retired") == 2)
    assert metric(server, "querypick_workers") == 1


def test_a_warning_is_logged_without_its_text(client, gate, logged):
    client.select(*blobs(), seed=gate.WARNING)
    (warning,) = [line for line in logged() if line["event"] == "warning"]
    assert warning["category"] == "RuntimeWarning"
    assert "private" not in str(warning)


def test_a_second_round_finds_its_vectors_from_another_worker(
    start_server, started, tiny_image_model, tmp_path
):
    server, paths = (
        start_server(image_model=tiny_image_model, metrics_port=0),
        save_pictures(tmp_path, range(12)),
    )

    def round_of_images():
        stages = set()
        with Client(server.address) as client:
            picks = client.select(paths, progress=lambda stage, *_: stages.add(stage))
        return picks.indices.tolist(), "embedding images" in stages

    picked, embedded = round_of_images()
    assert embedded
    started["gate"][0].kill()
    wait_until(lambda: exits(server, "died") == 1)
    assert round_of_images() == (picked, False)
    started["model_host"][0].kill()
    assert round_of_images() == (picked, True)


def test_the_model_host_reads_nothing_without_the_secret():
    (ours, theirs), asked = socket.socketpair(), []
    with ours:
        ours.sendall(bytes(32) + messages.frame(("load", (), "method", ())))
        ours.shutdown(socket.SHUT_WR)
        model_host._serve(theirs, b"s" * 32, lambda *request: asked.append(request))
    assert not asked


def test_without_fork_or_shared_memory_the_replies_are_the_same(start_server, client, monkeypatch):
    monkeypatch.setattr(processes, "FORKS", False)
    monkeypatch.setattr(messages, "HAS_WINDOW", False)
    with Client(start_server().address) as spawned:
        for arguments in ({"unlabeled": TEXTS}, {"probabilities": LARGE, "strategy": "margin"}):
            assert spawned.select(**arguments).ids == client.select(**arguments).ids


def test_a_real_server_outlives_its_children_and_they_do_not_outlive_it():
    with server_process() as (process, listening), Client(listening["address"], retry_for=0) as client:
        front, expected = psutil.Process(process.pid), client.select(TEXTS).ids
        first = front.children(recursive=True)
        assert front.children()[0].num_threads() == 1  # or else it could not fork safely
        assert not any("sklearn" in region.path for region in front.memory_maps())

        for child in first:
            child.send_signal(signal.SIGINT)
            child.terminate()
        assert client.select(TEXTS).ids == expected
        assert not any(map(has_ended, first))

        for child in first:
            child.kill()
        assert client.select(TEXTS).ids == expected

        second = front.children(recursive=True)
        second[-1].suspend()  # as deaf as one that is stuck in C
        process.kill()
        wait_until(lambda: all(map(has_ended, second)))


def test_a_library_that_warns_as_it_is_loaded_stays_out_of_the_log(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import warnings\ndef load(): warnings.warn('no shm'); print('loaded', flush=True)"
    )
    command = [sys.executable, "-m", fork_server.__name__, "noisy:load"]
    ours, theirs = socket.socketpair()
    ours.close()
    with theirs:
        done = subprocess.run(command, stdin=theirs, cwd=tmp_path, capture_output=True, process_group=0)
    assert (done.stdout, done.stderr) == (b"loaded\n", b"")


def test_a_script_with_no_main_guard_can_serve(tmp_path):
    (tmp_path / "script.py").write_text(
        "import asyncio\n"
        "from querypick.client import AsyncClient\n"
        "from querypick.server.lifecycle import running\n"
        "from querypick.server.settings import ServerSettings\n"
        "async def main():\n"
        "    async with running(ServerSettings(port=0)) as ports:\n"
        "        async with AsyncClient(f'127.0.0.1:{ports.grpc}') as client:\n"
        "            print(len(await client.select([[0.0], [1.0]])))\n"
        "asyncio.run(main())\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "2\n", "")
