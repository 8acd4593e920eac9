"""Regression: `auto` against random picks and its peers, and the server's model and intervals.

    pip install scikit-activeml
    python -m benchmarks.regression DATA

DATA holds regression/*.csv, each with a last column `label`; see docs/regression.md.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import scale

from benchmarks.markdown import print_table
from benchmarks.options import benchmark_parser
from benchmarks.regression_peers import PEERS, SLOW_PEERS
from querypick.client import Client

POOL, TEST, BATCH, ROUNDS, TREES = 1500, 1500, 20, 5, 30
FIRST_SEED = 1000  # the defaults were chosen on lower ones
OURS = ("auto", "random")
CLOSEST_PEER = "RegressionTreeBasedAL, representativity"  # it gets as many seeds as `auto`


@dataclass(frozen=True)
class Trial:
    """The pool comes first, then the test set. The first batch is the pool's first rows."""

    table: pd.DataFrame  # as it was read, which is what querypick gets
    rows: np.ndarray  # filled, one-hot and standardised, for the learner and the peers
    values: np.ndarray
    pool: int
    seed: int

    @classmethod
    def draw(cls, table: pd.DataFrame, seed: int) -> "Trial":
        pool = min(POOL, int(0.6 * len(table)))
        table = table.sample(frac=1, random_state=seed).iloc[: pool + TEST]
        values = table.pop("label").to_numpy(np.float64)
        rows = scale(pd.get_dummies(table.fillna(table.median(numeric_only=True))).to_numpy(np.float64))
        return cls(table, rows, values, pool, seed)

    def unlabeled(self, labeled: np.ndarray) -> np.ndarray:
        return np.setdiff1d(np.arange(self.pool), labeled)


def data_sets(folder: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: pd.read_csv(path) for path in sorted((folder / "regression").glob("*.csv"))}


