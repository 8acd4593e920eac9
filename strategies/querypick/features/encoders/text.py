"""A column of texts as vectors: a sentence model's for meaning, and TF-IDF for jargon and any language."""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from querypick.features.encoders.approximation import (
    MOST_WORDS,
    SAMPLE_WORK,
    approximate,
    choose_sample,
    fit_approximation,
)
from querypick.features.encoders.cache import Caches, Vectors, digest, shared_caches
from querypick.features.encoders.embedder import Embedder, narrowed, narrowing
from querypick.features.encoders.hub import ModelError, OnFirstUse
from querypick.features.encoders.sentences import DEFAULT_DIMENSIONS, load_embedder
from querypick.features.encoders.tfidf import fit_tfidf, ngram_similarity, tfidf_vectors
from querypick.features.limits import TEXT_DIMENSIONS, share_per_text
from querypick.strategies import Run

TFIDF = "tfidf"
TFIDF_WEIGHT = 0.7  # beside a sentence vector of unit length

_default_embedder = OnFirstUse(load_embedder)


@dataclass(frozen=True)
class EncodedTexts:
    parts: list[tuple[Vectors, float]]  # each with a row for each text, and its weight
    similarity: Vectors | None  # texts x classes

    @classmethod
    def of(cls, tfidf: Vectors, sentences: Vectors | None, similarity: Vectors | None) -> EncodedTexts:
        parts = [(tfidf, 1.0)] if sentences is None else [(sentences, 1.0), (tfidf, TFIDF_WEIGHT)]
        return cls(parts, similarity)


EncodeTexts: TypeAlias = Callable[[Sequence[str], Run], EncodedTexts]


