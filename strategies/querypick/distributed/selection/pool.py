"""The pool on the cluster, and the `Pool` that the engine sees of some of its rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from querypick.common.choices import ClassifierName
from querypick.common.labels import Label
from querypick.common.results import Column
from querypick.distributed.cluster import Cluster, Merge, Summary, fold
from querypick.distributed.partitions.blocks import Block
from querypick.engine import Query, Result
from querypick.engine.selection import select_from
from querypick.strategies import Run, Strategy
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask
from querypick.strategies.numerics.once import once
from querypick.strategies.pool import Pool
from querypick.strategies.space.copies import among
from querypick.strategies.space.scaling import Space
from querypick.strategies.targets.base import Target


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    """Unlabeled rows in the pool's order. Every field has one entry for each."""

    numbers: Indices  # among the unlabeled rows, which is how one machine numbers them
    indices: Indices  # among all rows of the source
    ids: NDArray[Any] | None
    features: Floats
    probabilities: Floats | None
    excluded: Mask
    sampled: Mask  # part of the uniform sample that stands for the pool
    to_pool: Floats  # the distance to the nearest distinct row of the whole pool; NaN until it is searched
    prior: Floats | None = None  # what the classes' names say of them
    # Of a large table's cells. They tell copies apart before the features, which cost far more, are made.
    fingerprints: Hashes | None = None

    @classmethod
    def of(cls, block: Block) -> "Rows":
        """The block's unlabeled rows, not yet scaled."""
        own = np.flatnonzero(~block.labeled)
        return cls(
            numbers=block.before.unlabeled + np.arange(len(own)),
            indices=block.before.rows + own,
            ids=None if block.ids is None else block.ids[own],
            features=block.features[own] if block.labels else block.features,
            probabilities=block.probabilities,
            excluded=np.zeros(len(own), bool),
            sampled=np.zeros(len(own), bool),
            to_pool=np.full(len(own), np.nan),
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: Indices | Mask | slice) -> "Rows":
        columns: dict[str, Any] = {name: held[which] for name, held in vars(self).items() if held is not None}
        return replace(self, **columns)


