"""Memory, threads and open files over 20,000 mixed calls, with cancelled, late and bad ones among them."""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil

from benchmarks.reliability import work
from benchmarks.reliability.checking import Finding, conclude, fingerprint
from benchmarks.server_process import family, resident_bytes, serving
from querypick.client import Client, QueryPickError
from querypick.v1.sizes import MIB

CLIENTS = 4
SAMPLES = 40
MOST_GROWTH_MIB = 10  # over half the run: a leak of 1 kB a call passes it
TOKEN = "soak"


@dataclass(frozen=True)
class Kind:
    """Calls that end in `outcome`. `weight` is their share of the run."""

    weight: float
    outcome: str
    call: Callable[[], bool]


class HangUp(Exception):
    """Raised by a progress function, which makes the SDK cancel its call."""


def kinds(client: Client, address: str) -> list[Kind]:
    tiny, cheap = work.numbers(60, 4, 9, batch_size=3), work.probabilities(100, 3, strategy="margin")
    upload = work.numbers(8_000, 64, 9, strategy="random")
    slow = work.numbers(300, 8, 100, strategy="margin", classifier="forest")

    def answered(weight: float, request: work.Arguments) -> Kind:
        expected = fingerprint(client.select(**request))
        return Kind(weight, "right reply", lambda: fingerprint(client.select(**request)) == expected)

    def refused(weight: float, code: str, request: work.Arguments, token: str = TOKEN) -> Kind:
        def call() -> bool:
            try:
                with Client(address, token) as newcomer:  # so connections come and go too
                    newcomer.select(**request)
            except QueryPickError as error:
                return error.code.name == code
            return False

        return Kind(weight, code, call)

    def cancelled(weight: float, request: work.Arguments, stage: str) -> Kind:
        def hang_up(reached: str, done: int, _total: int) -> None:
            if done and reached.startswith(stage):
                raise HangUp

        def call() -> bool:
            try:
                client.select(**request, progress=hang_up)
            except HangUp:
                return True
            return False

        return Kind(weight, f"cancelled during {stage}", call)

    long = work.numbers(300, 8, 3_000, strategy="margin", classifier="forest")
    return [
        answered(58, cheap),
        answered(12, cheap | {"score_pool": True, "progress": lambda *_: None}),
        *(answered(0.3, tiny | {"strategy": strategy.name}) for strategy in client.strategies()),
        answered(4, tiny | {"strategy": "usbf", "score_pool": True, "signals": True}),
        answered(1, tiny | {"strategy": "entropy", "classifier": "svm"}),
        answered(0.2, tiny | {"strategy": "bhattacharyya", "params": {"solver": "convex"}}),
        answered(0.1, slow),
        answered(1, upload),
        answered(1, work.counts(60, 30, 9, strategy="margin")),
        answered(1, work.texts(20, 6, 4, strategy="margin")),
        refused(5, "INVALID_ARGUMENT", tiny | {"pending": [1_000]}),
        refused(2, "UNAUTHENTICATED", cheap, token="another"),
        refused(3, "DEADLINE_EXCEEDED", slow | {"timeout": 0.015}),
        cancelled(5, upload, "upload"),
        cancelled(0.7, long, "fitting"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000)
    calls = parser.parse_args().calls
    outcomes: Counter[str] = Counter()
    samples = []
    with (
        serving("--token", TOKEN) as server,
        Client(server.address, TOKEN) as client,
        ThreadPoolExecutor(CLIENTS) as threads,
    ):
        mix, rng = kinds(client, server.address), random.Random(0)
        for _ in range(SAMPLES):
            drawn = rng.choices(mix, [kind.weight for kind in mix], k=calls // SAMPLES)
            outcomes.update(threads.map(lambda kind: kind.outcome if kind.call() else "unexpected", drawn))
            samples.append({})
            for process in family(server.process.pid):
                with suppress(psutil.NoSuchProcess):
                    held = process.memory_info().rss / MIB, process.num_threads(), process.num_fds()
                    samples[-1][process.pid] = held
            print(
                f"{outcomes.total():,} calls: {resident_bytes(server.process.pid) / MIB:.1f} MiB", flush=True
            )

    # The first quarter fills caches and thread pools, so the last is compared with the second. Workers come
    # and go with the load, so a leak shows in the processes that stayed, or in their number.
    later = samples[SAMPLES // 4 :]
    stayed = set.intersection(*map(set, later))
    totals = [[*np.sum([sample[pid] for pid in stayed], axis=0), len(sample)] for sample in later]
    memory, threads, files, processes = np.median(np.reshape(totals, (3, -1, 4)), axis=1).T
    unexpected = outcomes.pop("unexpected", 0)

    def by_quarter(what: str, values: np.ndarray, allowance: float) -> Finding:
        figures = ", ".join(f"{value:.0f}" for value in values)
        return Finding(f"{what}, quarters 2 to 4", figures, bool(values[-1] - values[0] <= allowance))

    conclude(
        "Soak",
        [
            *(Finding(f"Calls: {outcome}", count) for outcome, count in outcomes.most_common()),
            Finding("Calls that ended otherwise than they should", unexpected, not unexpected),
            by_quarter("Processes", processes, CLIENTS),
            Finding("Those that stayed throughout", len(stayed)),
            by_quarter("Their resident MiB", memory, MOST_GROWTH_MIB),
            by_quarter("Their threads", threads, CLIENTS),
            by_quarter("Their open files", files, CLIENTS),
        ],
    )


if __name__ == "__main__":
    main()
