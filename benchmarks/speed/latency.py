"""Latency and throughput of small calls: 1,000 x 20, two classes, 50 labels, a batch of 10."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.server_process import serving
from benchmarks.speed.measuring import without_blas_overrides
from benchmarks.speed.workload import gaussians
from querypick.client import Client

CALLS = 640
WARM_UP = 10


def measure(address: str, strategy: str, clients: int) -> list[str]:
    """Each client has its own connection, and sends its next call as soon as the last is answered."""
    arguments = gaussians(1000, 20, classes=2, labeled=50, batch_size=10).arguments()

    def call_repeatedly(calls: int) -> list[float]:
        times = []
        with Client(address) as client:
            for seed in range(calls):
                start = time.perf_counter()
                client.select(**arguments, strategy=strategy, seed=seed)
                times.append(time.perf_counter() - start)
        return times

    call_repeatedly(WARM_UP)
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        times = np.concatenate(list(threads.map(call_repeatedly, [CALLS // clients] * clients)))
    rate = len(times) / (time.perf_counter() - start)
    percentiles = (f"{1000 * seconds:.1f} ms" for seconds in np.quantile(times, [0.5, 0.99]))
    return [f"`{strategy}`", str(clients), *percentiles, f"{rate:.0f}"]


def main() -> None:
    without_blas_overrides()
    with serving() as server:
        rows = (
            measure(server.address, strategy, clients)
            for strategy in ("auto", "usbf", "bhattacharyya", "margin")
            for clients in (1, 16)
        )
        print_table("Small calls", ["Strategy", "Clients", "p50", "p99", "Calls a second"], rows)


if __name__ == "__main__":
    main()
