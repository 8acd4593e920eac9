"""The time and memory of `auto` for regression, beside classification's on the same rows.

python -m benchmarks.regression_speed
"""

import time
import tracemalloc

import numpy as np

from benchmarks.markdown import print_table
from querypick.client import Client

# Rows, columns, labels and the batch.
CASES = ((100_000, 16, 100, 20), (100_000, 64, 500, 100), (100_000, 384, 500, 100), (100_000, 64, 3000, 100))
GROWTH = (100_000, 200_000, 400_000)


def request(rows: int, columns: int, labels: int, task: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes are the thirds of a skewed value."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((rows + labels, columns), np.float32)
    labeled = features[:labels]
    values = np.exp(labeled[:, 0] + np.sin(2 * labeled[:, 1]) + 0.2 * rng.normal(size=labels))
    classes = np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
    return features[labels:], labeled, values if task == "regression" else classes


def seconds(client: Client, task: str, rows: int, columns: int, labels: int, batch: int) -> float:
    sent, started = request(rows, columns, labels, task), time.process_time()
    client.select(*sent, task=task, batch_size=batch)
    return time.process_time() - started


def peak_megabytes(client: Client, rows: int) -> float:
    sent = request(rows, 16, 100, "regression")
    tracemalloc.start()
    client.select(*sent, task="regression")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    tasks, table = ("classification", "regression"), []
    with Client.local() as client:
        for task in tasks:
            seconds(client, task, 100, 4, 20, 5)  # imports
        for case in CASES:
            classes, values = (seconds(client, task, *case) for task in tasks)
            table.append((*case, f"{classes:.1f}", f"{values:.1f}", f"{values / classes:.2f}"))
        print_table("Seconds of CPU", ("Rows", "Columns", "Labels", "Batch", *tasks, "Ratio"), table)
        print_table("Peak memory", ("Rows", "MB"), ((n, round(peak_megabytes(client, n))) for n in GROWTH))


if __name__ == "__main__":
    main()
