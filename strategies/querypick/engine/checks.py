"""Turns a query into a pool, or says which field is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from scipy import sparse

from querypick.common.choices import ClassifierName, Scaling
from querypick.common.errors import InvalidInput
from querypick.engine.fallback import check_features
from querypick.engine.query import Query, is_table
from querypick.strategies.models.graph import landmarks
from querypick.strategies.models.prior import class_prior
from querypick.strategies.models.relevance import group_factors
from querypick.strategies.numerics.arrays import Floats, Indices, Matrix
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.space.moments import shown
from querypick.strategies.space.order import labeled_order
from querypick.strategies.space.scaling import Space, normalise

LOWEST_PROBABILITY = -1e-6  # 1 - p - q can round to just under 0


@dataclass(frozen=True)
class Checked:
    """All of a query but its features, whose cells are checked as they are scaled."""

    size: int
    labels: Indices
    classes: int
    exclude: Indices
    pending: Indices
    probabilities: Floats | None
    labeled_probabilities: Floats | None


def check(query: Query, run: Run) -> Checked:
    check_options(query)
    size = _pool_size(query)
    labels = np.asarray(() if query.labels is None else query.labels, np.intp)
    classes = _class_count(query, labels)
    _check_labeled(query, len(labels))
    _check_previous(query.previous_predictions, size, classes)
    exclude, pending = (
        checked_rows(query.exclude, "exclude", size),
        checked_rows(query.pending, "pending", size),
    )

    consensus = checked_probabilities(
        query.member_probabilities, "member_probabilities", size, classes, run, ndim=3
    )
    given = checked_probabilities(query.probabilities, "probabilities", size, classes, run)
    if given is None:
        given = consensus
    for_labeled = checked_probabilities(
        query.labeled_probabilities, "labeled_probabilities", len(labels), classes, run
    )
    if for_labeled is not None and given is None:
        raise InvalidInput("labeled_probabilities", "need `probabilities` from the same model beside them")
    _check_model_labels(query, size, len(labels), classes)
    return Checked(size, labels, classes, exclude, pending, given, for_labeled)


def make_pool(query: Query, run: Run) -> tuple[Pool, Space]:
    """The pool, and how its features were scaled."""
    checked = check(query, run)
    size, labels, classes, given = checked.size, checked.labels, checked.classes, checked.probabilities
    features = labeled = None
    space = Space(np.empty(0), np.empty(0), "none", 1.0, mean=np.empty(0), reach=np.empty(0))
    if query.unlabeled is not None:
        labeled = query.labeled if len(labels) else _no_rows_like(query.unlabeled)
        features, labeled, space = normalise(
            query.unlabeled, labeled, query.scaling, run, labels=labels, overwrite=query.overwrite_features
        )
    classifier, prior = query.strategy.classifier(query.classifier), None
    if classifier == "auto" and given is None:
        if query.class_similarity is not None and classes > 1:
            prior = class_prior([features, labeled], query.class_similarity, query.column_groups, run)
        if query.column_groups is not None:
            space = _weigh_groups(features, labeled, labels, query.column_groups, space, run)
    pool = Pool(
        run=run,
        size=size,
        features=features,
        labeled_features=labeled,
        labels=labels,
        class_count=classes,
        scale=space.scale,
        mean=space.mean,
        varying=space.varying,
        given_probabilities=given,
        given_labeled_probabilities=checked.labeled_probabilities,
        member_probabilities=query.member_probabilities,
        classifier_name=classifier,
        prior=None if prior is None else prior[:size],
        labeled_prior=None if prior is None else prior[size:],
        exclude=checked.exclude,
        pending=checked.pending,
        score_all=query.score_pool,
    )
    return pool, space


def _weigh_groups(
    features: Matrix, labeled: Matrix, labels: Indices, groups: Indices, space: Space, run: Run
) -> Space:
    """Rescales the columns in place, so that the strategy's distances heed the labels as the model's do."""
    order = labeled_order(labeled, labels, space.varying, run)
    nodes = landmarks([labeled, features], run, space.varying)
    factors = group_factors(nodes, labeled[order], labels[order], groups, run)
    if factors is None:
        return space
    features *= factors
    labeled *= factors
    return replace(space, factors=space.factors * factors, mean=space.mean * factors)


def check_options(query: Query) -> None:
    if query.batch_size is not None and query.batch_size < 1:
        raise InvalidInput("batch_size", f"must be at least 1, not {query.batch_size}")
    for field, value, kind in (
        ("classifier", query.classifier, ClassifierName),
        ("scaling", query.scaling, Scaling),
    ):
        if value not in get_args(kind):
            raise InvalidInput(field, f"must be one of {', '.join(get_args(kind))}")


def checked_rows(given: Sequence[int] | Indices, field: str, size: int) -> Indices:
    rows = np.unique(np.asarray(given, np.intp))
    for row in rows[(rows < 0) | (rows >= size)][:1]:
        problem = f"row {{value}} is not in the pool, whose rows are 0 to {size - 1}"
        raise InvalidInput(field, problem, value=str(row))
    return rows


def _no_rows_like(matrix: Matrix) -> Matrix:
    shape = (0, matrix.shape[1])
    return sparse.csr_array(shape) if sparse.issparse(matrix) else np.empty(shape)


def _pool_size(query: Query) -> int:
    for field in ("unlabeled", "probabilities", "member_probabilities"):
        matrix = getattr(query, field)
        if matrix is None:
            continue
        if not matrix.shape or not matrix.shape[0]:
            raise InvalidInput(field, "the pool is empty; send at least one row")
        if field == "unlabeled" and (matrix.ndim != 2 or not matrix.shape[1]):
            raise InvalidInput(
                field, f"must be rows with at least one column, but its shape is {matrix.shape}"
            )
        if field != "unlabeled":
            check_features(query.strategy, "unlabeled")
        return int(matrix.shape[0])
    if query.model_labels is not None:
        return len(query.model_labels)
    raise InvalidInput("unlabeled", "the pool is empty; send features, or probabilities")


def _class_count(query: Query, labels: Indices) -> int:
    if labels.ndim != 1:
        raise InvalidInput("labels", "must be one class for each row; multi-label targets are not supported")
    sent = [
        given.shape[-1] for given in (query.probabilities, query.member_probabilities) if given is not None
    ]
    classes = query.class_count or (sent[0] if sent else int(labels.max(initial=-1)) + 1)
    for row in np.flatnonzero((labels < 0) | (labels >= classes))[:1]:
        raise InvalidInput("labels", f"{{place}} is not one of the {classes} classes", row=row)
    return classes


def _check_labeled(query: Query, label_count: int) -> None:
    rows = 0 if query.labeled is None else query.labeled.shape[0]
    if query.unlabeled is None and not rows:
        return
    if rows != label_count:
        raise InvalidInput("labels", f"there are {label_count} labels, but `labeled` has {rows} rows")
    if rows and query.labeled is not None and query.unlabeled is not None:
        shape, columns = query.labeled.shape, query.unlabeled.shape[1]
        if shape[1:] != (columns,) and not is_table(query.labeled):  # tables are matched by name
            raise InvalidInput("labeled", f"its shape is {shape}, but `unlabeled` has {columns} columns")


def _check_previous(predictions: Indices | None, size: int, classes: int) -> None:
    if predictions is None:
        return
    if predictions.shape != (size,):
        raise InvalidInput("previous_predictions", f"has {predictions.size} entries for {size} rows")
    for row in np.flatnonzero((predictions < -1) | (predictions >= classes))[:1]:
        raise InvalidInput("previous_predictions", f"{{place}} is not one of the {classes} classes", row=row)


def check_length(field: str, length: int, needed: int, what: str) -> None:
    if length != needed:
        raise InvalidInput(field, f"has {length} entries for {needed} {what}")


def _check_model_labels(query: Query, size: int, label_count: int, classes: int) -> None:
    for prefix, rows, what in (("", size, "unlabeled rows"), ("labeled_", label_count, "labels")):
        fields = f"{prefix}model_labels", f"{prefix}model_confidence"
        labels, confidence = (getattr(query, field) for field in fields)
        if labels is None and confidence is None:
            continue
        if query.probabilities is not None or query.member_probabilities is not None:
            raise InvalidInput(fields[0], "take the place of probabilities; send one or the other")
        for field, entries in zip(fields, (labels, confidence), strict=True):
            check_length(field, 0 if entries is None else len(entries), rows, what)
        for row in np.flatnonzero((labels < 0) | (labels >= classes))[:1]:
            raise InvalidInput(
                fields[0], f"{{place}} is missing, or not one of the {classes} `classes`", row=row
            )
        for row in np.flatnonzero(~((confidence >= 0) & (confidence <= 1)))[:1]:
            problem = "{place} is {value}, but a confidence is from 0 to 1"
            raise InvalidInput(fields[1], problem, row=row, value=f"{confidence[row]:g}")


def checked_probabilities(
    given: Floats | None, field: str, rows: int, classes: int, run: Run, ndim: int = 2
) -> Floats | None:
    """A copy whose rows sum to exactly 1. Of members, only their mean is kept."""
    if given is None:
        return None
    if given.ndim != ndim or 0 in given.shape[1:]:
        layout = "rows x classes" if ndim == 2 else "rows x members x classes"
        raise InvalidInput(field, f"must be {layout}, but its shape is {given.shape}")
    if len(given) != rows:
        raise InvalidInput(field, f"has {len(given)} rows, but {rows} are needed, one for each sample")
    if given.shape[-1] < 2:
        raise InvalidInput(field, "needs a column for each of at least two classes; send [1 - p, p]")
    if given.shape[-1] != classes:
        raise InvalidInput(
            field, f"has {given.shape[-1]} columns for {classes} classes; name them in `classes`"
        )
    dtype = np.float64 if given.dtype == np.float64 else np.float32

    def rescale(span: slice) -> Floats:
        block: Floats = np.asarray(given[span], dtype)
        with np.errstate(all="ignore"):
            sums = np.einsum("...k->...", block)
        lowest = block.min(initial=0)
        if not (lowest >= LOWEST_PROBABILITY and np.abs(sums - 1).max(initial=0) <= _sum_tolerance(classes)):
            raise _not_probabilities(block, sums, field, span.start)
        if lowest < 0:
            block = np.maximum(block, 0)
            sums = block.sum(axis=-1)
        block = block / sums[..., None]
        return block if ndim == 2 else np.asarray(block.mean(axis=1))

    return map_rows(rescale, rows, int(np.prod(given.shape[1:])), run)


def _sum_tolerance(classes: int) -> float:
    """Room for probabilities that were rounded to two decimals, each by up to 0.005."""
    return min(max(0.005 * classes, 0.025), 0.095)


def _not_probabilities(block: Floats, sums: Floats, field: str, first_row: int) -> InvalidInput:
    tolerance = _sum_tolerance(block.shape[-1])
    out_of_range = ~((block >= LOWEST_PROBABILITY) & (block <= 1 + tolerance))
    place = tuple(np.argwhere(out_of_range.any(axis=-1) | (np.abs(sums - 1) > tolerance))[0])
    row, where = first_row + place[0], "{place}" + "".join(f", member {member}" for member in place[1:])
    for column in np.flatnonzero(out_of_range[place])[:1]:
        problem = where + " is {value}; send probabilities, not logits or scores"
        return InvalidInput(field, problem, row=row, column=column, value=shown(block[place][column]))
    return InvalidInput(field, where + " sums to {value}, not to 1", row=row, value=shown(sums[place]))
