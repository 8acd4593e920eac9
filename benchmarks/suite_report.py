"""Tables and the README's picture, from the suite's stored curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.curve_store import CurveStore
from benchmarks.markdown import print_table
from benchmarks.suite import GROUPS, Group
from querypick.simulation import estimate, gains, labels_to_match
from querypick.simulation.charts import draw_curves

SETS = [name for group in GROUPS.values() for name in group.sets]


def paired(store: CurveStore, sets: Sequence[str], *strategies: str) -> np.ndarray | None:
    """Accuracy as strategies x sets x seeds x points, on the seeds that all have; None under two seeds."""
    curves = [[store.accuracy(name, strategy) for name in sets] for strategy in strategies]
    seeds = min(len(accuracy) for row in curves for accuracy in row)
    return np.array([[accuracy[:seeds] for accuracy in row] for row in curves]) if seeds > 1 else None


def seed_gains(store: CurveStore, sets: Sequence[str], strategy: str, rival: str) -> np.ndarray | None:
    """Each seed's gain over the rival, averaged over the sets."""
    curves = paired(store, sets, strategy, rival)
    return None if curves is None else gains(*curves.mean(axis=1))


def gain_cell(store: CurveStore, sets: Sequence[str], strategy: str, rival: str = "random") -> str:
    values = seed_gains(store, sets, strategy, rival)
    return "" if values is None else f"{estimate(values):+.2f}"


def label_share(store: CurveStore, name: str, strategy: str) -> float | None:
    """The share of the budget at which random's final accuracy is reached; None if it never is."""
    labels = store.curves(name, "random")[0].labels
    needed = labels_to_match(labels, *paired(store, [name], strategy, "random")[:, 0])
    return None if needed is None else needed / labels[-1]


def label_cell(store: CurveStore, sets: Sequence[str], strategy: str) -> str:
    if any(len(store.curves(name, strategy)) < 2 for name in sets):
        return ""
    shares = [label_share(store, name, strategy) for name in sets]
    never = f" ({shares.count(None)} never)" if None in shares else ""
    return f"{np.mean([share or 1 for share in shares]):.0%}{never}"


def record_cell(store: CurveStore, strategy: str, rival: str = "random") -> str:
    """On how many sets the 95% interval of the gain lies above, across and below zero."""
    results = [estimate(g) for name in SETS if (g := seed_gains(store, [name], strategy, rival)) is not None]
    wins, losses = sum(result.low > 0 for result in results), sum(result.high < 0 for result in results)
    return f"{wins} / {len(results) - wins - losses} / {losses}"


def seeds_cell(store: CurveStore, strategy: str) -> str:
    counts = (min(len(store.curves(name, strategy)) for name in group.sets) for group in GROUPS.values())
    return ", ".join(map(str, counts))


def print_gains(store: CurveStore, strategies: Sequence[str], rival: str) -> None:
    rows = (
        [
            name,
            *(gain_cell(store, group.sets, name, rival) for group in GROUPS.values()),
            record_cell(store, name, rival),
            seeds_cell(store, name),
        ]
        for name in strategies
        if name != rival
    )
    print_table(f"Gain over {rival}", ["Strategy", *GROUPS, "Better / unclear / worse", "Seeds"], rows)


def print_labels(store: CurveStore, strategies: Sequence[str]) -> None:
    columns = [*(group.sets for group in GROUPS.values()), SETS]
    rows = ([name, *(label_cell(store, sets, name) for sets in columns)] for name in strategies)
    print_table("Share of the budget to reach random's final accuracy", ["Strategy", *GROUPS, "all"], rows)


def print_sets(store: CurveStore, strategies: Sequence[str]) -> None:
    others = [name for name in strategies if name != "random"]
    rows = ([name, *(gain_cell(store, [name], one) for one in others)] for name in SETS)
    print_table("Gain over random, by set", ["Set", *others], rows)
    rows = ([name, *(label_cell(store, [name], one) for one in strategies)] for name in SETS)
    print_table("Share of the budget, by set", ["Set", *strategies], rows)


def best_peer(store: CurveStore, group: Group, peers: Sequence[str]) -> str:
    results = {peer: seed_gains(store, group.sets, peer, "random") for peer in peers}
    return max((values.mean(), peer) for peer, values in results.items() if values is not None)[1]


def save_picture(store: CurveStore, peers: Sequence[str], path: Path) -> None:
    """Each group's mean curves for auto, the group's best peer, margin and random."""
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    for axes, (title, group) in zip(figure.subplots(1, len(GROUPS)), GROUPS.items(), strict=True):
        peer = best_peer(store, group, peers)
        names = {
            "auto": "querypick auto",
            peer: peer,
            "margin": "margin",
            "random": "random",
        }
        curves = paired(store, group.sets, *names).mean(axis=1)
        labels = store.curves(group.sets[0], "random")[0].labels
        draw_curves(axes, labels, dict(zip(names.values(), curves, strict=True)))
        count = len(group.sets)
        axes.set_title(f"{title.capitalize()}: " + (f"mean of {count} sets" if count > 1 else "Banking77"))
        # The shared start lies far below the rest, and would flatten what the picture is about.
        axes.set_ylim(bottom=100 * curves[-1, :, 1].mean())
        axes.legend(loc="lower right", frameon=False)
    figure.axes[0].set_ylabel("Test accuracy (%)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=140)
