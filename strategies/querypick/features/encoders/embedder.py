"""A model's vectors for texts or images, with a cache by content.

Each item goes through the model alone. In a batch, padding and the batch's shape can change the last bits of
a vector, so a result would depend on what the cache already held. Threads take different items instead.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from querypick.features.encoders.cache import Cache, Vectors, digest
from querypick.features.encoders.hosting import Remote
from querypick.strategies import Run

Item = TypeVar("Item", str, bytes)

_ITEMS_PER_TASK = 32


class Embedder(Generic[Item]):
    """Embeds items with `model`. Threads may share one. `version` must change when the model does."""

    def __init__(
        self,
        name: str,
        model: Callable[[Item], Vectors],
        version: bytes = b"",
        probe: Any = "Which model is this?",
        stage: str = "embedding texts",
    ) -> None:
        self.name, self._stage = name, stage
        self._model: Callable[[Item], Vectors] = model
        # The probe's bits also tell apart runtimes and processors that share a cache's file.
        vector = model(probe)
        self.dimensions = len(vector)
        self.version = digest([version, vector.tobytes()])

    def stand_in(self, remote: Remote) -> Self:
        """A copy that leaves the model where it is."""
        light = copy.copy(self)
        light._model = partial(remote, "_model")
        return light

    def embed(self, items: Sequence[Item], run: Run, cache: Cache | None = None) -> Vectors:
        """One row an item. What a cancelled call embedded stays in the cache."""
        vectors = np.empty((len(items), self.dimensions), np.float32)
        keys = [digest([self.version, item]) for item in items]
        unknown = []
        for row, kept in enumerate(cache.get(keys) if cache else [None] * len(keys)):
            if kept is None:
                unknown.append(row)
            else:
                vectors[row] = kept

        def embed_rows(rows: list[int]) -> None:
            for row in rows:
                run.check()
                vectors[row] = self._model(items[row])
            if cache:
                cache.put([keys[row] for row in rows], vectors[rows])

        tasks = [
            unknown[start : start + _ITEMS_PER_TASK] for start in range(0, len(unknown), _ITEMS_PER_TASK)
        ]
        run.map(embed_rows, tasks, self._stage)
        return vectors


def version_of(folder: Path, patterns: Sequence[str]) -> bytes:
    files = sorted({path for pattern in patterns for path in folder.rglob(pattern)})
    return digest(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in files)


def narrowed(vectors: Vectors, width: int) -> Vectors:
    """The vectors in their leading principal directions, if they are wider than `width`."""
    return narrowing(vectors, width)(vectors)


def narrowing(vectors: Vectors, width: int) -> Callable[[Vectors], Vectors]:
    """What puts any vectors in the directions of `narrowed`."""
    if width >= vectors.shape[1]:
        return lambda some: some
    directions: Vectors = np.linalg.eigh(vectors.T @ vectors)[1][:, : -width - 1 : -1]
    return lambda some: some @ directions
