"""The time and memory of `auto` for tags, beside classification's with as many classes on the same rows.

python -m benchmarks.multilabel_speed
"""

import time
import tracemalloc

import numpy as np

from benchmarks.markdown import print_table
from querypick.client import Client

ROWS, BATCH = 100_000, 100
# Columns, labels, tags, and whether the caller sends probabilities.
CASES = ((64, 500, 5, False), (384, 500, 28, False), (64, 2000, 300, False), (64, 500, 28, True))
TASKS = ("classification", "multilabel")


def request(task: str, rows: int, columns: int, labels: int, tags: int, given: bool) -> dict:
    """A row's class is its highest score, and its tags are those within a fifth of that."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((rows + labels, columns), np.float32)
    scores = np.exp(features[:, :16] @ rng.standard_normal((16, tags), np.float32) / 4)
    known = scores[:labels]
    return {
        "unlabeled": features[labels:],
        "labeled": features[:labels],
        "labels": known >= 0.8 * known.max(axis=1, keepdims=True)
        if task == "multilabel"
        else known.argmax(axis=1),
        "classes": list(range(tags)),
        "probabilities": (scores / scores.sum(axis=1, keepdims=True))[labels:] if given else None,
        "task": task,
        "batch_size": BATCH,
    }


def seconds(client: Client, sent: dict) -> float:
    started = time.process_time()
    client.select(**sent)
    return time.process_time() - started


def peak_megabytes(client: Client, sent: dict) -> int:
    tracemalloc.start()
    client.select(**sent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def main() -> None:
    with Client.local() as client:
        for task in TASKS:
            client.select(**request(task, 200, 16, 20, 3, False))  # imports
        table = []
        for case in CASES:
            classes, tags = (seconds(client, request(task, ROWS, *case)) for task in TASKS)
            table.append((*case, f"{classes:.1f}", f"{tags:.1f}", f"{tags / classes:.2f}"))
        print_table("Seconds of CPU", ("Columns", "Labels", "Tags", "Probabilities", *TASKS, "Ratio"), table)
        sizes = (ROWS, 2 * ROWS, 4 * ROWS)
        peaks = (
            (rows, peak_megabytes(client, request("multilabel", rows, 16, 100, 28, False))) for rows in sizes
        )
        print_table("Peak memory", ("Rows", "MB"), peaks)


if __name__ == "__main__":
    main()
