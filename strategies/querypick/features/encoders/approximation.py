"""Sentence vectors for a pool too large to embed: kernel ridge regression from cheap features.

The model embeds a sample of the texts, and the commonest words. Every text is then described by its TF-IDF
vector and the weighted mean of its words' vectors, and its sentence vector is predicted from the sample's.
The sample is chosen by hash, so it depends on neither the order of rows nor the labels, and it mostly stays
when the pool grows.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import linalg

from querypick.features.columns.reading import evenly_spaced
from querypick.features.encoders.cache import Vectors, digest
from querypick.features.limits import BLOCK_TEXTS, MOST_SAMPLED
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Indices

# The model's work is counted in bytes of text. It reads about this many, and each call costs some more.
_BYTES_READ = 1_200
_BYTES_PER_CALL = 30
SAMPLE_WORK = 600_000
MOST_WORDS = 4_000
_SAVING_NEEDED = 2  # the words and the regression take time too

_WORD = re.compile(r"[^\W\d_]{2,30}")
_TEXTS_FOR_WORDS = 20_000
_WORD_WEIGHT = 0.3  # of the words' mean in the prediction, before the regression corrects it
_RIDGE = 0.03

# From texts and their TF-IDF vectors, in whose precision it works, to sentence vectors.
Approximation: TypeAlias = Callable[[Sequence[str], Floats, Run], Vectors]


def choose_sample(texts: Sequence[str], work: int, *, always: bool = False) -> Indices | None:
    """The texts to embed for this much work. Unless `always`, None if it is best to embed them all."""
    costs = np.array([min(len(text.encode()), _BYTES_READ) + _BYTES_PER_CALL for text in texts])
    if costs.sum() <= _SAVING_NEEDED * work and not always:
        return None
    order = np.argsort([digest([text]) for text in texts], kind="stable")
    count = np.searchsorted(np.cumsum(costs[order]), work, side="right")
    return np.sort(order[: np.clip(count, 1, MOST_SAMPLED)])


def approximate(
    texts: Sequence[str],
    tfidf: Vectors,
    sample: Indices,
    most_words: int,
    embed: Callable[[list[str]], Vectors],
    run: Run,
) -> Vectors:
    """A unit vector for each of these distinct, sorted texts, near the one that `embed` would give it."""
    return fit_approximation(texts, tfidf[sample], sample, most_words, embed, run)(texts, tfidf, run)


def fit_approximation(
    texts: Sequence[str],
    sampled_tfidf: Vectors,
    sample: Indices,
    most_words: int,
    embed: Callable[[list[str]], Vectors],
    run: Run,
) -> Approximation:
    """The regression, which serves any texts and has no more need of the model."""
    from sklearn.preprocessing import normalize  # slow to import

    sampled = [texts[row] for row in sample]
    targets = embed(sampled)
    mean_of_words = _word_means(texts, most_words, targets.shape[1], embed)
    known_words = mean_of_words(sampled)
    known = np.hstack([sampled_tfidf, known_words])
    del sampled_tfidf

    def kernel(features: Vectors) -> Vectors:
        """exp(mean of the two cosines - 1), a Gaussian kernel."""
        similarities: Vectors = features @ known.T
        similarities *= 0.5
        similarities -= 1
        return np.exp(similarities, out=similarities)

    residuals = targets - _WORD_WEIGHT * known_words
    offset = residuals.mean(axis=0)
    gram = kernel(known)
    gram[np.diag_indices_from(gram)] += _RIDGE
    run.check()
    weights = linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True), residuals - offset)

    def approximation(texts: Sequence[str], tfidf: Floats, run: Run) -> Vectors:
        vectors = np.empty((len(texts), len(offset)), np.float32)

        def predict(start: int) -> None:
            rows = slice(start, start + BLOCK_TEXTS)
            words = mean_of_words(texts[rows])
            correction = kernel(np.hstack([tfidf[rows], words])) @ weights
            vectors[rows] = normalize(_WORD_WEIGHT * words + offset + correction)

        run.map(predict, range(0, len(texts), BLOCK_TEXTS), "approximating embeddings")
        return vectors

    return approximation


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text[:_BYTES_READ].lower()))


def _word_means(
    texts: Sequence[str], most_words: int, width: int, embed: Callable[[list[str]], Vectors]
) -> Callable[[Sequence[str]], Vectors]:
    """What gives each text the IDF-weighted mean of its words' centred vectors, at unit length."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    surveyed = evenly_spaced(texts, _TEXTS_FOR_WORDS)
    counts = Counter(word for text in surveyed for word in _words(text))
    commonest = sorted(counts, key=lambda word: (-counts[word], word))[:most_words]
    if not commonest:
        return lambda some: np.zeros((len(some), width), np.float32)
    table = embed(commonest)
    rarity = 1 + np.log(len(surveyed) / np.array([[counts[word]] for word in commonest], np.float32))
    table = (table - table.mean(axis=0)) * rarity
    finder = CountVectorizer(analyzer=_words, vocabulary=commonest, dtype=np.float32).fit([])
    return lambda some: normalize(finder.transform(some) @ table)
