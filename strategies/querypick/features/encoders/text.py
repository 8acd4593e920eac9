"""A column of texts as vectors: a sentence model's for meaning, and TF-IDF for jargon and any language."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from querypick.features.encoders.approximation import MOST_WORDS, SAMPLE_WORK, approximate, choose_sample
from querypick.features.encoders.cache import Caches, Vectors, digest, shared_caches
from querypick.features.encoders.embedder import Embedder, narrowed
from querypick.features.encoders.hub import ModelError, OnFirstUse
from querypick.features.encoders.sentences import DEFAULT_DIMENSIONS, load_embedder
from querypick.features.encoders.tfidf import ngram_similarity, tfidf_vectors
from querypick.features.limits import TEXT_DIMENSIONS, share_per_text
from querypick.strategies import Run

TFIDF = "tfidf"
TFIDF_WEIGHT = 0.7  # beside a sentence vector of unit length

_default_embedder = OnFirstUse(load_embedder)


@dataclass(frozen=True)
class EncodedTexts:
    parts: list[tuple[Vectors, float]]  # each with a row for each text, and its weight
    similarity: Vectors | None  # texts x classes
    note: str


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

    def encode(self, texts: Sequence[str], columns: int, classes: Sequence[str], run: Run) -> EncodedTexts:
        """Encode the distinct, sorted texts of one of so many `columns`; compare them with `classes`."""
        dimensions = share_per_text(TEXT_DIMENSIONS, columns)
        key = digest([_software(), str(dimensions), *texts])
        tfidf = self._fitted(key, len(texts), partial(tfidf_vectors, texts, dimensions, run))
        note = f"TF-IDF of character n-grams, {tfidf.shape[1]} dimensions"
        if self.embedder is None:
            compare = partial(ngram_similarity, texts, classes, run)
            similarity = self._fitted(digest([key, *classes]), len(texts), compare) if any(classes) else None
            return EncodedTexts([(tfidf, 1.0)], similarity, note)

        embed = partial(self.embedder.embed, run=run, cache=self.caches.items if self.caches else None)
        sample = choose_sample(texts, share_per_text(self.sample_work, columns))
        how = f"embedded with {self.embedder.name}"
        if sample is None:
            sentences = embed(texts)
        else:
            key = digest([key, str(columns), self.embedder.version, sample.tobytes()])
            estimate = partial(
                approximate, texts, tfidf, sample, share_per_text(MOST_WORDS, columns), embed, run
            )
            sentences = self._fitted(key, len(texts), estimate)
            how = f"{len(sample):,} of {len(texts):,} texts {how} and the rest approximated"
        similarity = None
        if any(classes):
            targets = embed(classes)
            targets[[not text for text in classes]] = 0
            similarity = sentences @ targets.T
        sentences = narrowed(sentences, share_per_text(sentences.shape[1], columns))
        note = f"{how}, {sentences.shape[1]} dimensions; {note}"
        return EncodedTexts([(sentences, 1.0), (tfidf, TFIDF_WEIGHT)], similarity, note)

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
