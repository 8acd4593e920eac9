"""500 SDK calls through nginx, while one replica is killed and the other is later drained and replaced.

The killed replica stays dead, so for a while there is none. With --restart it is back before the drain.
Needs nginx on PATH.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.reliability import work
from benchmarks.reliability.checking import Finding, conclude, fingerprint
from benchmarks.reliability.nginx import proxying
from benchmarks.server_process import WITH_HTTP, ServerProcess, serving
from querypick.client import Client, QueryPickError

CALLS = 500
PHASES = 4
CLIENTS = 8
SEEDS = 5


def requests() -> list[work.Arguments]:
    kinds = [
        work.numbers(500, 16, 30),
        work.numbers(500, 16, 30, strategy="usbf", score_pool=True),
        work.numbers(300, 16, 30, strategy="bhattacharyya"),
        work.numbers(10_000, 64, 30, strategy="margin"),  # large enough to stream
        work.texts(60, 8, 10, strategy="entropy"),
    ]
    return [kind | {"seed": seed} for seed in range(SEEDS) for kind in kinds]


class Traffic:
    def __init__(self, single_server: str) -> None:
        self.requests = requests()
        with Client(single_server) as client:
            self.expected = [fingerprint(client.select(**request)) for request in self.requests]
        self.outcomes: Counter[str] = Counter()
        self.slowest = 0.0

    def phase(self, client: Client, event: Callable[[], object] = lambda: None) -> None:
        """Sends a share of the calls, and lets `event` happen in their midst."""
        with ThreadPoolExecutor(CLIENTS) as threads:
            calls = [threads.submit(self._call, client, number) for number in range(CALLS // PHASES)]
            calls[len(calls) // 3].result()
            event()
        for outcome, seconds in (call.result() for call in calls):
            self.outcomes[outcome] += 1
            self.slowest = max(self.slowest, seconds)

    def _call(self, client: Client, number: int) -> tuple[str, float]:
        number, start = number % len(self.requests), time.monotonic()
        try:
            picks = client.select(**self.requests[number], timeout=120)
            outcome = "equal" if fingerprint(picks) == self.expected[number] else "different"
        except QueryPickError as error:
            outcome = str(error)
        return outcome, time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--restart", action="store_true", help="bring the killed replica back before the drain"
    )
    restart = parser.parse_args().restart
    with ExitStack() as stack:

        def replace(replica: ServerProcess) -> None:
            replica.process.wait(60)
            stack.enter_context(serving("--port", replica.address.rpartition(":")[2]))

        def drain_and_replace() -> None:
            drained.process.terminate()
            replace(drained)

        killed, drained = (stack.enter_context(serving(*WITH_HTTP)) for _ in range(2))
        traffic = Traffic(killed.address)
        proxy = stack.enter_context(
            proxying([killed.address, drained.address], [killed.http_address, drained.http_address])
        )
        client = stack.enter_context(Client(proxy.address))
        traffic.phase(client)
        shares = Counter(tried[-1] for tried in proxy.attempts())
        traffic.phase(client, killed.process.kill)
        if restart:
            replace(killed)
        traffic.phase(client, drain_and_replace)
        traffic.phase(client)
        attempts = proxy.attempts()

    equal, status = traffic.outcomes.pop("equal", 0), drained.process.returncode
    repeated = len(attempts) - CALLS, sum(len(tried) > 1 for tried in attempts)
    conclude(
        "Replicas",
        [
            Finding("Replies equal to a single server's", f"{equal} of {CALLS}", equal == CALLS),
            Finding("Failed or different", dict(traffic.outcomes) or 0, not traffic.outcomes),
            Finding("Calls for each replica while both ran", sorted(shares.values()), len(shares) == 2),
            Finding("Attempts repeated by the SDK, and by nginx", repeated, sum(repeated) > 0),
            Finding("Exit status of the drained replica", status, status == 0),
            Finding("Slowest call", f"{traffic.slowest:.1f} s"),
        ],
    )


if __name__ == "__main__":
    main()