def skewed_sets(sets: dict[str, pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Three of the tables with a skewed label: a count in place of its logarithm, or another column."""
    yield "bike, count", sets["bike"].assign(label=np.exp(sets["bike"].label))
    for name, column in (("california", "population"), ("wine_white", "residual_sugar")):
        yield f"{name}, {column}", sets[name].rename(columns={"label": "former_label", column: "label"})


def pick(client: Client, strategy: str, trial: Trial, labeled: np.ndarray) -> np.ndarray:
    unlabeled, table, seed = trial.unlabeled(labeled), trial.table, trial.seed
    if strategy == "random":
        return unlabeled[:BATCH]
    if strategy == "auto":
        sent = table.iloc[unlabeled], table.iloc[labeled], trial.values[labeled]
        return unlabeled[client.select(*sent, task="regression", batch_size=BATCH, seed=seed).indices]
    known = np.full(trial.pool, np.nan)
    known[labeled] = trial.values[labeled]
    return (PEERS | SLOW_PEERS)[strategy](trial.rows[: trial.pool], known, BATCH, seed + len(labeled))


def server_model(client: Client, trial: Trial, labeled: np.ndarray) -> list[float]:
    """Its error on the test set, and the share of that set within its intervals."""
    sent = trial.table.iloc[trial.pool :], trial.table.iloc[labeled], trial.values[labeled]
    result, truth = client.predict(*sent, task="regression", seed=trial.seed), trial.values[trial.pool :]
    inside = (result.intervals[:, 0] <= truth) & (truth <= result.intervals[:, 1])
    return [root_mean_squared_error(truth, result.labels), inside.mean()]


def replay(client: Client, strategy: str, trial: Trial) -> dict[str, list]:
    labeled, curve = np.arange(BATCH), {"errors": [], "model": []}
    for number in range(ROUNDS):
        labeled = np.r_[labeled, pick(client, strategy, trial, labeled)]
        with config_context(assume_finite=True, skip_parameter_validation=True):
            learner = ExtraTreesRegressor(TREES, random_state=trial.seed)
            predicted = learner.fit(trial.rows[labeled], trial.values[labeled]).predict(
                trial.rows[trial.pool :]
            )
        curve["errors"].append(root_mean_squared_error(trial.values[trial.pool :], predicted))
        if strategy in OURS and number in (0, ROUNDS - 1):
            curve["model"].append(server_model(client, trial, labeled))
    return curve


def measure(client: Client, strategy: str, sets: dict, seeds: int, results: Path) -> dict[str, np.ndarray]:
    """Each of the curves' entries, as sets x seeds x rounds. Curves that are stored are not run again."""

    def curve(name: str, seed: int) -> dict[str, list]:
        path = results / name / strategy / f"{seed}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(replay(client, strategy, Trial.draw(sets[name], seed))))
        return json.loads(path.read_text())

    curves = [[curve(name, FIRST_SEED + seed) for seed in range(seeds)] for name in sets]
    return {key: np.array([[each[key] for each in row] for row in curves]) for key in ("errors", "model")}


def cuts(errors: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Sets x seeds: the paired fall in the mean error over the rounds, in percent of the set's baseline."""
    errors, baseline = errors.mean(axis=2), baseline[:, : errors.shape[1]].mean(axis=2)
    return 100 * (baseline - errors) / baseline.mean(axis=1, keepdims=True)


def margin(samples: np.ndarray) -> np.ndarray:
    """Of a 95% interval for the mean over the last axis."""
    return stats.t.ppf(0.975, samples.shape[-1] - 1) * stats.sem(samples, axis=-1)


def cell(samples: np.ndarray) -> str:
    return f"{samples.mean():+.1f} ± {margin(samples):.1f}"


def print_strategies(runs: dict[str, dict[str, np.ndarray]]) -> None:
    random, auto = (runs[name]["errors"] for name in ("random", "auto"))
    rows = []
    for name in runs.keys() - {"random"}:
        errors = runs[name]["errors"]
        seeds, mean, last = errors.shape[1], cuts(errors, random), cuts(errors[..., -1:], random[..., -1:])
        lead = "" if name == "auto" else cell((cuts(auto[:, :seeds], random) - mean).mean(axis=0))
        worse = np.count_nonzero(mean.mean(axis=1) + margin(mean) < 0)
        rows.append(
            (-mean.mean(), name, seeds, cell(mean.mean(axis=0)), cell(last.mean(axis=0)), worse, lead)
        )
    headings = (
        "Strategy",
        "Seeds",
        "All rounds",
        "At 120 labels",
        "Sets worse than random",
        "`auto` leads by",
    )
    print_table("Cut in test RMSE against random, %", headings, (row[1:] for row in sorted(rows)))


def print_sets(names: list[str], auto: dict[str, np.ndarray], random: dict[str, np.ndarray]) -> None:
    columns = {
        "Extra trees": cuts(auto["errors"], random["errors"]),
        "Server's model": cuts(auto["model"][..., 0], random["model"][..., 0]),
        "Server's model against extra trees": cuts(auto["model"][..., 0], auto["errors"][..., [0, -1]]),
    }
    coverage = {
        f"{strategy}, {labels}": run["model"][:, :, at, 1].mean(axis=1)
        for strategy, run in (("auto", auto), ("random", random))
        for at, labels in enumerate((2 * BATCH, (ROUNDS + 1) * BATCH))
    }
    rows = [[name, *(cell(column[at]) for column in columns.values())] for at, name in enumerate(names)]
    rows.append(["mean", *(cell(column.mean(axis=0)) for column in columns.values())])
    print_table("`auto`'s cut in test RMSE by set, %", ["Set", *columns], rows)
    rows = [
        [key, *(f"{of(shares):.1%}" for of in (np.mean, np.min, np.max))] for key, shares in coverage.items()
    ]
    print_table(
        "Test rows within the 90% intervals", ["Picks, labels", "Mean", "Lowest set", "Highest set"], rows
    )


def main() -> None:
    parser = benchmark_parser(__doc__, "regression")
    parser.add_argument("--seeds", type=int, default=12, help="for auto and random")
    parser.add_argument("--peer-seeds", type=int, default=6)
    parser.add_argument(
        "--slow-seeds", type=int, default=2, help="for the peers that refit for each candidate"
    )
    options = parser.parse_args()
    sets = data_sets(options.data)
    skewed = dict(skewed_sets(sets))
    seeds = dict.fromkeys(OURS, options.seeds)
    for peers, count in ((PEERS, options.peer_seeds), (SLOW_PEERS, options.slow_seeds)):
        seeds |= dict.fromkeys(peers if count else (), min(count, options.seeds))
    if options.peer_seeds:
        seeds[CLOSEST_PEER] = options.seeds
    with Client.local() as client:
        runs = {name: measure(client, name, sets, count, options.results) for name, count in seeds.items()}
        print_strategies(runs)
        print_sets(list(sets), *(runs[name] for name in OURS))
        print_sets(
            list(skewed), *(measure(client, name, skewed, options.seeds, options.results) for name in OURS)
        )


if __name__ == "__main__":
    main()
