"""Checks the values that a caller sends, and puts the caller's model in the form of the server's."""

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.strategies.models.intervals import LEAST_ERRORS, NORMAL, Calibration
from querypick.strategies.models.warping import Standard
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.run import Run
from querypick.strategies.space.moments import shown
from querypick.strategies.targets.inputs import Given, Sent, check_length

LARGEST = 1e300  # leaves room for differences and intervals
MEMORISED = 1e-6  # of the labels' spread: errors this small are not those of held-out predictions


def checked_values(given: Floats, field: str, ndim: int = 1) -> Floats:
    if given.ndim != ndim or 0 in given.shape[1:]:
        layout = "one number for each row" if ndim == 1 else "rows x members"
        raise InvalidInput(field, f"must be {layout}, but its shape is {given.shape}")
    values = given if ndim == 2 and given.dtype.kind == "f" else given.astype(np.float64)
    for place in np.argwhere(~(np.abs(values) <= np.float64(LARGEST)))[:1]:
        value = values[tuple(place)]
        need = f"at most {LARGEST:g} in size" if np.isfinite(value) else "a finite number"
        problem = f"{{place}} is {{value}}, but must be {need}"
        column = place[1] if ndim == 2 else None
        raise InvalidInput(field, problem, row=place[0], column=column, value=shown(value))
    return values


def checked_labels(sent: Sent) -> Floats:
    return checked_values(np.asarray(() if sent.labels is None else sent.labels), "labels")


def checked_predictions(sent: Sent, prefix: str, rows: int, what: str) -> tuple[Floats | None, Floats | None]:
    """The fields `model_values` and `model_spread`, with this prefix."""

    def checked(field: str) -> Floats | None:
        if (given := getattr(sent, field)) is None:
            return None
        values = checked_values(given, field)
        check_length(field, len(values), rows, what)
        return values

    values, spread = checked(f"{prefix}model_values"), checked(f"{prefix}model_spread")
    if spread is not None:
        for row in np.flatnonzero(spread < 0)[:1]:
            problem = "{place} is {value}, but a spread is a standard deviation, and cannot be negative"
            raise InvalidInput(f"{prefix}model_spread", problem, row=row, value=shown(spread[row]))
    if prefix and values is None and spread is not None:
        raise InvalidInput(f"{prefix}model_spread", f"needs `{prefix}model_values` beside it")
    return values, spread


def given_model(sent: Sent, size: int, labels: Floats, run: Run) -> Given:
    """Members stand in for the values or the spread that were not sent."""
    values, spread = checked_predictions(sent, "", size, "unlabeled rows")
    held_out, held_out_spread = checked_predictions(sent, "labeled_", len(labels), "labels")
    members = sent.member_values
    if members is not None:
        members = checked_values(members, "member_values", ndim=2)
        check_length("member_values", len(members), size, "unlabeled rows")
        if members.shape[1] < 2:
            raise InvalidInput("member_values", "needs two members or more; for one, send `model_values`")
        means, deviations = member_moments(members, run).T
        values, spread = means if values is None else values, deviations if spread is None else spread
    if values is None:
        if held_out is not None:
            raise InvalidInput("labeled_model_values", "need `model_values` from the same model beside them")
        return Given(None if spread is None else spread[:, None])
    if spread is None and held_out_spread is not None:
        raise InvalidInput("labeled_model_spread", "needs `model_spread` from the same model beside it")
    return Given(_outputs(values, spread, labels, held_out, held_out_spread), None, members)


def member_moments(members: Floats, run: Run) -> Floats:
    """Rows x 2: the members' mean and standard deviation."""

    def moments(span: slice) -> Floats:
        block = members[span].astype(np.float64)
        means = block.mean(axis=1)
        return np.column_stack(
            [means, np.hypot.reduce(block - means[:, None], axis=1) / block.shape[1] ** 0.5]
        )

    return map_rows(moments, len(members), members.shape[1], run)


def with_floor(spread: Floats, among: Floats) -> Floats:
    """A spread that errors can be divided by: no model is taken at its word that a row is certain."""
    return np.maximum(spread, 0.1 * np.median(among[among > 0])) if among.any() else np.ones(len(spread))


def _outputs(
    values: Floats,
    spread: Floats | None,
    labels: Floats,
    held_out: Floats | None,
    held_out_spread: Floats | None,
) -> Floats:
    """With enough held-out errors, those set the intervals' size. Otherwise a spread is a normal's."""
    scales, calibration = spread, NORMAL
    if held_out is not None and len(labels) >= LEAST_ERRORS:
        errors = labels - held_out
        if np.quantile(np.abs(errors), 0.9) > MEMORISED * Standard.fit(labels).unit:
            if spread is None:
                scales = np.ones(len(values))
            elif held_out_spread is None:
                scales = with_floor(spread, spread)
                errors = errors / np.median(scales)
            else:
                scales = with_floor(spread, held_out_spread)
                errors = errors / with_floor(held_out_spread, held_out_spread)
            calibration = Calibration.fit(errors)
    columns = [np.zeros(len(values)) if spread is None else spread, values]
    if scales is not None:
        reach = calibration.bound * scales
        columns += [values - reach, values + reach, np.full(len(values), calibration.shape)]
    return np.column_stack(columns)
