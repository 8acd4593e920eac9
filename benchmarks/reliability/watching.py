"""Watches a server from outside: how fast health answers, its memory, and when its CPU falls idle."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import grpc
import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc

from benchmarks.server_process import ServerProcess, cpu_seconds, resident_bytes

WATCH_SECONDS = 2.5
IDLE_CPU_SECONDS = 0.1  # what the health checks may cost in that time

Samples = dict[str, list[float]]


@contextmanager
def probing(server: ServerProcess) -> Iterator[Samples]:
    """On exit, "gRPC" and "HTTP" hold each health check's seconds, infinite for a failed one, and "memory"
    the bytes of the server and its workers, five times a second.

    The probe has a process of its own, so that the clients' threads cannot delay it.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    watched = server.address, server.http_address, server.process.pid
    context.Process(target=_probe, args=(*watched, theirs), daemon=True).start()
    theirs.close()
    ours.recv()
    samples: Samples = {}
    yield samples
    ours.send("stop")
    samples |= ours.recv()


def _probe(address: str, http_address: str, pid: int, parent: Connection) -> None:
    samples: Samples = {"gRPC": [], "HTTP": [], "memory": []}
    with grpc.insecure_channel(address) as channel, httpx.Client(timeout=10, trust_env=False) as http:
        check, request = health_pb2_grpc.HealthStub(channel).Check, health_pb2.HealthCheckRequest()
        serving = health_pb2.HealthCheckResponse.SERVING
        parent.send("ready")
        while not parent.poll(0.2):
            samples["gRPC"].append(_seconds(lambda: check(request, timeout=10).status == serving))
            samples["HTTP"].append(_seconds(lambda: http.get(f"http://{http_address}/health").is_success))
            samples["memory"].append(resident_bytes(pid))
    parent.send(samples)


def _seconds(is_healthy: Callable[[], bool]) -> float:
    start = time.monotonic()
    with suppress(grpc.RpcError, httpx.HTTPError):
        if is_healthy():
            return time.monotonic() - start
    return float("inf")


def seconds_until_idle(pid: int, deadline: float) -> float:
    """How long the server goes on computing after `deadline`, a time on the monotonic clock."""
    used = {}
    time.sleep(max(deadline - time.monotonic(), 0))
    while (late := time.monotonic() - deadline) < WATCH_SECONDS:
        used[late] = cpu_seconds(pid)
        time.sleep(0.02)
    total = cpu_seconds(pid)
    return min((late for late, so_far in used.items() if total - so_far <= IDLE_CPU_SECONDS), default=late)
