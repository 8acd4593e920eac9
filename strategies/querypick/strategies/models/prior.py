"""What the classes' names say about each row, before any label."""

from collections.abc import Callable
from typing import NamedTuple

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


class Prior(NamedTuple):
    scores: Floats  # rows x classes, standardised
    extend: Callable[[Matrix, Floats], Floats]  # to other rows, from their features and similarity


def class_prior(parts: list[Matrix], similarity: Floats, groups: Indices | None, run: Run) -> Prior:
    """Scores from the similarity of the rows of all `parts` to each name.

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
    by_name, by_centroid, by_both = _Standardiser(), _Standardiser(), _Standardiser()
    scores = named = by_name.fit(similarity.astype(np.float32))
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
        scores = by_both.fit(named + np.float32(POOL_WEIGHT) * by_centroid.fit(scores))

    def extend(features: Matrix, similarity: Floats) -> Floats:
        near = by_centroid((features @ centroids).astype(np.float32))
        return by_both(by_name(similarity.astype(np.float32)) + np.float32(POOL_WEIGHT) * near)

    return Prior(scores, extend)


def tag_prior(similarity: Floats) -> Prior:
    """Standardised scores, rows x tags. Names that say nothing have no similarity, and score 0.

    A row may have several tags, so only among many names does a likeness to all of them say nothing.
    """
    means = similarity.astype(np.float32, copy=False).mean(axis=0, dtype=np.float64).astype(np.float32)
    named = (similarity.astype(np.float32, copy=False) != means).any(axis=0)

    def centred(similarity: Floats) -> Floats:
        scores = similarity.astype(np.float32)
        scores -= means
        common = scores.sum(axis=1, keepdims=True, dtype=np.float64) / (named.sum() + FEW_NAMES)
        np.subtract(scores, common.astype(np.float32), out=scores, where=named)
        return scores

    scores = centred(similarity)
    squares = np.einsum("ij,ij->j", scores, scores, dtype=np.float64) / len(scores)
    spreads = np.maximum(np.sqrt(squares), 1e-6).astype(np.float32)
    scores /= spreads
    return Prior(scores, lambda _, similarity: centred(similarity) / spreads)


def hints(prior: Floats, label_counts: Indices) -> list[Floats]:
    """The prior as it is, and as it fades with the labels of each class."""
    return [prior, np.divide(prior, 1 + label_counts, dtype=np.float32)]


class _Standardiser:
    """In place. A name that resembles every row says nothing, nor does a row that resembles every name."""

    def fit(self, scores: Floats) -> Floats:
        self._means, self._spread = scores.mean(axis=0, dtype=np.float64).astype(np.float32), np.float32(1)
        squares = np.einsum("ij,ij->i", self(scores), scores).mean(dtype=np.float64)
        self._spread = np.float32(max(np.sqrt(squares / max(scores.shape[1] - 1, 1)), 1e-6))
        scores /= self._spread
        return scores

    def __call__(self, scores: Floats) -> Floats:
        scores -= self._means
        scores -= scores.mean(axis=1, keepdims=True)
        scores /= self._spread
        return scores
