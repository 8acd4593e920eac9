"""Measures picks from `item_probabilities`, through the SDK.

    python -m benchmarks.items DATA [spans] [boxes] [lengths] [speed]

DATA holds ner/*.jsonl and detection/*.jsonl. docs/spans-and-boxes.md has the protocol and the results.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.markdown import print_table
from benchmarks.server_process import serving
from querypick.client import Client, QueryPickError
from querypick.simulation.statistics import estimate, gains, labels_to_match

ROUNDS, TOKENS = 10, 1000
PEER = "length-normalised least confidence"
METHODS = ("random", PEER, "auto", "auto with features")
FIRST_PICKS, LEAST_OVERLAP = 20, 0.5


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def by_row(items: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    return np.split(items, np.cumsum(counts)[:-1])


def binary(chances: np.ndarray) -> np.ndarray:
    return np.column_stack([chances, 1 - chances])


def windows(tokens: list[str]) -> list[dict[str, str]]:
    """Each token's ending, and its own and its two neighbours' word and shape."""
    words = ["<s>", *tokens, "</s>"]
    shapes = [re.sub("[a-z]+", "x", re.sub("[A-Z]+", "X", re.sub("[0-9]+", "0", word))) for word in words]
    return [
        {"ending": words[at][-3:].lower()}
        | {f"word{step}": words[at + step].lower() for step in (-1, 0, 1)}
        | {f"shape{step}": shapes[at + step] for step in (-1, 0, 1)}
        for at in range(1, len(words) - 1)
    ]


def entities(tags: np.ndarray, counts: np.ndarray) -> set[tuple[int, int, str]]:
    """The start, end and type of each. An I- tag that continues nothing starts one."""
    types = np.strings.partition(tags, "-")[2]
    begins = np.strings.startswith(tags, "B-") | (types != np.roll(types, 1))
    begins[np.cumsum(counts) - counts] = True
    starts = np.flatnonzero(begins)
    return {span for span in zip(starts, [*starts[1:], len(tags)], types[starts], strict=True) if span[2]}


@dataclass(frozen=True)
class Sentences:
    windows: sparse.csr_array
    tags: np.ndarray
    counts: np.ndarray
    vectors: np.ndarray


def read_sentences(path: Path) -> tuple[Sentences, Sentences]:
    """The training split as the pool, and the other splits as the test set."""
    rows = read_lines(path)
    tokens = DictVectorizer(dtype=np.float32).fit_transform(w for row in rows for w in windows(row["tokens"]))
    tags = np.array([tag for row in rows for tag in row["tags"]])
    counts = np.array([len(row["tags"]) for row in rows])
    words = TfidfVectorizer().fit_transform(" ".join(row["tokens"]) for row in rows)
    vectors = normalize(TruncatedSVD(64, random_state=0).fit_transform(words))

    def part(chosen: np.ndarray) -> Sentences:
        theirs = np.repeat(chosen, counts)
        return Sentences(tokens[theirs], tags[theirs], counts[chosen], vectors[chosen])

    in_pool = np.array([row["split"] == "train" for row in rows])
    return part(in_pool), part(~in_pool)


def within_budget(order: np.ndarray, counts: np.ndarray) -> list[int]:
    """Every row of `order` that still fits when its turn comes."""
    picks, left = [], TOKENS
    for row in order.tolist():
        if counts[row] <= left:
            picks.append(row)
            left -= counts[row]
    return picks


def tagging_curve(client: Client, pool: Sentences, test: Sentences, method: str, seed: int) -> list[float]:
    """The entities' F1 on the test set after the start and each round, and then the picks' mean length."""
    rng, labeled = np.random.default_rng(seed), np.zeros(len(pool.counts), bool)
    labeled[within_budget(rng.permutation(len(labeled)), pool.counts)] = True
    start, truth, curve = labeled.copy(), entities(test.tags, test.counts), []
    while True:
        known = np.repeat(labeled, pool.counts)
        seen = np.unique(pool.windows[known].indices)
        tagger = LogisticRegression(C=10, solver="newton-cg", tol=1e-3)
        tagger.fit(pool.windows[known][:, seen], pool.tags[known])
        found = entities(tagger.predict(test.windows[:, seen]), test.counts)
        curve.append(2 * len(found & truth) / (len(found) + len(truth)))
        if len(curve) > ROUNDS:
            return [*curve, pool.counts[labeled & ~start].mean() / pool.counts.mean()]

        rows = np.flatnonzero(~labeled)
        counts, items = pool.counts[rows], tagger.predict_proba(pool.windows[~known][:, seen])
        if method == "random":
            picks = within_budget(rng.permutation(len(rows)), counts)
        elif method == PEER:
            confidence = np.add.reduceat(np.log(items.max(axis=1)), np.cumsum(counts) - counts) / counts
            picks = within_budget(np.argsort(confidence), counts)
        else:
            features = () if method == "auto" else (pool.vectors[rows], pool.vectors[labeled])
            picks = client.select(
                *features, item_probabilities=by_row(items, counts), costs=counts, budget=TOKENS, seed=seed
            ).indices
        labeled[rows[picks]] = True


def spans(client: Client, data: Path, seeds: range) -> None:
    tokens = TOKENS * np.arange(1, ROUNDS + 2)
    for path in sorted((data / "ner").glob("*.jsonl")):
        pool, test = read_sentences(path)
        runs = {m: np.array([tagging_curve(client, pool, test, m, seed) for seed in seeds]) for m in METHODS}
        curves = {method: run[:, :-1] for method, run in runs.items()}
        rows = []
        for method, curve in curves.items():
            needed = labels_to_match(tokens, curve, curves["random"])
            rows.append(
                [
                    method,
                    f"{estimate(100 * curve[:, -1]):.1f}",
                    f"{estimate(gains(curve[:, 1:], curves['random'][:, 1:])):+.2f}",
                    f"{estimate(gains(curve[:, 1:], curves[PEER][:, 1:])):+.2f}",
                    "never" if needed is None else f"{needed / tokens[-1]:.0%}",
                    f"{runs[method][:, -1].mean():.2f}",
                ]
            )
        print_table(path.stem, ["Picks", "Final F1", "Gain", "Over the peer", "Tokens", "Length"], rows)


def overlap(first: list[float], second: list[float]) -> float:
    """Intersection over union."""
    boxes = np.array([first, second])
    shared = np.prod(np.maximum(boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0), 0))
    return shared / (np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum() - shared)


def mistakes(image: dict[str, Any]) -> int:
    """False boxes and missed ones. The most confident prediction claims a true box first."""
    missed, false = list(image["boxes"]), 0
    for guess in sorted(image["predictions"], key=lambda guess: -guess["score"]):
        fits = [overlap(box["box"], guess["box"]) * (box["label"] == guess["label"]) for box in missed]
        if max(fits, default=0) >= LEAST_OVERLAP:
            missed.pop(np.argmax(fits))
        else:
            false += 1
    return false + len(missed)


def boxes(client: Client, data: Path, seeds: range) -> None:
    for path in sorted((data / "detection").glob("*.jsonl")):
        images = read_lines(path)
        wrong = np.array([mistakes(image) for image in images])
        scores = [np.array([guess["score"] for guess in image["predictions"]]) for image in images]
        counts = np.array([len(row) for row in scores])
        others = len({box["label"] for image in images for box in image["boxes"]}) - 1
        rng = np.random.default_rng(seeds.start)
        draws = rng.permuted(np.tile(np.arange(len(images)), (10_000, 1)), axis=1)[:, :FIRST_PICKS]
        chance = wrong[draws].sum(axis=1) / counts[draws].sum(axis=1)

        spread = [np.column_stack([row, *[(1 - row) / others] * others]) for row in scores]
        orders = {
            "auto": client.select(item_probabilities=[*map(binary, scores)], batch_size=FIRST_PICKS).indices,
            "auto, 1 - score spread over the other classes": client.select(
                item_probabilities=spread, batch_size=FIRST_PICKS
            ).indices,
            "lowest mean score": np.argsort([row.mean() if len(row) else 1 for row in scores])[:FIRST_PICKS],
        }
        rates = {name: wrong[picks].sum() / counts[picks].sum() for name, picks in orders.items()}
        rows = [[name, f"{rate:.2f}", f"{np.mean(rate > chance):.0%}"] for name, rate in rates.items()]
        low, high = np.quantile(chance, [0.025, 0.975])
        rows.append(["random", f"{chance.mean():.2f} ({low:.2f} to {high:.2f})", ""])
        print_table(path.stem, ["Picks", "Mistakes for each box", "Random draws beaten"], rows)


POOLS: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "any probabilities": lambda rng, counts: rng.dirichlet(np.ones(3), counts.sum()),
    "mostly sure": lambda rng, counts: rng.dirichlet([8] + [0.1] * 8, counts.sum()),
    "easy and hard rows": lambda rng, counts: binary(
        expit(np.repeat(rng.normal(3, 1, len(counts)), counts) + rng.normal(0, 1.5, counts.sum()))
    ),
    "2% doubtful, the rest sure": lambda rng, counts: binary(
        np.where(rng.random(counts.sum()) < 0.02, 0.5, 0.97) + rng.uniform(0, 0.03, counts.sum())
    ),
}


def lengths(client: Client, data: Path, seeds: range) -> None:
    """The picks' mean length over the pool's, where doubt has nothing to do with length."""

    def ratios(draw: Callable[..., np.ndarray], seed: int) -> list[float]:
        rng = np.random.default_rng(seed)
        counts = rng.integers(1, 41, 2000)
        items = by_row(draw(rng, counts), counts)
        doubts = [1 - row.max(axis=1) for row in items]
        batches = [
            client.select(item_probabilities=items, batch_size=50).indices,
            client.select(item_probabilities=items, costs=counts, budget=TOKENS).indices,
            *(np.argsort([-pooled(row) for row in doubts])[:50] for pooled in (np.mean, np.max, np.sum)),
        ]
        return [counts[picks].mean() / counts.mean() for picks in batches]

    results = {name: np.array([ratios(draw, seed) for seed in seeds]) for name, draw in POOLS.items()}
    rows = [[name, *(f"{estimate(column):.2f}" for column in result.T)] for name, result in results.items()]
    print_table("Lengths", ["Items", "auto", "auto with a budget", "Mean", "Maximum", "Sum"], rows)


def speed(client: Client, data: Path, seeds: range) -> None:
    """A million items, sent to a server of its own. The upload is a call that is refused once all is in."""
    rng = np.random.default_rng(seeds.start)
    counts = np.full(50_000, 20)
    items = by_row(rng.dirichlet([8] + [0.1] * 8, counts.sum()).astype(np.float32), counts)
    calls: dict[str, dict[str, Any]] = {
        "upload": {"exclude": [len(counts)]},
        "auto": {},
        "auto with a budget": {"costs": rng.uniform(10, 30, len(counts)), "budget": TOKENS},
    }
    seconds = dict.fromkeys(calls, np.inf)
    with serving() as server, Client(server.address) as remote:
        for _ in seeds:
            for name, fields in calls.items():
                started = time.perf_counter()
                try:
                    remote.select(item_probabilities=items, **fields)
                except QueryPickError:
                    if name != "upload":
                        raise
                seconds[name] = min(seconds[name], time.perf_counter() - started)
    rows = [[name, f"{best:.3f}", f"{best / seconds['upload']:.1f}"] for name, best in seconds.items()]
    print_table("A million items", ["Call", "Best seconds", "Over the upload"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (spans, boxes, lengths, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("parts", nargs="*", default=list(parts), help="which to run; by default, all")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    with Client.local() as client, threadpool_limits(1):
        for name in options.parts:
            parts[name](client, options.data, range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
