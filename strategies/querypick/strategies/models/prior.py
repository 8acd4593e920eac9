"""What the classes' names say about each row, before any label."""

import numpy as np
from scipy.special import softmax

from querypick.strategies.models.views import embedded_groups
from querypick.strategies.numerics.arrays import Floats, Indices, Matrix
from querypick.strategies.numerics.blocks import row_width, spans
from querypick.strategies.run import Run

ROUNDS = 2
SHARPNESS = 2.0
POOL_WEIGHT = 2.0
FEW_NAMES = 3


def class_prior(parts: list[Matrix], similarity: Floats, groups: Indices | None, run: Run) -> Floats:
    """Standardised scores, rows x classes, from the similarity of the rows of all `parts` to each name.

    A name is one point, and a poor likeness of its class. So the rows that resemble it are averaged into a
    centroid, and their similarity to that counts as well. Of `groups` of columns, only embeddings count.
    """
    blocks, start = [], 0
    for part in parts:
        for span in spans(part.shape[0], max(row_width(part), similarity.shape[1])):
            blocks.append((part, span, slice(start + span.start, start + span.stop)))
        start += part.shape[0]
    aside = np.zeros(parts[0].shape[1], bool)
    if groups is not None:
        aside = ~embedded_groups(max(parts, key=len), groups)[groups]
    scores = named = _standardised(similarity.astype(np.float32))
    for _ in range(ROUNDS):
        # In float64, which leaves no trace of the rows' order.
        centroids = np.zeros((parts[0].shape[1], similarity.shape[1]))
        for part, span, rows in blocks:
            run.check()
            centroids += part[span].T @ softmax(SHARPNESS * scores[rows].astype(np.float64), axis=1)
        centroids[aside] = 0
        centroids /= np.maximum(np.linalg.norm(centroids, axis=0), 1e-30)
        scores = np.empty_like(named)
        for part, span, rows in blocks:
            run.check()
            scores[rows] = part[span] @ centroids
        scores = _standardised(named + np.float32(POOL_WEIGHT) * _standardised(scores))
    return scores


def tag_prior(similarity: Floats) -> Floats:
    """Standardised scores, rows x tags. Names that say nothing have no similarity, and score 0.

    A row may have several tags, so only among many names does a likeness to all of them say nothing.
    """
    scores = similarity.astype(np.float32)
    scores -= scores.mean(axis=0, dtype=np.float64).astype(np.float32)
    named = scores.any(axis=0)
    common = scores.sum(axis=1, keepdims=True, dtype=np.float64) / (named.sum() + FEW_NAMES)
    np.subtract(scores, common.astype(np.float32), out=scores, where=named)
    spreads = np.sqrt(np.einsum("ij,ij->j", scores, scores, dtype=np.float64) / len(scores))
    scores /= np.maximum(spreads, 1e-6).astype(np.float32)
    return scores


def hints(prior: Floats, label_counts: Indices) -> list[Floats]:
    """The prior as it is, and as it fades with the labels of each class."""
    return [prior, np.divide(prior, 1 + label_counts, dtype=np.float32)]


def _standardised(scores: Floats) -> Floats:
    """In place. A name that resembles every row says nothing, nor does a row that resembles every name."""
    scores -= scores.mean(axis=0, dtype=np.float64).astype(np.float32)
    scores -= scores.mean(axis=1, keepdims=True)
    squares = np.einsum("ij,ij->i", scores, scores).mean(dtype=np.float64)
    scores /= np.float32(max(np.sqrt(squares / max(scores.shape[1] - 1, 1)), 1e-6))
    return scores
