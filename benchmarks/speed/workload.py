"""The pools that are timed."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from querypick.strategies.numerics.arrays import Floats, Matrix

CENTRES = 50
SPREAD = 0.35
BLOCK = 50_000
PRODUCT_CELLS = 5_000_000


@dataclass(frozen=True)
class Workload:
    unlabeled: Matrix
    labeled: Matrix
    labels: NDArray[np.int64]
    probabilities: Floats
    batch_size: int

    def arguments(self) -> dict[str, Any]:
        return vars(self).copy()

    def bare_product(self) -> None:
        """The floor: the pool times the labeled rows, into one reused block that costs no fresh memory."""
        step = PRODUCT_CELLS // len(self.labels)
        output = np.empty((step, len(self.labels)), np.float32)
        right = self.labeled.T.tocsr() if sparse.issparse(self.labeled) else self.labeled.T
        for start in range(0, self.unlabeled.shape[0], step):
            block = self.unlabeled[start : start + step]
            if sparse.issparse(block):
                block @ right
            else:
                np.matmul(block, right, out=output[: len(block)])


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


def hashed_words(
    rows: int = 20_000, columns: int = 2**20, classes: int = 10, labeled: int = 500, length: int = 60
) -> Workload:
    """Texts whose words follow Zipf's law. A fifth of the words depend on the class."""
    rng, total = np.random.default_rng(0), labeled + rows
    labels = rng.integers(classes, size=total)
    words = rng.zipf(1.1, (total, length)) % columns
    words[:, : length // 5] += 1000 * labels[:, None]
    places = np.arange(total).repeat(length), rng.permutation(columns)[words.ravel() % columns]
    features = normalize(sparse.csr_array((np.ones(words.size), places), (total, columns)))
    probabilities = np.random.default_rng(0).dirichlet(np.ones(classes), rows)
    return Workload(features[labeled:], features[:labeled], labels[:labeled], probabilities, batch_size=100)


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
