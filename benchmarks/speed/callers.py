"""The callers of `latency`, in a process of their own, so that each version is called through its own SDK.

It reads orders from standard input, and answers each on standard output, both as pickles.
"""

import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from querypick.client import Client


def call(
    address: str, arguments: dict[str, Any], callers: int, connections: int, calls: int
) -> tuple[list[float], float, float]:
    """Each call's seconds, the seconds of them all, and this process's CPU seconds."""

    def call_repeatedly(caller: int) -> list[float]:
        times = []
        for seed in range(calls // callers):
            start = time.perf_counter()
            clients[caller % connections].select(**arguments, seed=seed)
            times.append(time.perf_counter() - start)
        return times

    with ExitStack() as stack, ThreadPoolExecutor(callers) as threads:
        clients = [stack.enter_context(Client(address)) for _ in range(connections)]
        for client in clients:
            client.select(**arguments)
        start, cpu = time.perf_counter(), time.process_time()
        times = [seconds for some in threads.map(call_repeatedly, range(callers)) for seconds in some]
        return times, time.perf_counter() - start, time.process_time() - cpu


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        pickle.dump(call(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.flush()
