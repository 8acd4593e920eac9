"""Each kind of label beside classification, on the same 100,000 rows, through the SDK to a real server.

python -m benchmarks.speed.tasks

A row's class, value and tags all follow from the same hidden scores. CPU time is that of the client and of
all the server's processes. Exits non-zero if a task takes over twice the CPU time of classification.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, softmax

from benchmarks.markdown import print_table
from benchmarks.server_process import cpu_seconds, serving
from benchmarks.speed.measuring import without_blas_overrides
from querypick.client import Client

Call: TypeAlias = dict[str, Any]

BATCH = 100
BUDGET = 300  # which buys about as many rows
MEAN_ITEMS = 10
MOST_RATIO = 2


class Took(NamedTuple):
    cpu: float
    wall: float
    picks: int


def calls(rows: int, columns: int, labeled: int, classes: int) -> Iterator[tuple[str, str, dict[str, Call]]]:
    """Whose model it is, what bounds the batch, and a call for each task, classification first."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((labeled + rows, columns), np.float32)
    known, scores = np.split(features[:, :16] @ rng.standard_normal((16, classes), np.float32) / 2, [labeled])
    lengths = 1 + rng.poisson(MEAN_ITEMS - 1, rows)
    items = softmax(3 * rng.standard_normal((lengths.sum(), classes), np.float32), axis=1)
    values = np.exp(scores[:, 0] / 2)

    shared = {"unlabeled": features[labeled:], "labeled": features[:labeled]}
    labels = {
        "classification": {"labels": known.argmax(axis=1)},
        "regression": {"task": "regression", "labels": np.exp(known[:, 0] / 2)},
        "multilabel": {"task": "multilabel", "labels": known > 2},
    }
    outputs = {
        "classification": {"probabilities": softmax(scores, axis=1)},
        "regression": {"task": "regression", "model_values": values, "model_spread": values / 4},
        "multilabel": {"task": "multilabel", "probabilities": expit(2 * (scores - 2))},
        "items": {"item_probabilities": np.split(items, lengths.cumsum()[:-1])},
    }
    models = {
        "server's": {task: shared | own for task, own in labels.items()},
        "caller's": {task: shared | labels.get(task, {}) | own for task, own in outputs.items()},
        "caller's, no features": outputs,
    }
    bounds = {"batch": {"batch_size": BATCH}, "budget": {"costs": lengths, "budget": BUDGET}}
    for model, tasks in models.items():
        for name, bound in bounds.items():
            yield model, name, {task: call | bound for task, call in tasks.items()}


def main() -> None:
    without_blas_overrides()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"rows": 100_000, "columns": 128, "labeled": 500, "classes": 10, "runs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args()
    misses = []

    with serving() as server, Client(server.address) as client:

        def took(call: Call) -> Took:
            cpu, wall = time.process_time() + cpu_seconds(server.process.pid), time.perf_counter()
            picks = client.select(**call)
            wall = time.perf_counter() - wall
            return Took(time.process_time() + cpu_seconds(server.process.pid) - cpu, wall, len(picks))

        def lines() -> Iterator[list[object]]:
            for model, bound, tasks in calls(options.rows, options.columns, options.labeled, options.classes):
                runs = [{task: took(call) for task, call in tasks.items()} for _ in range(options.runs)]
                best = {task: Took(*np.min([run[task] for run in runs], axis=0)) for task in tasks}
                for task, (cpu, wall, picks) in best.items():
                    ratios = cpu / best["classification"].cpu, wall / best["classification"].wall
                    # Without features, items are ten times the data, and are held to their upload instead.
                    if ratios[0] > MOST_RATIO and (task != "items" or "unlabeled" in tasks[task]):
                        misses.append(f"{task} ({model}, {bound})")
                    figures = (f"{figure:.2f}" for figure in (cpu, ratios[0], wall, ratios[1]))
                    yield [model, bound, task, int(picks), *figures]

        print_table(
            f"{options.rows:,} x {options.columns}, the best of {options.runs}",
            ["Model", "Bound", "Task", "Picks", "CPU (s)", "Ratio", "Wall (s)", "Ratio"],
            lines(),
        )
    if misses:
        sys.exit(f"over {MOST_RATIO} times classification: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
