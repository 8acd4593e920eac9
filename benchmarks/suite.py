"""The label-efficiency suite: its data sets, how each is prepared, and its protocol."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.newton import BinaryLogistic
from querypick.simulation import Learner, Model, Plan, Task


@dataclass(frozen=True)
class Logistic:
    """scikit-learn's logistic regression. Classes that have no label yet get probability 0."""

    c: float

    def __call__(self, labeled: Task, class_count: int, seed: int) -> Model:
        with warnings.catch_warnings():
            # Early rounds have nearly as many classes as rows, which scikit-learn takes for a mistake.
            warnings.filterwarnings("ignore", message="The number of unique classes")
            model = LogisticRegression(C=self.c, max_iter=300).fit(labeled.features, labeled.labels)

        def predict(rows: np.ndarray) -> np.ndarray:
            probabilities = np.zeros((len(rows), class_count))
            probabilities[:, model.classes_] = model.predict_proba(rows)
            return probabilities

        return predict


@dataclass(frozen=True)
class Group:
    sets: tuple[str, ...]
    plan: Plan
    learner: Learner
    seeds: int


GROUPS = {
    "binary": Group(
        ("german", "ljubljana", "heart", "liver", "pima", "wisconsin", "letter_ij", "mnist_7v9", "spambase"),
        Plan(batch_size=5, rounds=19, pool_limit=1_200),
        BinaryLogistic(c=1),
        seeds=30,
    ),
    "multi-class": Group(
        ("segment", "vehicle", "satimage", "pendigits", "optdigits", "letter", "mnist_pca50"),
        Plan(batch_size=10, rounds=19, pool_limit=1_500),
        Logistic(c=1),
        seeds=10,
    ),
    "text": Group(
        ("banking77_minilm",), Plan(batch_size=50, rounds=11, pool_limit=3_000), Logistic(c=30), seeds=10
    ),
}


@cache
def load_task(folder: Path, name: str, standardise: bool = True) -> Task:
    """Read one set. Principal components of MNIST's ten digits and embeddings keep their own scale."""
    table = pd.read_csv(folder / f"{name.removesuffix('_minilm')}.csv")
    labels = np.unique(table.pop("label"), return_inverse=True)[1]
    if name.endswith("_minilm"):
        return Task(np.load(folder / f"{name}.npy").astype(np.float32), labels)
    features = pd.get_dummies(table).to_numpy(dtype=float)
    if standardise and name != "mnist_pca50":
        features = scale(features)
    return Task(np.ascontiguousarray(features, dtype=np.float32), labels)
