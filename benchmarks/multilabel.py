"""Tags: `auto` against random picks, mean entropy and small-text's multi-label strategies.

    pip install small-text==2.0.0.dev4
    python -m benchmarks.multilabel DATA

DATA holds multilabel/*.csv, each with a last column `label` of tags written a|b; see docs/multilabel.md.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr
from sklearn import config_context
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score, f1_score

from benchmarks.markdown import print_table
from benchmarks.options import benchmark_parser
from querypick.client import Client
from querypick.simulation.statistics import areas, estimate, labels_to_match

POOL, TEST, BATCH, TREES, COMPONENTS = 1500, 1500, 20, 30, 100
LABELS = np.arange(BATCH, 401, BATCH)
FIRST_SEED = 1000  # the defaults were chosen on lower ones
OURS = ("auto", "auto with probabilities", "random")
SMALL_TEXT = (
    "AdaptiveActiveLearning",
    "CategoryVectorInconsistencyAndRanking",
    "LabelCardinalityInconsistency",
)


@dataclass(frozen=True)
class Trial:
    """The pool comes first, then the test set. The first batch is the pool's first rows."""

    rows: np.ndarray
    tags: np.ndarray
    pool: int
    seed: int

    @classmethod
    def draw(cls, path: Path, seed: int) -> "Trial":
        rows, tags = load(path)
        pool = min(POOL, int(0.6 * len(rows)))
        order = np.random.default_rng(seed).permutation(len(rows))[: pool + TEST]
        return cls(rows[order], tags[order], pool, seed)


@cache
def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path, keep_default_na=False)
    tags = table.pop("label").str.get_dummies("|").to_numpy(bool)
    if "text" in table:
        words = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(table.text)
        table = TruncatedSVD(COMPONENTS, random_state=0).fit_transform(words)
    return np.asarray(table, np.float32), tags


