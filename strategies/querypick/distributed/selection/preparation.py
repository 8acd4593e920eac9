"""The first pass: it checks every cell, gathers the labeled rows, and fits the scaling and the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.labels import Label, Wording, doubtful_labels
from querypick.distributed.cluster import Cluster
from querypick.distributed.partitions.blocks import BadPartition, Block, Place
from querypick.distributed.partitions.columns import counters
from querypick.distributed.partitions.labels import encode
from querypick.distributed.selection.pool import Context, PartitionedPool, Rows, join
from querypick.engine import Query
from querypick.engine.checks import checked_rows
from querypick.strategies import Run
from querypick.strategies.models.graph import landmarks
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.space.moments import Moments, Probe, Profile, Sketch
from querypick.strategies.space.sampling import SAMPLE_ROWS, Sample
from querypick.strategies.space.scaling import Space
from querypick.strategies.targets.inputs import checked_probabilities

MAX_COVERED_ROWS = 250_000  # labeled and pending rows go to every worker
# Rows with equal probabilities and no features can be told apart by content only where all are in one place.
GATHERED_PROBABILITIES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class _Summary:
    widths: dict[str, tuple[int, Place]]  # of the features and the probabilities, and where each was seen
    centre: Floats  # a block's own, since the pool's is not known until the pass ends
    moments: Moments
    sample: Sample
    labeled: list[Floats]
    labels: list[Label]
    first_rows: dict[Label, Place]  # of each label, for errors
    preview: Rows
    pending: Rows
    counters: set[str] | None  # None until a block is long enough to tell

    def moments_about(self, centre: Floats) -> Moments:
        rows, sums, shift = self.moments.rows, self.moments.sums, self.centre - centre
        return Moments(rows, sums + rows * shift, self.moments.squares + shift * (2 * sums + rows * shift))


def prepare(
    cluster: Cluster,
    query: Query,
    given: Block | None,
    declared: Sequence[Label] | None,
    wording: Wording,
    run: Run,
) -> PartitionedPool:
    """`given` has labeled rows from outside the pool."""
    exclude = checked_rows(query.exclude, "exclude", cluster.total.rows)
    pending = checked_rows(query.pending, "pending", cluster.total.rows)
    _check_counts(cluster, len(pending) + (len(given.labels) if given else 0))
    summarise = partial(_summarise, -(-cluster.total.unlabeled // SAMPLE_ROWS), pending)
    found = cluster.reduce("reading rows", summarise, _merge)
    if given is not None:
        found = _merge([found, summarise(given)])
    columns = found.widths.get("probabilities", (0,))[0]
    try:
        classes, labels = encode(
            found.labels, declared, columns, wording, typed_in=bool(cluster.source.label)
        )
    except InvalidInput as error:
        raise _at_its_cell(error, found, cluster) from None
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
    space = Space.fit(profile, scaling, labeled, labels, run)
    preview, waiting = (
        replace(rows, features=space.apply(rows.features, run), excluded=np.ones(len(rows), bool))
        for rows in (found.preview, found.pending)
    )
    context = Context(
        run=run,
        space=space,
        labeled=space.apply(labeled, run),
        labels=labels,
        class_count=len(classes),
        classifier_name=query.strategy.classifier(query.classifier),
        exclude=exclude,
        pending=waiting,
        draws_by_position=not labeled.shape[1] and cluster.total.unlabeled * columns > GATHERED_PROBABILITIES,
    )
    warnings = [
        f"column {name} counts up like an identifier, yet is a feature; name it as the id, or ignore it"
        for name in sorted(found.counters or ())
    ]
    warnings += doubtful_labels(classes, wording) if declared is None else []
    return _with_model(PartitionedPool(cluster, context, preview, classes, warnings))


def _with_model(pool: PartitionedPool) -> PartitionedPool:
    """The one place that fits a model: `Target.fit` does it, on a sample, and every task gets it."""
    sample = pool.context.for_workers().subpool(pool.preview)
    if sample.given_outputs is not None or not sample.has_model:
        return pool
    if sample.classifier_name != "auto":
        return pool.with_context(model=sample.model)
    draw = partial(landmarks, run=sample.run, varying=sample.varying)
    drawn = pool.reduce("drawing landmarks", lambda _, rows: draw([rows.features]), draw)
    return pool.with_context(model=sample.target.fit(sample, drawn))


def _at_its_cell(error: InvalidInput, found: _Summary, cluster: Cluster) -> InvalidInput:
    """Moves an error from the list of all labels to the label's partition, or to the caller's list."""
    if error.row is None:
        return error
    if error.row >= (in_pool := cluster.total.rows - cluster.total.unlabeled):
        return error.at(error.row - in_pool, None)
    name, row = found.first_rows[found.labels[error.row]]
    return BadPartition(name, error.problem, row=row, column=cluster.source.label, value=error.value)


def _check_counts(cluster: Cluster, other_covered: int) -> None:
    rows, unlabeled = cluster.total
    hint = "a row counts as unlabeled when its label is empty"
    if not unlabeled:
        raise InvalidInput("pool", f"every row has a label; {hint}" if rows else "has no rows")
    if (covered := rows - unlabeled + other_covered) > MAX_COVERED_ROWS:
        problem = f"{covered:,} rows are labeled or pending, and the limit is {MAX_COVERED_ROWS:,}; {hint}"
        raise LimitExceeded("labeled rows", problem)


def _summarise(preview_step: int, pending: Indices, block: Block) -> _Summary:
    features, rows = block.features, Rows.of(block)
    sample = Sample.of(features, Run(threads=1))
    centre = Sketch.of(sample.values()).median
    widths = {f"column {name!r:.80}": length for name, length in block.lengths.items() if length}
    widths["features"] = features.shape[1]
    if block.probabilities is not None:
        widths["probabilities"] = block.probabilities.shape[1]
    first_rows = dict(zip(block.labels[::-1], np.flatnonzero(block.labeled)[::-1], strict=True))
    return _Summary(
        widths={name: (width, block.place) for name, width in widths.items()},
        centre=centre,
        moments=_measure(Probe(centre), block) if len(centre) else Moments(len(features), centre, centre),
        sample=sample,
        labeled=[features[block.labeled]],
        labels=block.labels,
        first_rows={label: block.place.plus(row) for label, row in first_rows.items()},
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
    widths: dict[str, tuple[int, Place]] = {}
    for name, (width, place) in (entry for part in parts for entry in part.widths.items()):
        usual, seen = widths.setdefault(name, (width, place))
        if width != usual:
            raise place.fault(0, None, f"has {width} numbers in {name}, but {seen.partition} has {usual}")
    centre = max(parts, key=lambda part: part.moments.rows).centre
    judged = [part.counters for part in parts if part.counters is not None]
    return _Summary(
        widths=widths,
        centre=centre,
        moments=_added([part.moments_about(centre) for part in parts]),
        sample=Sample.merged([part.sample for part in parts]),
        labeled=[matrix for part in parts for matrix in part.labeled if len(matrix)] or parts[0].labeled,
        labels=[label for part in parts for label in part.labels],
        first_rows={label: place for part in parts[::-1] for label, place in part.first_rows.items()},
        preview=join([part.preview for part in parts]),
        pending=join([part.pending for part in parts]),
        counters=set.intersection(*judged) if judged else None,
    )
