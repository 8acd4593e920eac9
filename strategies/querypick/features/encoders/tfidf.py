"""Text features that need no download: TF-IDF of character n-grams, reduced by truncated SVD.

Character n-grams need no word boundaries, so they serve any script, and they forgive typos and inflection.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, sparse

from querypick.features.columns.reading import evenly_spaced
from querypick.features.limits import BLOCK_CHARACTERS, FIT_CHARACTERS, MOST_NGRAMS
from querypick.strategies import Run

_FIT_TEXTS = 20_000
_POWER_STEPS = 3
_DIRECTIONS_AT_ONCE = 64
_HASHES = 2**20  # hashing bounds memory where a vocabulary would not
_CHARACTER_BITS = 21
_WORDS_AT_ONCE = 16_384

Weigh: TypeAlias = Callable[[Sequence[str]], Any]  # texts to sparse TF-IDF rows
Transform: TypeAlias = Callable[[Sequence[str], Run], NDArray[np.float32]]  # texts to dense rows


def tfidf_vectors(texts: Sequence[str], dimensions: int, run: Run) -> NDArray[np.float32]:
    """A unit vector for each of these distinct, sorted texts.

    The weights and directions are fitted on a bounded sample, so time is linear in the texts.
    """
    weigh, sample = _fit_weights(texts, run)
    directions = _leading_directions(sample, dimensions, run)
    if sample.shape[0] == len(texts):
        return _unit(sample @ directions)
    del sample
    return _projection(weigh, directions)(texts, run)


def ngram_similarity(texts: Sequence[str], queries: Sequence[str], run: Run) -> NDArray[np.float32]:
    """The cosine of each text to each query."""
    return _projection(_fit_weights(texts, run)[0], np.empty((0, 0), np.float32), queries)(texts, run)


def fit_tfidf(texts: Sequence[str], dimensions: int, queries: Sequence[str], run: Run) -> Transform:
    """What gives any texts these texts' `tfidf_vectors` and `ngram_similarity`, side by side."""
    weigh, sample = _fit_weights(texts, run)
    return _projection(weigh, _leading_directions(sample, dimensions, run), queries)


def _projection(weigh: Weigh, directions: NDArray[np.float32], queries: Sequence[str] = ()) -> Transform:
    targets = weigh(queries).T.tocsr() if queries else None

    def project(block: Sequence[str]) -> NDArray[np.float32]:
        weighted = weigh(block)
        vectors = _unit(weighted @ directions) if directions.size else np.empty((len(block), 0), np.float32)
        return vectors if targets is None else np.hstack([vectors, (weighted @ targets).toarray()])

    return lambda texts, run: _by_blocks(texts, directions.shape[1] + len(queries), project, run)


def _unit(vectors: Any) -> NDArray[np.float32]:
    from sklearn.preprocessing import normalize  # slow to import, and a table without texts needs none of it

    return np.asarray(normalize(vectors))


def _fit_weights(texts: Sequence[str], run: Run) -> tuple[Weigh, Any]:
    """The weighting, and the rows of the sample that it was fitted on."""
    from sklearn.feature_extraction.text import TfidfTransformer

    mean_length = sum(map(len, texts)) / len(texts)
    sample = evenly_spaced(texts, min(_FIT_TEXTS, int(FIT_CHARACTERS / mean_length)))
    counts = sparse.vstack(
        run.map(lambda rows: _count_ngrams(sample[rows]), text_blocks(sample)), format="csr"
    )
    kept = _commonest(counts)
    weighting = TfidfTransformer(sublinear_tf=True)
    weighted = weighting.fit_transform(counts[:, kept])
    return lambda some: weighting.transform(_count_ngrams(some)[:, kept]), weighted


def _by_blocks(
    texts: Sequence[str], width: int, transform: Callable[[Sequence[str]], Any], run: Run
) -> NDArray[np.float32]:
    out = np.empty((len(texts), width), np.float32)

    def write(rows: slice) -> None:
        out[rows] = transform(texts[rows])

    run.map(write, text_blocks(texts), "reading texts")
    return out