def small_text(
    name: str, trial: Trial, labeled: np.ndarray, unlabeled: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    from small_text import SklearnDataset
    from small_text.query_strategies import multi_label

    strategy = getattr(multi_label, name)(**({"pbar": None} if name.startswith("Category") else {}))
    tags = sparse.csr_matrix(trial.tags[: trial.pool].astype(int))
    # The data set holds the learner's probabilities, so that all strategies read the same ones.
    rows = SklearnDataset(chances[: trial.pool], tags, target_labels=np.arange(tags.shape[1]))
    learner = SimpleNamespace(predict_proba=lambda some: some.x, multi_label=True, num_classes=tags.shape[1])
    return strategy.query(learner, rows, unlabeled, labeled, tags[labeled], n=BATCH)


def pick(client: Client, strategy: str, trial: Trial, labeled: np.ndarray, chances: np.ndarray) -> np.ndarray:
    unlabeled = np.setdiff1d(np.arange(trial.pool), labeled)
    if strategy == "random":
        return unlabeled[:BATCH]
    if strategy == "mean entropy":
        entropy = (entr(chances) + entr(1 - chances)).mean(axis=1)
        return unlabeled[np.argsort(-entropy[unlabeled], kind="stable")[:BATCH]]
    if strategy in SMALL_TEXT:
        return small_text(strategy, trial, labeled, unlabeled, chances)
    picks = client.select(
        trial.rows[unlabeled],
        trial.rows[labeled],
        trial.tags[labeled],
        task="multilabel",
        probabilities=None if strategy == "auto" else chances[unlabeled],
        batch_size=BATCH,
        seed=trial.seed,
    )
    return unlabeled[picks.indices]


def replay(client: Client, strategy: str, trial: Trial) -> dict:
    """The learner's macro F1 in each round, and other measures after the last."""
    labeled, curve, truth = np.arange(BATCH), [], trial.tags[trial.pool :]
    for count in LABELS:
        # On 0 and 1 the regressor splits and votes as ExtraTreesClassifier does, and it is quicker.
        learner = ExtraTreesRegressor(TREES, max_features="sqrt", random_state=trial.seed)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            chances = learner.fit(trial.rows[labeled], trial.tags[labeled]).predict(trial.rows)
        curve.append(macro_f1(truth, chances[trial.pool :] > 0.5))
        if count < LABELS[-1]:
            labeled = np.r_[labeled, pick(client, strategy, trial, labeled, chances)]
    present, rarest = truth.any(axis=0), np.argsort(trial.tags.sum(axis=0))[: truth.shape[1] // 4]
    measures = {
        "curve": curve,
        "average precision": 100 * average_precision_score(truth[:, present], chances[trial.pool :, present]),
        "rare tags' labels": trial.tags[labeled][:, rarest].sum(axis=0).mean(),
    }
    if strategy in ("auto", "random"):
        result = client.predict(
            trial.rows[trial.pool :], trial.rows[labeled], trial.tags[labeled], task="multilabel"
        )
        predicted = np.array([np.isin(result.classes, tags) for tags in result.labels])
        measures["server's macro F1"] = 100 * macro_f1(truth, predicted)
        measures["server's sets right"] = 100 * (predicted == truth).all(axis=1).mean()
        measures["server's confidence"] = 100 * float(np.mean(result.confidence))
    return measures


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    return f1_score(truth, predicted, average="macro", zero_division=0)


def measure(
    client: Client, strategy: str, paths: list[Path], seeds: int, results: Path
) -> dict[str, np.ndarray]:
    """Each measure as sets x seeds. Runs that are stored are not run again."""

    def run(data: Path, seed: int) -> dict:
        path = results / data.stem / strategy / f"{seed}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(replay(client, strategy, Trial.draw(data, seed))))
        return json.loads(path.read_text())

    runs = [[run(data, FIRST_SEED + seed) for seed in range(seeds)] for data in paths]
    return {key: np.array([[each[key] for each in row] for row in runs]) for key in runs[0][0]}


def shares(curves: np.ndarray, random: np.ndarray) -> list[float]:
    """For each set, the share of the labels that reaches random's final macro F1; 1 if none does."""
    return [
        (labels_to_match(LABELS, *pair) or LABELS[-1]) / LABELS[-1]
        for pair in zip(curves, random, strict=True)
    ]


def lead(curves: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Sets x seeds: the paired difference in the mean macro F1 over the rounds, in points."""
    seeds = min(curves.shape[1], others.shape[1])
    return np.array(
        [areas(ours[:seeds]) - areas(theirs[:seeds]) for ours, theirs in zip(curves, others, strict=True)]
    )


def report(names: list[str], runs: dict[str, dict[str, np.ndarray]]) -> None:
    random, needed, gains = runs["random"]["curve"], [], []
    for name, run in runs.items():
        if name == "random":
            continue
        curves, seeds = run["curve"], run["curve"].shape[1]
        each = shares(curves, random[:, :seeds])
        draws = np.random.default_rng(0).integers(seeds, size=(500, seeds))
        low, high = np.quantile(
            [np.mean(shares(curves[:, at], random[:, at])) for at in draws], [0.025, 0.975]
        )
        needed.append(
            (name, seeds, *(f"{x:.0%}" for x in each), f"{np.mean(each):.0%} ({low:.0%} to {high:.0%})")
        )
        gain = lead(curves, random)
        behind = [
            "" if name in OURS else f"{estimate(lead(runs[ours]['curve'], curves).mean(axis=0)):+.1f}"
            for ours in OURS[:2]
        ]
        gains.append((name, *(f"{estimate(row):+.1f}" for row in (*gain, gain.mean(axis=0))), *behind))
    print_table("Labels that reach random's final macro F1", ("Strategy", "Seeds", *names, "Mean"), needed)
    leads = (f"Lead of {ours}" for ours in OURS[:2])
    print_table("Macro F1 over random's, mean of the rounds", ("Strategy", *names, "Mean", *leads), gains)
    for run in runs.values():
        run["macro F1"] = 100 * run.pop("curve")[..., -1]
    final = [
        (
            key,
            *(
                f"{ours.mean():.1f} / {theirs.mean():.1f}"
                for ours, theirs in zip(values, runs["random"][key], strict=True)
            ),
        )
        for key, values in runs["auto"].items()
    ]
    print_table("At 400 labels, auto / random", ("Measure", *names), final)


def report_names(client: Client, path: Path, seeds: int) -> None:
    """Sends the texts as they are, with the tags' names, and counts the labels of the rarest quarter."""
    table = pd.read_csv(path, keep_default_na=False)
    tags, counts = table.label.str.get_dummies("|"), []
    rarest = tags.sum().nsmallest(tags.shape[1] // 4).index
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        pool = table.sample(POOL, random_state=seed).index
        labeled = pool[:BATCH]
        while len(labeled) < LABELS[-1] // 2:
            unlabeled = pool.difference(labeled)
            sent = table.text[unlabeled].tolist(), table.text[labeled].tolist(), tags.loc[labeled]
            picks = client.select(*sent, classes=list(tags), task="multilabel", batch_size=BATCH, seed=seed)
            labeled = labeled.append(unlabeled[picks.indices])
        counts.append(
            [tags.loc[rows, rarest].to_numpy().sum() for rows in (labeled, pool[: len(labeled)], pool)]
        )
    title = f"{path.stem} as text: the {len(rarest)} rarest tags among {len(labeled)} labels"
    print_table(title, ("auto", "random", "In the pool"), counts)


def main() -> None:
    parser = benchmark_parser(__doc__, "multilabel")
    parser.add_argument("--seeds", type=int, default=6, help="for auto and random")
    parser.add_argument("--peer-seeds", type=int, default=6)
    parser.add_argument("--text-seeds", type=int, default=3, help="for goemotions as text")
    options = parser.parse_args()
    paths = sorted((options.data / "multilabel").glob("*.csv"))
    seeds = dict.fromkeys(OURS, options.seeds)
    seeds |= dict.fromkeys(
        ("mean entropy", *SMALL_TEXT) if options.peer_seeds else (), min(options.peer_seeds, options.seeds)
    )
    with Client.local() as client:
        runs = {name: measure(client, name, paths, count, options.results) for name, count in seeds.items()}
        report([path.stem for path in paths], runs)
        report_names(client, options.data / "multilabel" / "goemotions.csv", options.text_seeds)


if __name__ == "__main__":
    main()
