"""Turns a query into a pool, or says which field is wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from scipy import sparse

from querypick.common.choices import ClassifierName, Scaling
from querypick.common.errors import InvalidInput
from querypick.engine.fallback import check_features, check_task
from querypick.engine.query import Query, is_table
from querypick.strategies.models.graph import landmarks
from querypick.strategies.models.relevance import group_factors
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Matrix
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.space.order import labeled_order
from querypick.strategies.space.scaling import Space, normalise
from querypick.strategies.targets import TARGETS, target_of
from querypick.strategies.targets.base import Offer, Target
from querypick.strategies.targets.inputs import Given

# The fields that only some kinds of label read.
_TASK_FIELDS = sorted(
    {field for target in TARGETS.values() for field in target.model_fields + target.other_fields}
)


@dataclass(frozen=True)
class Checked:
    """All of a query but its features, whose cells are checked as they are scaled."""

    target: Target
    size: int
    labels: Labels
    classes: int
    exclude: Indices
    pending: Indices
    given: Given


def check(query: Query, run: Run) -> Checked:
    check_options(query)
    target = target_of(query)
    size = _pool_size(query, target)
    labels, classes = target.check_labels(query)
    _check_labeled(query, len(labels))
    exclude, pending = (
        checked_rows(query.exclude, "exclude", size),
        checked_rows(query.pending, "pending", size),
    )
    given = target.check_model(query, size, labels, classes, run)
    return Checked(target, size, labels, classes, exclude, pending, given)


def label_codes(query: Query) -> Indices | None:
    """Groups of like labels, for weighing a table's columns."""
    target = target_of(query)
    return None if query.labels is None else target.codes(target.check_labels(query)[0])


def make_pool(query: Query, run: Run) -> tuple[Pool, Space]:
    """The pool, and how its features were scaled."""
    checked = check(query, run)
    target, size, labels, given = checked.target, checked.size, checked.labels, checked.given
    features = labeled = None
    codes = target.codes(labels)
    space = Space(np.empty(0), np.empty(0), "none", 1.0, mean=np.empty(0), reach=np.empty(0))
    if query.unlabeled is not None:
        labeled = query.labeled if len(labels) else _no_rows_like(query.unlabeled)
        features, labeled, space = normalise(
            query.unlabeled, labeled, query.scaling, run, labels=codes, overwrite=query.overwrite_features
        )
    classifier, prior, unweighed = query.classifier, None, space
    if query.strategy.needs_single_model:
        classifier = target.single_model(classifier)
    if classifier == "auto" and given.outputs is None:
        if query.class_similarity is not None:
            prior = target.prior([features, labeled], query.class_similarity, query.column_groups, run)
        if query.column_groups is not None and codes is not None:
            space = _weigh_groups(features, labeled, codes, query.column_groups, space, run)
    pool = Pool(
        target=target,
        run=run,
        size=size,
        features=features,
        labeled_features=labeled,
        labels=labels,
        class_count=checked.classes,
        scale=space.scale,
        mean=space.mean,
        varying=space.varying,
        given_outputs=given.outputs,
        given_labeled_outputs=given.labeled_outputs,
        members=given.members,
        item_probabilities=query.item_probabilities,
        item_counts=query.item_counts,
        classifier_name=classifier,
        column_groups=query.column_groups,
        prior=None if prior is None else prior.scores[:size],
        labeled_prior=None if prior is None else prior.scores[size:],
        extend_prior=None if prior is None else _weighed(prior.extend, space.factors / unweighed.factors),
        exclude=checked.exclude,
        pending=checked.pending,
        score_all=query.score_pool,
        has_goal=query.goal is not None,
        omit_masses=query.omit_pool_masses,
    )
    return pool, space


def _weighed(
    extend: Callable[[Matrix, Floats], Floats], factors: Floats
) -> Callable[[Matrix, Floats], Floats]:
    """For features whose groups have been weighed since the prior was found."""
    return lambda features, similarity: extend(features / factors, similarity)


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
    target = target_of(query)
    check_task(query.strategy, target)
    if query.classifier not in target.classifiers:
        raise InvalidInput(
            "classifier", f"{target.name} has no {query.classifier}; use {', '.join(target.classifiers)}"
        )
    for field in _TASK_FIELDS:
        if getattr(query, field) is not None and field not in target.model_fields + target.other_fields:
            tasks = [
                name for name, other in TARGETS.items() if field in other.model_fields + other.other_fields
            ]
            raise InvalidInput(field, f"is for {' and '.join(tasks)}, and has no meaning for {target.name}")


def check_offer(query: Query, offer: Offer, call: str) -> None:
    """Refuses a call that has no meaning for the query's kind of label."""
    if offer not in (target := target_of(query)).offers:
        tasks = ", ".join(name for name, other in TARGETS.items() if offer in other.offers)
        raise InvalidInput(
            target.model_fields[-1], f"{call} has no meaning for {target.name}; it serves {tasks}"
        )


def checked_rows(given: Sequence[int] | Indices, field: str, size: int) -> Indices:
    rows = np.unique(np.asarray(given, np.intp))
    for row in rows[(rows < 0) | (rows >= size)][:1]:
        problem = f"row {{value}} is not in the pool, whose rows are 0 to {size - 1}"
        raise InvalidInput(field, problem, value=str(row))
    return rows


def _no_rows_like(matrix: Matrix) -> Matrix:
    shape = (0, matrix.shape[1])
    return sparse.csr_array(shape) if sparse.issparse(matrix) else np.empty(shape)


def _pool_size(query: Query, target: Target) -> int:
    for field in ("unlabeled", *target.model_fields):
        matrix = getattr(query, field)
        if matrix is None:
            continue
        if not matrix.shape or not matrix.shape[0]:
            raise InvalidInput(field, "the pool is empty; send at least one row")
        if field == "unlabeled" and (matrix.ndim != 2 or not matrix.shape[1]):
            raise InvalidInput(
                field, f"must be rows with at least one column, but its shape is {matrix.shape}"
            )
        if field != "unlabeled" and query.model_labels is None:
            check_features(query.strategy, "unlabeled", target)
        return int(matrix.shape[0])
    raise InvalidInput("unlabeled", f"the pool is empty; send features, or {target.model_fields[0]}")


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
