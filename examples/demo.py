"""A labeling loop over gRPC on scikit-learn's handwritten digits, beside random sampling."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from querypick.client import Client, Picks

STRATEGIES = ("auto", "usbf", "bhattacharyya", "random")
ROUNDS = 10
BATCH_SIZE = 10
SEEDS = 5


@contextmanager
def server() -> Iterator[str]:
    """Runs `querypick serve` on a free loopback port, and gives its address."""
    command = [Path(sys.executable).with_name("querypick"), "serve", "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            line = process.stderr.readline()
            if not line.startswith("{"):
                sys.exit(f"The server did not start: {line}")
            threading.Thread(target=process.stderr.read, daemon=True).start()  # keeps its log flowing
            yield json.loads(line)["address"]
        finally:
            process.terminate()


def label(client: Client, strategy: str, seed: int) -> tuple[list[float], Picks]:
    """Starts with no labels. Returns the test accuracy after each round, and the last round's picks."""
    images, digits = load_digits(return_X_y=True)
    pool, test, truth, test_truth = train_test_split(images / 4, digits, test_size=0.4, random_state=seed)
    known = np.zeros(len(pool), bool)
    model, accuracies = None, []
    for _ in range(ROUNDS):
        picks = client.select(
            pool[~known],
            labeled=pool[known],
            labels=truth[known],
            probabilities=model and model.predict_proba(pool[~known]),
            ids=np.flatnonzero(~known),
            strategy=strategy,
            batch_size=BATCH_SIZE,
            seed=seed,
        )
        known[picks.ids] = True  # here a person would label these rows
        model = LogisticRegression(max_iter=500).fit(pool[known], truth[known])
        accuracies.append(model.score(test, test_truth))
    return accuracies, picks


def picks_table(picks: Picks) -> Table:
    table = Table("row", "score", "likeliest classes (mass)", "ignorance", "empty set", box=None)
    masses = picks.masses
    assert masses is not None
    for rank, (row, score) in enumerate(zip(picks.ids, picks.scores, strict=True)):
        leaders = np.argsort(-masses.classes[rank])[:2]
        likeliest = ", ".join(f"{picks.classes[k]} ({masses.classes[rank, k]:.3f})" for k in leaders)
        table.add_row(
            str(row), f"{score:.4f}", likeliest, f"{masses.ignorance[rank]:.2f}", f"{masses.empty[rank]:.2f}"
        )
    return table


def main() -> None:
    console = Console(highlight=False)
    with server() as address, Client(address) as client:
        console.print(f"Server on {address}. Labeling handwritten digits, {BATCH_SIZE} a round.")
        with console.status("Labeling"), threadpool_limits(1):  # fits this small lose time to threads
            runs = {name: [label(client, name, seed) for seed in range(SEEDS)] for name in STRATEGIES}

    console.print("\n[bold]The last batch from auto, with its belief masses")
    console.print(picks_table(runs["auto"][0][1]))
    curves = {name: np.mean([accuracies for accuracies, _ in runs[name]], axis=0) for name in STRATEGIES}
    table = Table("labels", *STRATEGIES, box=None)
    for step in range(ROUNDS):
        table.add_row(str((step + 1) * BATCH_SIZE), *(f"{curves[name][step]:.1%}" for name in STRATEGIES))
    console.print(f"\n[bold]Test accuracy, mean of {SEEDS} runs")
    console.print(table)
    console.print("\nThe server has stopped.")


if __name__ == "__main__":
    main()
