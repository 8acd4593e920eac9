"""The pools that are timed."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

CENTRES = 50
SPREAD = 0.35
BLOCK = 50_000


@dataclass(frozen=True)
class Workload:
    unlabeled: NDArray[np.float32]
    labeled: NDArray[np.float32]
    labels: NDArray[np.int64]
    probabilities: NDArray[np.float32]
    batch_size: int

    def arguments(self) -> dict[str, Any]:
        return vars(self).copy()


def gaussians(
    rows: int = 100_000, columns: int = 128, classes: int = 10, labeled: int = 1000, batch_size: int = 100
) -> Workload:
    """Unit noise about 50 centres of spread 0.35. A row's class is its centre's number modulo `classes`.

    With more classes than centres there is a centre for each class, so that none is empty.
    """
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=SPREAD, size=(max(CENTRES, classes), columns)).astype(np.float32)
    origin = rng.integers(len(centres), size=labeled + rows)
    origin[: len(centres)] = np.arange(len(centres))
    features = rng.standard_normal((labeled + rows, columns), np.float32)
    for start in range(0, len(features), BLOCK):
        features[start : start + BLOCK] += centres[origin[start : start + BLOCK]]
    return _with_model(features, origin % classes, labeled, batch_size, strength=1)


def banking77(folder: Path) -> Workload:
    with (folder / "banking77.csv").open(encoding="utf-8", newline="") as file:
        classes = np.unique([row["label"] for row in csv.DictReader(file)], return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(len(classes))
    features = np.load(folder / "banking77_minilm.npy").astype(np.float32)
    return _with_model(features[order], classes[order], labeled=1000, batch_size=100, strength=30)


def _with_model(
    features: NDArray[np.float32], classes: NDArray[np.int64], labeled: int, batch_size: int, strength: float
) -> Workload:
    model = LogisticRegression(C=strength, max_iter=500).fit(features[:labeled], classes[:labeled])
    blocks = [features[start : start + BLOCK] for start in range(labeled, len(features), BLOCK)]
    probabilities = np.vstack([model.predict_proba(block).astype(np.float32) for block in blocks])
    return Workload(features[labeled:], features[:labeled], classes[:labeled], probabilities, batch_size)
