"""Malformed and extreme requests get a sound reply or a clear refusal: no crash, hang, INTERNAL or UNKNOWN.

QUERYPICK_FUZZ_REQUESTS sets how many are sent in all. The full run is 10000.
"""

import math
import os
import random

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from querypick.server.grpc.service import SERVICE_NAME
from querypick.v1 import service_pb2 as pb
from querypick.v1.errors import QueryPickError
from tests.server import fuzzing
from tests.server.helpers import END

EACH = int(os.environ.get("QUERYPICK_FUZZ_REQUESTS", "240")) // 4
SEEDED = settings(
    max_examples=EACH,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


class Caller:
    """Sends raw bytes, and keeps every fault, so that one run shows them all."""

    def __init__(self, channel, caplog):
        self._unary = channel.unary_unary(f"/{SERVICE_NAME}/SelectQueries")
        self._stream = channel.stream_stream(f"/{SERVICE_NAME}/StreamSelectQueries")
        self._caplog = caplog
        self.codes, self.faults = [], []

    def unary(self, raw):
        self._judge(lambda: pb.SelectQueriesResponse.FromString(self._unary(raw, timeout=60)), [raw])

    def stream(self, raws):
        def call():
            parts = [*map(pb.StreamSelectQueriesResponse.FromString, self._stream(iter(raws), timeout=60))]
            (result,) = (part.result for part in parts if part.HasField("result"))
            for part in parts:
                result.pool.MergeFrom(part.pool)
            return result

        self._judge(call, raws)

    def _judge(self, call, raws):
        self._caplog.clear()
        try:
            code, fault = StatusCode.OK, unsound(call())
        except grpc.RpcError as failure:
            error = QueryPickError.from_rpc(failure)
            named = error.field if error.code is StatusCode.INVALID_ARGUMENT else error.limit
            is_refusal = error.code in (StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED) and named
            code, fault = error.code, None if is_refusal else f"{error.code.name} {self._caplog.messages}"
        self.codes.append(code)
        if fault:
            self.faults.append(f"{fault}\nsent: {' '.join(raw.hex() for raw in raws)}")


def unsound(reply):
    indices, pool = [pick.index for pick in reply.picks], reply.pool
    if len(set(indices)) < len(indices):
        return "a row is picked twice"
    masses = [mass for pick in reply.picks for mass in (*pick.masses.classes, pick.masses.empty)]
    numbers = [*(pick.score for pick in reply.picks), *pool.scores, *masses, *pool.class_masses, reply.scale]
    numbers += [*pool.values, *pool.interval_low, *pool.interval_high, reply.cost]
    return None if all(map(math.isfinite, numbers)) else "a number is not finite"


@pytest.fixture
def caller(address, caplog):
    with grpc.insecure_channel(address) as channel:
        yield Caller(channel, caplog)


def assert_sound(caller):
    assert not caller.faults, "\n\n".join(caller.faults)
    counts = {code.name: caller.codes.count(code) for code in set(caller.codes)}
    print(counts)
    # The requests must reach both the engine and the checks, or the test shows little.
    assert min(counts.get("OK", 0), counts.get("INVALID_ARGUMENT", 0)) >= EACH // 30, counts


def test_generated_unary_requests(caller):
    @SEEDED
    @given(fuzzing.requests())
    def send(request):
        caller.unary(request.SerializeToString())

    send()
    assert_sound(caller)


def test_generated_streams(caller):
    @SEEDED
    @given(fuzzing.requests(), st.integers(0, 2**32))
    def send(request, seed):
        rng = random.Random(seed)
        parts = fuzzing.disorder([*fuzzing.split(request, rng), END], rng)
        caller.stream([part.SerializeToString() for part in parts])

    send()
    assert_sound(caller)


def test_mutated_unary_bytes(caller):
    for seed in range(EACH):
        rng = random.Random(seed)
        request = fuzzing.valid_request(np.random.default_rng(seed))
        caller.unary(fuzzing.mutate(request.SerializeToString(), rng))
    assert_sound(caller)


def test_mutated_stream_bytes(caller):
    for seed in range(EACH, 2 * EACH):
        rng = random.Random(seed)
        parts = [*fuzzing.split(fuzzing.valid_request(np.random.default_rng(seed)), rng), END]
        raws = [part.SerializeToString() for part in parts]
        victim = rng.randrange(len(raws) - 1)
        caller.stream([*raws[:victim], fuzzing.mutate(raws[victim], rng), *raws[victim + 1 :]])
    assert_sound(caller)
