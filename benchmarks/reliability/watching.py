"""Watches a server from outside: how fast health answers, and when its CPU falls idle."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

WATCH_SECONDS = 2.5
IDLE_CPU_SECONDS = 0.06  # what the health checks may cost in that time


@contextmanager
def probing_health(address: str) -> Iterator[list[float]]:
    """Fills the list, on exit, with each check's seconds; infinite for a failed one.

    The probe has a process of its own, so that the clients' threads cannot delay it.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=_probe, args=(address, theirs), daemon=True).start()
    theirs.close()
    ours.recv()
    seconds: list[float] = []
    yield seconds
    ours.send("stop")
    seconds += ours.recv()


def _probe(address: str, parent: Connection) -> None:
    seconds = []
    with grpc.insecure_channel(address) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        parent.send("ready")
        while not parent.poll(0.2):
            start = time.monotonic()
            try:
                reply = check(health_pb2.HealthCheckRequest(), timeout=10)
                healthy = reply.status == reply.SERVING
            except grpc.RpcError:
                healthy = False
            seconds.append(time.monotonic() - start if healthy else float("inf"))
    parent.send(seconds)


def seconds_until_idle(pid: int, deadline: float) -> float:
    """How long the process goes on computing after `deadline`, a time on the monotonic clock."""
    process, used = psutil.Process(pid), {}
    time.sleep(max(deadline - time.monotonic(), 0))
    while (late := time.monotonic() - deadline) < WATCH_SECONDS:
        used[late] = sum(process.cpu_times()[:2])
        time.sleep(0.02)
    total = sum(process.cpu_times()[:2])
    return min((late for late, so_far in used.items() if total - so_far <= IDLE_CPU_SECONDS), default=late)
