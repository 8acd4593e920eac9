"""The HTTP door's codec beside its floor, which is orjson alone, and beside protobuf's `json_format`.

Fails unless the memory that the server sets aside for parsing each body covers the measured peak.
"""

import base64
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import orjson
from google.protobuf import json_format

from benchmarks.markdown import print_table
from benchmarks.server_process import peak_bytes, reset_peak
from querypick.common.errors import InvalidInput
from querypick.server.http.codec import JsonCodec
from querypick.v1 import service_pb2 as pb
from querypick.v1.sizes import MIB

CODEC = JsonCodec()


def column(**cells: Any) -> dict[str, Any]:
    return {"unlabeled": {"table": {"columns": [{"name": "x", **cells}]}}}


def usual_requests() -> dict[str, dict[str, Any]]:
    numbers = np.random.default_rng(0).normal(size=400_000)
    data = base64.b64encode(numbers.tobytes()).decode()
    return {
        "9,600 numbers": {"unlabeled": {"dense": {"values": numbers[:9600].tolist()}}},
        "400,000 numbers": {"unlabeled": {"dense": {"values": numbers.tolist()}}},
        "The same, a tenth missing": column(numbers=[x if x < 1.28 else "NaN" for x in numbers.tolist()]),
        "The same as base64": {"unlabeled": {"dense": {"data": data}}},
        "100,000 texts": column(strings=[f"The card, number {x}, was lost in Malmö" for x in range(100_000)]),
        "100,000 lists of tags": {"labelTags": [{"names": ["a", f"b{x % 9}"]} for x in range(100_000)]},
    }


def costly_requests() -> dict[str, Any]:
    """The most memory for their size."""
    return {
        "Zeros": {"costs": [0] * 1_000_000},
        "Short numbers": column(numbers=[0.5] * 1_000_000),
        "Short strings": {"ids": ["éa"] * 500_000},
        "Empty objects": {"unlabeled": {"table": {"columns": [{}] * 300_000}}},
        "Nested lists": [[[[]]]] * 200_000,
        "Nested objects": [{"": {"": {}}}] * 200_000,
        "Many keys": {"descriptions": {f"{x}": "" for x in range(350_000)}},
        "One long text with an emoji": {"ids": ["a" * 4_000_000 + "😀"]},
    }


def replies() -> dict[str, pb.SelectQueriesResponse]:
    numbers = np.random.default_rng(0).random(300_000).tolist()
    picks = [{"index": at, "score": numbers[at], "receipt": f"q{at:018}"} for at in range(10_000)]
    return {
        "300,000 predictions": pb.SelectQueriesResponse(
            pool={"predictions": [0, 1] * 150_000, "confidence": numbers}
        ),
        "10,000 picks": pb.SelectQueriesResponse(picks=picks),
    }


def seconds(call: Callable[[], object], repeats: int) -> float:
    best = float("inf")
    for _ in range(repeats):
        start = time.process_time()
        call()
        best = min(best, time.process_time() - start)
    return best


def speed(name: str, ours: Callable[[], Any], floor: Callable[[], Any], peer: Callable[[], Any]) -> list[str]:
    taken, least, theirs = seconds(ours, 5), seconds(floor, 5), seconds(peer, 1)
    return [name, f"{1000 * taken:.1f}", f"{taken / least:.1f}", f"{theirs / least:.0f}"]


def peak_of_decoding(raw: bytes) -> int:
    reset_peak(os.getpid())
    before = peak_bytes(os.getpid())
    with suppress(InvalidInput):
        CODEC.decode(raw, pb.SelectQueriesRequest)
    return peak_bytes(os.getpid()) - before


def main() -> None:
    bodies = {name: orjson.dumps(request) for name, request in usual_requests().items()}
    rows = [
        speed(
            f"Read: {name}",
            partial(CODEC.decode, raw, pb.SelectQueriesRequest),
            partial(orjson.loads, raw),
            partial(json_format.Parse, raw, pb.SelectQueriesRequest()),
        )
        for name, raw in bodies.items()
    ]
    rows += [
        speed(
            f"Write: {name}",
            partial(CODEC.encode, reply),
            partial(orjson.dumps, orjson.loads(CODEC.encode(reply))),
            partial(json_format.MessageToJson, reply, indent=None),
        )
        for name, reply in replies().items()
    ]
    print_table("CPU time", ["", "ms", "Times orjson's", "json_format, times orjson's"], rows)

    bodies |= {name: orjson.dumps(request) for name, request in costly_requests().items()}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        peaks = fresh.map(peak_of_decoding, bodies.values())
        sizes = {name: (len(raw), next(peaks), CODEC.memory(raw)) for name, raw in bodies.items()}
    rows = [[name, *(f"{size / MIB:.1f}" for size in three)] for name, three in sizes.items()]
    print_table("Memory (MiB)", ["", "Body", "Peak", "Set aside"], rows)
    sys.exit(any(peak > claimed for _, peak, claimed in sizes.values()))


if __name__ == "__main__":
    main()
