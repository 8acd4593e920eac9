"""What a caller sends about labels and a model, and the checks that several kinds of label share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from querypick.common.choices import ClassifierName, Task
from querypick.common.errors import InvalidInput
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Matrix
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.run import Run
from querypick.strategies.space.moments import shown

LOWEST_PROBABILITY = -1e-6  # 1 - p - q can round to just under 0


@dataclass(frozen=True, kw_only=True)
class Sent:
    """The part of a query whose meaning depends on the kind of label. Nothing is checked yet."""

    labeled: Matrix | None = None
    task: Task = "classification"
    labels: Labels | None = None
    classes: Sequence[str] = ()  # the names of the classes or tags; by default, their positions
    class_count: int = 0  # 0: from the probabilities, or else the labels
    probabilities: Floats | None = None
    labeled_probabilities: Floats | None = None
    member_probabilities: Floats | None = None  # rows x members x classes
    previous_predictions: Indices | None = None  # -1 where unknown
    model_labels: Indices | None = None
    model_confidence: Floats | None = None
    labeled_model_labels: Indices | None = None
    labeled_model_confidence: Floats | None = None
    model_values: Floats | None = None
    model_spread: Floats | None = None  # a standard deviation
    labeled_model_values: Floats | None = None
    labeled_model_spread: Floats | None = None
    member_values: Floats | None = None  # rows x members
    item_probabilities: Floats | None = None  # all items x classes, row after row
    item_counts: Indices | None = None  # for each row
    label_votes: Floats | None = None  # labeled rows x classes


class Given(NamedTuple):
    """The caller's model, checked."""

    outputs: Floats | None = None
    labeled_outputs: Floats | None = None
    members: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Work:
    """The shapes of one selection."""

    task: str = "classification"  # the name of the target
    rows: int
    items: int = 0
    labeled_rows: int
    row_width: int  # 0 with probabilities alone
    fitted_columns: int  # those for which a classifier has weights
    classes: int
    members: int  # 0 unless the caller sends an ensemble's probabilities
    batch_size: int
    classifier: ClassifierName | None  # the one that may be fitted
    whole_pool: bool  # whether every row gets a score or a prediction
    threads: int


def check_length(field: str, length: int, needed: int, what: str) -> None:
    if length != needed:
        raise InvalidInput(field, f"has {length} entries for {needed} {what}")


def check_layout(given: Floats, field: str, rows: int, columns: str, ndim: int) -> None:
    if given.ndim != ndim or 0 in given.shape[1:]:
        layout = f"rows x {columns}" if ndim == 2 else f"rows x members x {columns}"
        raise InvalidInput(field, f"must be {layout}, but its shape is {given.shape}")
    if len(given) != rows:
        raise InvalidInput(field, f"has {len(given)} rows, but {rows} are needed, one for each sample")


def given_probabilities(
    sent: Sent,
    checked: Callable[[Floats | None, str, int, int, Run, int], Floats | None],
    size: int,
    label_count: int,
    classes: int,
    run: Run,
) -> Given:
    """The three fields of probabilities, each through `checked`. Members alone give their mean."""
    members = sent.member_probabilities
    consensus = checked(members, "member_probabilities", size, classes, run, 3)
    given = checked(sent.probabilities, "probabilities", size, classes, run, 2)
    if given is None:
        given = consensus
    labeled = checked(sent.labeled_probabilities, "labeled_probabilities", label_count, classes, run, 2)
    if labeled is not None and given is None:
        raise InvalidInput("labeled_probabilities", "need `probabilities` from the same model beside them")
    return Given(given, labeled, members)


def checked_probabilities(
    given: Floats | None, field: str, rows: int, classes: int, run: Run, ndim: int = 2
) -> Floats | None:
    """A copy whose rows sum to exactly 1. Of members, only their mean is kept."""
    if given is None:
        return None
    check_layout(given, field, rows, "classes", ndim)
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
        if not are_probabilities(lowest, sums, classes):
            raise not_probabilities(block, sums, field, span.start)
        if lowest < 0:
            block = np.maximum(block, 0)
            sums = block.sum(axis=-1)
        block = block / sums[..., None]
        return block if ndim == 2 else np.asarray(block.mean(axis=1))

    return map_rows(rescale, rows, int(np.prod(given.shape[1:])), run)


def are_probabilities(lowest: float, sums: Floats, classes: int) -> bool:
    """Judged by the lowest entry and each row's sum. NaN fails."""
    return bool(lowest >= LOWEST_PROBABILITY and np.abs(sums - 1).max(initial=0) <= _sum_tolerance(classes))


def _sum_tolerance(classes: int) -> float:
    """Room for probabilities that were rounded to two decimals, each by up to 0.005."""
    return min(max(0.005 * classes, 0.025), 0.095)


def not_probabilities(block: Floats, sums: Floats, field: str, first_row: int) -> InvalidInput:
    tolerance = _sum_tolerance(block.shape[-1])
    out_of_range = ~((block >= LOWEST_PROBABILITY) & (block <= 1 + tolerance))
    place = tuple(np.argwhere(out_of_range.any(axis=-1) | (np.abs(sums - 1) > tolerance))[0])
    row, where = first_row + place[0], "{place}" + "".join(f", member {member}" for member in place[1:])
    for column in np.flatnonzero(out_of_range[place])[:1]:
        problem = where + " is {value}; send probabilities, not logits or scores"
        return InvalidInput(field, problem, row=row, column=column, value=shown(block[place][column]))
    return InvalidInput(field, where + " sums to {value}, not to 1", row=row, value=shown(sums[place]))