def join(parts: Sequence[Rows]) -> Rows:
    """All these rows, each once. Where a row is in several parts, the first one's counts."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    numbers = np.unique(np.concatenate([part.numbers for part in parts]))
    places = [np.searchsorted(numbers, part.numbers) for part in parts]
    columns: dict[str, Any] = {}
    for name in (name for name, held in vars(parts[0]).items() if held is not None):
        arrays = [getattr(part, name) for part in parts]
        columns[name] = np.empty((len(numbers), *arrays[0].shape[1:]), np.result_type(*arrays))
        for place, array in zip(reversed(places), reversed(arrays), strict=True):
            columns[name][place] = array
    return replace(parts[0], **columns)


# From a block of a table to its unlabeled rows, scaled. Given fingerprints, it may leave out all others.
ReadTable: TypeAlias = Callable[[Block, Run, Hashes | None], Iterator[Rows]]


@dataclass(frozen=True, kw_only=True)
class Context:
    """What holds for the whole pool, and so goes to every task."""

    run: Run  # has no callbacks, since it travels
    target: Target
    space: Space
    labeled: Floats
    labels: Labels
    class_count: int
    classifier_name: ClassifierName
    exclude: Indices
    pending: Rows
    draws_by_position: bool
    model: Any = None
    references: tuple[Rows, ...] = ()  # rows that every block is compared with
    read_table: ReadTable | None = None
    column_groups: Indices | None = None
    labeled_prior: Floats | None = None
    labeled_fingerprints: Hashes | None = None  # if the rows have their own

    @property
    def has_features(self) -> bool:
        return bool(self.labeled.shape[1])

    def for_workers(self) -> "Context":
        """Dask gives each core a task, so a task takes one thread."""
        return replace(self, run=Run(self.run.seed, threads=1))

    def read(self, blocks: Iterable[Block], only: Hashes | None = None) -> Iterator[Rows]:
        """The unlabeled rows of each block, scaled. It may skip fingerprints that are not in `only`."""
        pieces = chain.from_iterable(map(partial(self._scaled, only), blocks))
        return map(self._with_excluded, filter(len, pieces))

    def _scaled(self, only: Hashes | None, block: Block) -> Iterator[Rows]:
        if self.read_table:
            return self.read_table(block, self.run, only)
        rows = Rows.of(block)
        return iter([replace(rows, features=self.space.apply(rows.features, self.run))])

    def _with_excluded(self, rows: Rows) -> Rows:
        return replace(rows, excluded=np.isin(rows.indices, self.exclude))

    def subpool(self, *parts: Rows, score_all: bool = False) -> "Subpool":
        """A pool of these rows, the references and the pending ones."""
        rows = join([*parts, *self.references, self.pending])
        return Subpool(
            context=self,
            rows=rows,
            target=self.target,
            run=self.run,
            size=len(rows),
            row_numbers=rows.numbers,
            mean=self.space.mean,
            varying=self.space.varying,
            features=rows.features if self.has_features else None,
            labeled_features=self.labeled if self.has_features else None,
            labels=self.labels,
            class_count=self.class_count,
            scale=self.space.scale,
            given_outputs=rows.probabilities,
            classifier_name=self.classifier_name,
            column_groups=self.column_groups,
            prior=rows.prior,
            labeled_prior=self.labeled_prior,
            exclude=np.flatnonzero(rows.excluded),
            pending=np.searchsorted(rows.numbers, self.pending.numbers),
            score_all=score_all,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Subpool(Pool):
    """Part of a larger pool, with that pool's scaling, model, pending rows and row numbers."""

    context: Context
    rows: Rows

    def select(self, strategy: Strategy, count: int) -> Result:
        query = Query(strategy=strategy, batch_size=count, score_pool=self.score_all)
        return select_from(self, self.context.space.scaling, query)

    def matching(self, fingerprints: Hashes) -> Rows:
        return self.rows[among(self.fingerprints, fingerprints)]

    @once
    def model(self) -> Any:
        return self.context.model or super().model

    @once
    def fingerprints(self) -> Hashes:
        return super().fingerprints if self.rows.fingerprints is None else self.rows.fingerprints

    @property
    def covered_fingerprints(self) -> Hashes:
        if (labeled := self.context.labeled_fingerprints) is None:
            return super().covered_fingerprints
        return np.append(labeled, self.fingerprints[self.pending])

    def tickets(self, rows: Indices, purpose: str = "ties") -> Hashes:
        if self.context.draws_by_position:
            return self.run.lottery(self.rows.numbers[rows], purpose)
        return super().tickets(rows, purpose)

    @property
    def population(self) -> Indices:
        return np.flatnonzero(self.rows.sampled) if self.rows.sampled.any() else super().population

    def sample(self, rows: Indices, count: int, purpose: str) -> Indices:
        """Rows that are to stand for the pool come from its uniform sample, if that is here."""
        uniform = rows[self.rows.sampled[rows]]
        return super().sample(uniform if purpose == "references" and len(uniform) else rows, count, purpose)


@dataclass(frozen=True)
class PartitionedPool:
    """A pool that has been checked and scaled, and is ready for a strategy's passes."""

    cluster: Cluster
    context: Context
    preview: Rows  # a few evenly spaced rows, marked as excluded
    classes: list[Label]
    warnings: list[str]
    labels: Labels  # the pool's in its order, and then the caller's
    labeled_hashes: Hashes  # of those rows as they were sent, by which `predict` knows their copies
    columns: list[Column] = field(default_factory=list)  # how a table's were read
    encoder: str = ""

    @property
    def size(self) -> int:
        return self.cluster.total.unlabeled

    def with_context(self, **changes: Any) -> "PartitionedPool":
        return replace(self, context=replace(self.context, **changes))

    def reduce(
        self,
        stage: str,
        work: Callable[[Context, Rows], Summary],
        merge: Merge[Summary],
        only: Hashes | None = None,
    ) -> Summary:
        """Merges `work` over the unlabeled rows of all blocks, as `Context.read` gives them."""
        context = self.context.for_workers()
        return self.cluster.stream(
            stage, lambda blocks: fold(partial(work, context), merge, context.read(blocks, only)), merge
        )


@dataclass(frozen=True)
class Scorer:
    """How a block gets scores that compare with other blocks': `prepare` it, then run `strategy` on it."""

    strategy: Strategy
    prepare: Callable[[Context, Rows], Rows] = lambda context, rows: rows
    warnings: tuple[str, ...] = ()


class Outcome(NamedTuple):
    result: Result
    rows: Rows  # those that the result's indices point into
    scorer: Callable[[], Scorer]  # may take passes of its own, so it is made only on demand
