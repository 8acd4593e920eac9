"""Hand-made messages, as a client in another language would send them."""

import json
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import QueryPickError
from querypick.v1.service_pb2_grpc import QuerySelectionServiceStub

COMMAND = str(Path(sys.executable).with_name("querypick"))
END = pb.StreamSelectQueriesRequest(end={})
THREE_ROWS = {"shape": [3, 2], "values": [0.9, 0.1, 0.5, 0.5, 0.7, 0.3]}


def request(**fields):
    return ParseDict(fields, pb.SelectQueriesRequest())


def margin_request(**fields):
    return request(**{"probabilities": THREE_ROWS, "strategy": {"margin": {}}, **fields})


def start(**fields):
    return pb.StreamSelectQueriesRequest(start=request(**fields))


def chunk(**fields):
    return pb.StreamSelectQueriesRequest(chunk=fields)


def declared(rows, columns):
    return {"dense": {"shape": [rows, columns], "dtype": "DTYPE_FLOAT32"}}


def blobs(rows=200, columns=4, labeled=20, seed=0):
    """A pool, labeled rows, and their labels."""
    rng = np.random.default_rng(seed)
    known = rng.normal(size=(labeled, columns))
    return rng.normal(size=(rows, columns)), known, np.where(known[:, 0] > 0, "yes", "no")


@contextmanager
def connected(address):
    with grpc.insecure_channel(address) as channel:
        yield QuerySelectionServiceStub(channel)


def failure(call):
    """The error that a raw call, unary or streamed, ends in."""
    with pytest.raises(grpc.RpcError) as caught:
        list(call())
    return QueryPickError.from_rpc(caught.value)


def refusal(call):
    with pytest.raises(QueryPickError) as caught:
        call()
    return caught.value


def metric(server, name):
    with urllib.request.urlopen(f"http://127.0.0.1:{server.ports.metrics}/metrics") as page:
        lines = page.read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("the condition never held")


@contextmanager
def server_process(*options, env=None):
    """`querypick serve`, and its first log line."""
    command = [COMMAND, "serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process, json.loads(process.stderr.readline())
        finally:
            process.kill()
