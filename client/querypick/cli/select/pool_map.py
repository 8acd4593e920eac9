"""A two-dimensional map of a bounded sample of the pool."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from querypick.cli.connection import cache_dir
from querypick.cli.inputs import Inputs
from querypick.cli.select.batch import Batch
from querypick.files.model_labels import read_items
from querypick.files.table import Rows

Points = NDArray[np.floating[Any]]

_DIMENSIONS = 40
_FEWEST_FOR_TSNE = 40
_FAITHFUL_SHARE = 0.7
"""A flat projection is used when it keeps this share of the variance."""


@dataclass(frozen=True)
class Map:
    points: Points
    """x and y in [0, 1], for each row given."""
    caption: str


def sample(rows: Rows, most: int) -> Rows:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def draw_map(inputs: Inputs, rows: Rows, batch: Batch) -> Map:
    """Place `rows`, which are ascending, so that similar ones lie close together."""
    vectors = _reduce(_vectors(inputs, rows, batch))
    variances = vectors.var(axis=0)
    if len(rows) < _FEWEST_FOR_TSNE or variances[:2].sum() >= _FAITHFUL_SHARE * variances.sum():
        return Map(_to_unit_square(vectors[:, :2]), "The axes are the two principal components.")
    tsne = TSNE(perplexity=min(30, len(rows) / 4), max_iter=400, angle=0.7, random_state=0)
    caption = "Drawn by t-SNE: neighbours are alike, but the distances between groups mean little."
    # On so few rows more threads gain little, and on a busy machine they spin for seconds.
    with threadpool_limits(1):
        return Map(_to_unit_square(tsne.fit_transform(vectors)), caption)


def _vectors(inputs: Inputs, rows: Rows, batch: Batch) -> Points:
    features = inputs.features_of(rows)
    if isinstance(features, pd.DataFrame):
        return _featurized(features, batch)
    if features is None:
        # Labeled rows need not have predictions.
        return np.nan_to_num(_predictions(inputs, rows).astype(np.float64), posinf=0, neginf=0)
    vectors = features.astype(np.float64)
    return np.asarray(StandardScaler().fit_transform(vectors)) if batch.scaling == "standard" else vectors


def _predictions(inputs: Inputs, rows: Rows) -> Points:
    """What the user's model says. Of a row's items, that is the sum of their probabilities."""
    if inputs.probabilities is not None:
        return inputs.probabilities[rows]
    if inputs.sources.items is None:
        return np.column_stack([*inputs.regressor(rows[:0]).values()])[rows]
    unlabeled = np.array([row for row in rows if inputs.labeling.labels[row] is None], np.intp)
    items = zip(unlabeled, read_items(inputs.dataset, inputs.sources.items, unlabeled), strict=True)
    sums = {row: np.sum(list(some), axis=0, dtype=float) for row, some in items if len(some)}
    return np.asarray(pd.DataFrame.from_dict(sums or {-1: [0]}, orient="index").reindex(rows))


def _featurized(frame: pd.DataFrame, batch: Batch) -> Points:
    from querypick.features import ImageModel, featurize

    # The types found in the whole file, which a sample might not show.
    types = {column.name: column.type for column in batch.columns if column.name in frame.columns}
    # Undeclared, images are left off the map where only the server has a model.
    types = {name: kind for name, kind in types.items() if kind != "image"}
    model, scaling = ImageModel.from_environment(cache_dir()), batch.scaling or "auto"
    return featurize(frame, overrides=types, image_model=model, scaling=scaling, required=False).unlabeled


def _reduce(vectors: Points) -> Points:
    """The leading principal components, at least two."""
    if not np.ptp(vectors, axis=0).any():
        return np.zeros((len(vectors), 2))
    components = PCA(min(_DIMENSIONS, *vectors.shape), random_state=0).fit_transform(vectors)
    return np.pad(components, ((0, 0), (0, max(0, 2 - components.shape[1]))))


def _to_unit_square(points: Points) -> Points:
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    unit: Points = np.divide(
        points - low, span, out=np.full_like(points, 0.5), where=span > 1e-6 * span.max()
    )
    return unit