def text_blocks(texts: Sequence[str]) -> list[slice]:
    block_of_text = np.cumsum([len(text) + 1 for text in texts]) // BLOCK_CHARACTERS
    starts = np.unique(block_of_text, return_index=True)[1].tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(texts)])]


def _count_ngrams(texts: Sequence[str]) -> Any:
    """Texts x hashed n-grams. No n-gram spans two words, so each distinct word is split only once."""
    words = [unicodedata.normalize("NFKC", text).casefold().split() for text in texts]
    position: defaultdict[str, int] = defaultdict(count().__next__)
    occurrences = np.array([position[word] for text in words for word in text], np.int32)
    ends = np.cumsum([0, *map(len, words)], dtype=np.int32)
    distinct = list(position)
    starts = range(0, max(len(distinct), 1), _WORDS_AT_ONCE)
    ngrams = sparse.vstack([_ngrams_of_words(distinct[at : at + _WORDS_AT_ONCE]) for at in starts], "csr")
    ones = np.ones(len(occurrences), np.float32)
    return sparse.csr_matrix((ones, occurrences, ends), (len(texts), ngrams.shape[0])) @ ngrams


def _ngrams_of_words(words: list[str]) -> Any:
    """As scikit-learn's `HashingVectorizer` counts `char_wb`, but with each distinct n-gram hashed once."""
    from sklearn.utils import murmurhash3_32

    padded = "".join(f" {word} " for word in words)
    characters = np.frombuffer(padded.encode("utf-32-le"), "<u4")
    owners = np.repeat(np.arange(len(words), dtype=np.int32), [len(word) + 2 for word in words])
    ngrams, rows, columns = characters.astype(np.int64), [], []
    for length in (2, 3, 4):
        # The n-gram at each place is numbered by the shorter one there, and its last character.
        ngrams = pd.factorize(ngrams[:-1] << _CHARACTER_BITS | characters[length - 1 :], size_hint=1024)[0]
        starts = np.empty(ngrams.max(initial=-1) + 1, np.int32)
        starts[ngrams] = np.arange(len(ngrams), dtype=np.int32)
        hashes = (abs(murmurhash3_32(padded[at : at + length])) % _HASHES for at in starts.data)
        within = owners[: len(ngrams)] == owners[length - 1 :]
        rows.append(owners[length - 1 :][within])
        columns.append(np.fromiter(hashes, np.int32)[ngrams[within]])
    places = np.concatenate(rows), np.concatenate(columns)
    del ngrams, starts, rows, columns
    return sparse.csr_matrix((np.ones(len(places[0]), np.float32), places), (len(words), _HASHES))


def _commonest(counts: Any) -> NDArray[np.intp]:
    ngrams, texts_with_ngram = np.unique(counts.indices, return_counts=True)
    return np.sort(ngrams[np.argsort(-texts_with_ngram, kind="stable")[:MOST_NGRAMS]])


def _leading_directions(weighted: Any, dimensions: int, run: Run) -> NDArray[np.float32]:
    """Right singular vectors by subspace iteration, which unlike TruncatedSVD can be cancelled midway."""
    rank = min(dimensions, *weighted.shape)
    # A fixed seed: the features must not change with the request's seed.
    basis = np.random.default_rng(0).standard_normal((weighted.shape[1], rank), np.float32)
    for _ in range(_POWER_STEPS):
        groups = np.array_split(basis, -(-rank // _DIRECTIONS_AT_ONCE), axis=1)
        basis = np.hstack(run.map(lambda group: weighted.T @ (weighted @ group), groups))
        basis = linalg.qr(basis, mode="economic", overwrite_a=True, check_finite=False)[0]
    run.check()
    projected = weighted @ basis
    rotation = np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
    return np.ascontiguousarray(basis @ rotation)
