"""Malformed and extreme JSON gets a sound reply or a clear refusal: no crash, hang or 500.

QUERYPICK_FUZZ_REQUESTS sets how many are sent in all. The full run is 10000.
"""

import json
import os
import random
from collections import Counter

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given, settings

from querypick.v1 import service_pb2 as pb
from tests.server import fuzzing
from tests.server.grpc.test_fuzz import SEEDED, unsound
from tests.server.http.helpers import post

EACH = int(os.environ.get("QUERYPICK_FUZZ_REQUESTS", "150")) // 3
VALUES = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    2**32,
    2**64,
    1e308,
    "",
    "1",
    "NaN",
    "\0",
    "\ud800",
    [],
    [[]],
    {},
    {"": 0},
]


@pytest.fixture
def send(server, caplog):
    """Sends bytes, and keeps every fault, so that one run shows them all."""
    statuses, faults = Counter(), []

    def call(raw):
        caplog.clear()
        reply = post(server, raw)
        statuses[reply.status] += 1
        if reply.status == 200:
            fault = unsound(ParseDict(reply.json, pb.SelectQueriesResponse()))
        else:
            is_refusal = {400: "field", 413: "limit"}.get(reply.status) in reply.error
            fault = None if is_refusal else f"{reply.error} {caplog.messages}"
        if fault:
            faults.append(f"{fault}\nsent: {raw!r}")

    yield call
    assert not faults, "\n\n".join(faults)
    print(dict(statuses))
    # The requests must reach both the engine and the checks, or the test shows little.
    assert min(statuses[200], statuses[400]) >= max(EACH // 50, 1), statuses


def valid_json(seed):
    return MessageToDict(
        fuzzing.valid_request(np.random.default_rng(seed)), preserving_proto_field_name=seed % 2
    )


def replace_a_value(tree, rng):
    key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if isinstance(tree[key], dict | list) and tree[key] and rng.random() < 0.7:
        replace_a_value(tree[key], rng)
    else:
        tree[key] = rng.choice(VALUES)


def test_generated_requests(send):
    @settings(SEEDED, max_examples=EACH)
    @given(fuzzing.requests())
    def generate(request):
        send(json.dumps(MessageToDict(request)).encode())

    generate()


def test_values_of_other_types(send):
    for seed in range(EACH):
        replace_a_value(tree := valid_json(seed), random.Random(seed))
        send(json.dumps(tree).encode())


def test_mutated_bytes(send):
    for seed in range(EACH, 2 * EACH):
        rng, raw = random.Random(seed), bytearray(json.dumps(valid_json(seed)).encode())
        raw[rng.randrange(len(raw))] = rng.choice(b'0123456789-e.,:"\\[]{} ')  # which often leaves it JSON
        send(fuzzing.mutate(raw, rng) if seed % 3 == 0 else bytes(raw))
