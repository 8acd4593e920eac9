"""The first pass over a table: it gathers the labeled rows and a sample, to which all else is fitted.

The caller fits the features, the scaling and the model just as one machine would for those rows. If the
sample is the whole pool, its features are kept. Otherwise workers make a block's features in each pass.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from querypick.common.errors import InvalidInput
from querypick.common.labels import Classes, Label, name_of
from querypick.distributed.partitions.blocks import Block, block_rows
from querypick.distributed.partitions.cells import as_frame, refuse_printed_vectors, stacked
from querypick.distributed.selection.job import Job, Widths, labeled_indices, merged_widths, widths_of
from querypick.distributed.selection.pool import Context, PartitionedPool, ReadTable, Rows, join
from querypick.engine import Query
from querypick.engine.calls.identity import hash_rows
from querypick.engine.checks import make_pool
from querypick.features import Featurized, FittedFeatures, ModelError, TextModel, featurize
from querypick.features.fitted import ReadRows
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels
from querypick.strategies.space.copies import among
from querypick.strategies.space.sampling import evenly_spaced
from querypick.strategies.space.scaling import Space

LEAST_SAMPLED = 100  # rows; fewer would not tell the columns' types


@dataclass(frozen=True)
class TableOptions:
    sample_size: int
    descriptions: Mapping[Label, str]
    embedding_model: str | None
    cache_dir: str | None

    def text_model(self) -> TextModel:
        """What is None comes from the environment, as for `Client.local`."""
        given = {"EMBEDDING_MODEL": self.embedding_model, "CACHE_DIR": self.cache_dir}
        try:
            return TextModel(
                *(os.getenv(f"QUERYPICK_{k}") if v is None else str(v) for k, v in given.items())
            )
        except ModelError as error:
            raise InvalidInput("embedding_model", str(error)) from None

    def described(self, classes: Sequence[Label]) -> dict[str, str]:
        """The descriptions, by their classes' names."""
        found, described = Classes(classes), {}
        for label, text in self.descriptions.items():
            if (position := found.position(label)) is None:
                problem = "{value} is not a class; list every class in `classes`"
                raise InvalidInput("descriptions", problem, value=f"{label!r:.80}")
            described[name_of(classes[position])] = text
        return described


@dataclass(frozen=True, kw_only=True)
class _Drawn:
    widths: Widths
    rows: Rows  # the sampled and the pending ones
    cells: list[pd.DataFrame]  # of those
    labeled: list[pd.DataFrame]
    labeled_rows: Indices
    labels: list[Label]


@dataclass(frozen=True)
class _Encoder:
    """Makes the scaled features of any rows."""

    fitted: FittedFeatures
    space: Space
    prior: Callable[[Floats, Floats], Floats] | None

    def __call__(self, block: Block, run: Run, only: Hashes | None) -> Iterator[Rows]:
        unlabeled, step = Rows.of(block), block_rows(2 * self.fitted.layout.width)
        for start in range(0, len(unlabeled), step):
            rows = unlabeled[start : start + step]
            own = rows.indices - block.before.rows
            cells = as_frame(block.cells.take(own))
            with block.place.naming(own, {}):
                read = self.fitted.read(cells, run)
            if only is not None:
                if not (wanted := among(read.hashes(), only)).any():
                    continue
                rows, read = rows[wanted], self.fitted.read(cells[wanted], run)
            yield self.encode(rows, read, run)

    def encode(self, rows: Rows, read: ReadRows, run: Run) -> Rows:
        features, similarity = self.fitted.transform(read, run)
        features = self.space.apply(features, run, overwrite=True)
        prior = None if self.prior is None or similarity is None else self.prior(features, similarity)
        return replace(rows, features=features, prior=prior, fingerprints=read.hashes())


