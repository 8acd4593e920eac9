"""The first pass over a matrix: it checks cells, gathers labeled rows, and fits scaling and model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from querypick.common.labels import Label
from querypick.distributed.partitions.blocks import Block
from querypick.distributed.partitions.columns import counters
from querypick.distributed.selection.job import Job, Widths, labeled_indices, merged_widths, widths_of
from querypick.distributed.selection.pool import Context, PartitionedPool, Rows, join
from querypick.engine.calls.identity import hash_rows
from querypick.strategies import Run
from querypick.strategies.models.graph import landmarks
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.space.moments import Moments, Probe, Profile, Sketch
from querypick.strategies.space.sampling import SAMPLE_ROWS, Sample
from querypick.strategies.space.scaling import Space
from querypick.strategies.targets.inputs import checked_probabilities

# Rows with equal probabilities and no features can be told apart by content only where all are in one place.
GATHERED_PROBABILITIES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class _Summary:
    widths: Widths
    centre: Floats  # a block's own, since the pool's is not known until the pass ends
    moments: Moments
    sample: Sample
    labeled: list[Floats]
    labels: list[Label]
    labeled_rows: Indices
    preview: Rows
    pending: Rows
    counters: set[str] | None  # None until a block is long enough to tell

    def moments_about(self, centre: Floats) -> Moments:
        rows, sums, shift = self.moments.rows, self.moments.sums, self.centre - centre
        return Moments(rows, sums + rows * shift, self.moments.squares + shift * (2 * sums + rows * shift))


def prepare_matrix(job: Job) -> PartitionedPool:
    cluster, query, given, run = job.cluster, job.query, job.given, job.run
    summarise = partial(_summarise, -(-cluster.total.unlabeled // SAMPLE_ROWS), job.pending)
    found = cluster.reduce("reading rows", summarise, _merge)
    if given is not None:
        found = _merge([found, summarise(given)])
    columns = found.widths.get("probabilities", (0,))[0]
    classes, labels, notes = job.encode(found.labels, found.labeled_rows, columns)
    checked_probabilities(found.preview.probabilities, "probabilities", len(found.preview), len(classes), run)

    def measure(probe: Probe) -> Moments:
        if probe.plain:
            return found.moments_about(probe.centre)
        stage = "measuring columns" if probe.limits is None else "setting far values aside"
        moments = cluster.reduce(stage, partial(_measure, probe), _added)
        return moments if given is None else moments + _measure(probe, given)

    labeled = np.concatenate(found.labeled)
    scaling = query.scaling if labeled.shape[1] else "none"
    profile = Profile.measured(Sketch.of(found.sample.values()), measure, sized=scaling == "auto")
    space = Space.fit(profile, scaling, labeled, job.target.codes(labels), run)
    preview, waiting = (
        replace(rows, features=space.apply(rows.features, run), excluded=np.ones(len(rows), bool))
        for rows in (found.preview, found.pending)
    )
    context = Context(
        run=run,
        target=job.target,
        space=space,
        labeled=space.apply(labeled, run),
        labels=labels,
        class_count=len(classes),
        classifier_name=query.strategy.classifier(query.classifier),
        exclude=job.exclude,
        pending=waiting,
        draws_by_position=not labeled.shape[1] and cluster.total.unlabeled * columns > GATHERED_PROBABILITIES,
    )
    warnings = [
        f"column {name} counts up like an identifier, yet is a feature; name it as the id, or ignore it"
        for name in sorted(found.counters or ())
    ]
    hashes = hash_rows(labeled, run) if labeled.size else np.empty(0, np.uint64)
    return _with_model(PartitionedPool(cluster, context, preview, classes, warnings + notes, labels, hashes))


def _with_model(pool: PartitionedPool) -> PartitionedPool:
    """`Target.fit` fits it, on a sample, and every task gets it."""
    sample = pool.context.for_workers().subpool(pool.preview)
    if sample.given_outputs is not None or not sample.has_model:
        return pool
    if sample.classifier_name != "auto":
        return pool.with_context(model=sample.model)
    draw = partial(landmarks, run=sample.run, varying=sample.varying)
    drawn = pool.reduce("drawing landmarks", lambda _, rows: draw([rows.features]), draw)
    return pool.with_context(model=sample.target.fit(sample, drawn))


def _summarise(preview_step: int, pending: Indices, block: Block) -> _Summary:
    features, rows = block.features, Rows.of(block)
    sample = Sample.of(features, Run(threads=1))
    centre = Sketch.of(sample.values()).median
    return _Summary(
        widths=widths_of(block),
        centre=centre,
        moments=_measure(Probe(centre), block) if len(centre) else Moments(len(features), centre, centre),
        sample=sample,
        labeled=[features[block.labeled]],
        labels=block.labels,
        labeled_rows=labeled_indices(block),
        preview=rows[rows.numbers % preview_step == 0],
        pending=rows[np.isin(rows.indices, pending)],
        counters=counters(block),
    )


def _measure(probe: Probe, block: Block) -> Moments:
    with block.place.naming(np.arange(len(block.features)), block.lengths):
        return Moments.of(block.features, probe, "features", Run(threads=1))


def _added(parts: Sequence[Moments]) -> Moments:
    return sum(parts[1:], parts[0])


def _merge(parts: Sequence[_Summary]) -> _Summary:
    widths = merged_widths([part.widths for part in parts])
    centre = max(parts, key=lambda part: part.moments.rows).centre
    judged = [part.counters for part in parts if part.counters is not None]
    return _Summary(
        widths=widths,
        centre=centre,
        moments=_added([part.moments_about(centre) for part in parts]),
        sample=Sample.merged([part.sample for part in parts]),
        labeled=[matrix for part in parts for matrix in part.labeled if len(matrix)] or parts[0].labeled,
        labels=[label for part in parts for label in part.labels],
        labeled_rows=np.concatenate([part.labeled_rows for part in parts]),
        preview=join([part.preview for part in parts]),
        pending=join([part.pending for part in parts]),
        counters=set.intersection(*judged) if judged else None,
    )