@dataclass(frozen=True)
class TextEncoder:
    """Reads texts with `embedder` and TF-IDF, or with TF-IDF alone."""

    embedder: Embedder[str] | None = None
    caches: Caches | None = None
    warning: str = ""  # why there is no embedder, if one was wanted
    sample_work: int = SAMPLE_WORK

    @property
    def name(self) -> str:
        return f"{self.embedder.name}+{TFIDF}" if self.embedder else TFIDF

    def encode(
        self, texts: Sequence[str], columns: int, classes: Sequence[str], run: Run
    ) -> tuple[EncodedTexts, str]:
        """Encode the distinct, sorted texts of one of so many `columns`; compare them with `classes`."""
        dimensions = share_per_text(TEXT_DIMENSIONS, columns)
        key = digest([_software(), str(dimensions), *texts])
        tfidf = self._fitted(key, len(texts), partial(tfidf_vectors, texts, dimensions, run))
        if self.embedder is None:
            compare = partial(ngram_similarity, texts, classes, run)
            similarity = self._fitted(digest([key, *classes]), len(texts), compare) if any(classes) else None
            return self._noted(EncodedTexts.of(tfidf, None, similarity))

        embed = partial(self._embed, run=run)
        sample = choose_sample(texts, share_per_text(self.sample_work, columns))
        if sample is None:
            sentences = embed(texts)
        else:
            key = digest([key, str(columns), self.embedder.version, sample.tobytes()])
            estimate = partial(
                approximate, texts, tfidf, sample, share_per_text(MOST_WORDS, columns), embed, run
            )
            sentences = self._fitted(key, len(texts), estimate)
        similarity = sentences @ self._targets(classes, run).T if any(classes) else None
        sentences = narrowed(sentences, share_per_text(sentences.shape[1], columns))
        embedded = "" if sample is None else f"{len(sample):,} of {len(texts):,}"
        return self._noted(EncodedTexts.of(tfidf, sentences, similarity), embedded)

    def fit(
        self, texts: Sequence[str], columns: int, classes: Sequence[str], run: Run
    ) -> tuple[EncodeTexts, EncodedTexts, str]:
        """As `encode`, for a sample of a column. It also gives what encodes any texts of that column.

        That always approximates the sentence vectors, so it needs no model and can be sent elsewhere.
        """
        queries = classes if any(classes) and self.embedder is None else ()
        transform = fit_tfidf(texts, share_per_text(TEXT_DIMENSIONS, columns), queries, run)

        def by_tfidf(some: Sequence[str], run: Run) -> EncodedTexts:
            both = transform(some, run)
            tfidf, similarity = np.hsplit(both, [both.shape[1] - len(queries)])
            return EncodedTexts.of(tfidf, None, similarity if queries else None)

        if self.embedder is None:
            return by_tfidf, *self._noted(by_tfidf(texts, run))
        tfidf = transform(texts, run)
        sample = choose_sample(texts, share_per_text(self.sample_work, columns), always=True)
        assert sample is not None
        words, embed = share_per_text(MOST_WORDS, columns), partial(self._embed, run=run)
        approximation = fit_approximation(texts, tfidf[sample], sample, words, embed, run)
        targets = self._targets(classes, run) if any(classes) else None
        width = share_per_text(self.embedder.dimensions, columns)
        narrow = narrowing(approximation([texts[at] for at in sample], tfidf[sample], run), width)

        def beside(some: Sequence[str], tfidf: Vectors, run: Run) -> EncodedTexts:
            # In float64, where the block that a text comes in leaves no trace in the result's bits.
            sentences: Any = approximation(some, tfidf.astype(np.float64), run).astype(np.float64)
            similarity = None if targets is None else (sentences @ targets.T).astype(np.float32)
            return EncodedTexts.of(tfidf, narrow(sentences).astype(np.float32), similarity)

        noted = self._noted(beside(texts, tfidf, run), f"{len(sample):,}")
        return lambda some, run: beside(some, transform(some, run), run), *noted

    def _embed(self, texts: Sequence[str], run: Run) -> Vectors:
        assert self.embedder is not None
        return self.embedder.embed(texts, run, self.caches.items if self.caches else None)

    def _targets(self, classes: Sequence[str], run: Run) -> Vectors:
        targets = self._embed(classes, run)
        targets[[not text for text in classes]] = 0
        return targets

    def _noted(self, encoded: EncodedTexts, embedded: str = "") -> tuple[EncodedTexts, str]:
        """`embedded` says how many texts the model read, if not all."""
        widths = [vectors.shape[1] for vectors, _ in encoded.parts]
        note = f"TF-IDF of character n-grams, {widths[-1]} dimensions"
        if self.embedder is None:
            return encoded, note
        how = f"embedded with {self.embedder.name}"
        how = f"{embedded} texts {how} and the rest approximated" if embedded else how
        return encoded, f"{how}, {widths[0]} dimensions; {note}"

    def _fitted(self, key: bytes, rows: int, compute: partial[Vectors]) -> Vectors:
        return self.caches.columns.matrix(key, rows, compute) if self.caches else compute()


class TextModel:
    """The choice that a server or a command makes: a hub name, a folder, `TFIDF`, or None for the default.

    A model that the user names is loaded at once, and is an error if it cannot be. The default waits for the
    first text, and TF-IDF stands in for it.
    """

    def __init__(self, model: str | None = None, cache_dir: str | None = None) -> None:
        self._caches = shared_caches(cache_dir)
        self._is_default = not model
        self._embedder = load_embedder(model) if model and model != TFIDF else None
        known = self._embedder.dimensions if self._embedder else 0
        self.dimensions = DEFAULT_DIMENSIONS if self._is_default else known  # of the sentence vectors

    def encoder(self, run: Run) -> TextEncoder:
        """The encoder for one call."""
        try:
            return TextEncoder(
                _default_embedder.get(run) if self._is_default else self._embedder, self._caches
            )
        except ModelError as error:
            warning = (
                f"texts were read with TF-IDF alone, which needs more labels ({error}); set the embedding "
                f"model to a folder that holds it, or to {TFIDF} to silence this"
            )
            return TextEncoder(None, self._caches, warning)


@cache
def _software() -> bytes:
    """What a fitted matrix depends on besides its texts, since a cache's file outlives an upgrade."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return digest([*sources, platform.machine(), *map(version, ("numpy", "scipy", "scikit-learn"))])