def prepare_table(job: Job, options: TableOptions, reporting: Run) -> PartitionedPool:
    cluster, run, text_model = job.cluster, Run(job.run.seed, threads=1), options.text_model()
    share = max(options.sample_size, LEAST_SAMPLED) / cluster.total.unlabeled
    draw = partial(_draw, run, share, job.pending)
    drawn = cluster.reduce("sampling rows", draw, _merge)
    if job.given is not None:
        drawn = _merge([drawn, draw(job.given)])
    columns = drawn.widths.get("probabilities", (0,))[0]
    classes, labels, notes = job.encode(drawn.labels, drawn.labeled_rows, columns)
    cells, labeled = stacked(drawn.cells), stacked(drawn.labeled) if drawn.labeled else None
    refuse_printed_vectors(cells, cluster.source.column_types or ())
    sample = drawn.rows[drawn.rows.sampled]
    try:
        read = featurize(
            cells[drawn.rows.sampled],
            labeled,
            overrides=cluster.source.column_types,
            text_model=text_model,
            classes=list(map(name_of, classes)),
            descriptions=options.described(classes),
            scaling=job.query.scaling,
            labels=job.target.codes(labels) if len(labels) else None,
            required=not columns,
            sample_of=None if share >= 1 else cluster.total.rows,
            run=reporting,
        )
    except InvalidInput as error:
        if error.field == "labeled":
            raise job.among_labeled(error, drawn.labeled_rows, error.column) from None
        error.field = "pool" if error.field == "unlabeled" else error.field
        raise job.in_partition(error, sample.indices, error.column) from None
    pool, space = make_pool(_query(job, read, sample, labels, len(classes)), run)

    # The preview and the pending rows get their features as the workers will.
    is_pending, is_shown = np.isin(drawn.rows.indices, job.pending), np.zeros(len(drawn.rows), bool)
    is_shown[np.flatnonzero(drawn.rows.sampled)[evenly_spaced(len(sample))]] = True
    kept = is_pending | is_shown
    rows = replace(drawn.rows, sampled=np.zeros(len(drawn.rows), bool))
    reader: ReadTable
    if read.fitted is None:
        rows, fingerprints = replace(rows, features=pool.features, prior=pool.prior), None
        reader, rows = partial(_look_up, rows), rows[kept]
    else:
        reader = encoder = _Encoder(read.fitted, space, pool.extend_prior)
        try:
            rows = encoder.encode(rows[kept], read.fitted.read(cells[kept], run), run)
        except InvalidInput as error:
            raise job.in_partition(error, rows.indices[kept], error.column) from None
        fingerprints = np.empty(0, np.uint64) if labeled is None else read.fitted.read(labeled, run).hashes()
    rows = replace(rows, excluded=np.ones(len(rows), bool))
    context = Context(
        run=job.run,
        target=job.target,
        space=replace(space, scaling=read.scaling),
        labeled=pool.labeled_features,
        labels=pool.labels,
        class_count=len(classes),
        classifier_name=pool.classifier_name,
        exclude=job.exclude,
        pending=rows[is_pending[kept]],
        draws_by_position=False,
        model=pool.model if pool.has_model and not columns else None,
        read_table=reader,
        column_groups=pool.column_groups,
        labeled_prior=pool.labeled_prior,
        labeled_fingerprints=fingerprints,
    )
    hashes = np.empty(0, np.uint64) if labeled is None else hash_rows(labeled, run)
    preview, warnings = rows[is_shown[kept]], read.warnings + notes
    return PartitionedPool(
        cluster, context, preview, classes, warnings, labels, hashes, read.columns, read.encoder
    )


def _query(job: Job, read: Featurized, sample: Rows, labels: Labels, classes: int) -> Query:
    """What one machine would ask of the sample."""
    return replace(
        job.query.with_features(read),
        labels=labels,
        class_count=classes,
        probabilities=sample.probabilities,
        exclude=(),
        pending=(),
    )


def _look_up(pool: Rows, block: Block, run: Run, only: Hashes | None) -> Iterator[Rows]:
    yield pool[block.before.unlabeled : block.before.unlabeled + block.tally.unlabeled]


def _draw(run: Run, share: float, pending: Indices, block: Block) -> _Drawn:
    """Rows are drawn by number, so the sample does not change with the partitions, and little by round."""
    rows = Rows.of(block)
    rows = replace(rows, sampled=run.lottery(rows.indices, "table") / 2.0**64 <= share)
    rows = rows[rows.sampled | np.isin(rows.indices, pending)]
    cells, labeled = (
        [as_frame(block.cells.take(own))] if len(own) else []
        for own in (rows.indices - block.before.rows, np.flatnonzero(block.labeled))
    )
    return _Drawn(
        widths=widths_of(block),
        rows=rows,
        cells=cells,
        labeled=labeled,
        labeled_rows=labeled_indices(block),
        labels=block.labels,
    )


def _merge(parts: Sequence[_Drawn]) -> _Drawn:
    return _Drawn(
        widths=merged_widths([part.widths for part in parts]),
        rows=join([part.rows for part in parts]),
        cells=[frame for part in parts for frame in part.cells],
        labeled=[frame for part in parts for frame in part.labeled],
        labeled_rows=np.concatenate([part.labeled_rows for part in parts]),
        labels=[label for part in parts for label in part.labels],
    )
