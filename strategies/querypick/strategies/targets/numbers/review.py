"""How likely each value is to be a mistake, given a prediction that did not see it."""

import numpy as np
from scipy.special import expit

from querypick.common.errors import InvalidInput
from querypick.strategies.models.regressor import HIGH, LOW, VALUE, Regressor
from querypick.strategies.models.warping import Standard
from querypick.strategies.numerics.arrays import Floats, Matrix
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Reviewing, Suspicion
from querypick.strategies.targets.inputs import Sent, check_length
from querypick.strategies.targets.numbers.given import checked_labels, checked_predictions, with_floor

LEAST_LABELS = 3
MISTAKES = 0.05  # their share, before the errors are seen
BREADTH = 5.0  # of a mistake, in usual errors
MEDIAN_OF_T = 0.741  # the median size of Student's t with four degrees of freedom
FITS = 3
FENCE = 20.0  # in median deviations: the first fit draws values in to here, so that none can ruin it


def review(sent: Sent, reviewing: Reviewing) -> Suspicion:
    labels = checked_labels(sent)
    if not len(labels):
        raise InvalidInput("labels", "there are none to review")
    suggested, spread = checked_predictions(sent, "labeled_", len(labels), "labels")
    if sent.labeled is not None:
        check_length("labels", len(labels), sent.labeled.shape[0], "rows of `labeled`")
    if suggested is not None:
        content = np.column_stack([labels, suggested]).view(np.float32)
        tickets = reviewing.tickets(np.nan_to_num(content) if sent.labeled is None else sent.labeled)
        scales = np.ones(len(labels)) if spread is None else with_floor(spread, spread)
        return Suspicion(chance_of_mistake((labels - suggested) / scales), suggested, tickets)
    if sent.labeled is None:
        raise InvalidInput("labeled", "is missing; send the labeled rows, or held-out `labeled_model_values`")
    if len(labels) < LEAST_LABELS:
        raise InvalidInput("labels", f"at least {LEAST_LABELS} are needed to judge one by the others")
    tickets = reviewing.tickets(sent.labeled)
    order = np.lexsort((labels, tickets))
    scores, suggested = _from_features(reviewing.rows().features[order], labels[order], reviewing.run)
    places = np.argsort(order)
    return Suspicion(scores[places], suggested[places], tickets)


def chance_of_mistake(errors: Floats) -> Floats:
    """A right value's error is Student's t, scaled to the median error, and a mistake's a broad Cauchy."""
    sizes = np.abs(errors)
    with np.errstate(over="ignore"):
        squares = np.minimum(sizes / _usual(sizes) * MEDIAN_OF_T, 1e100) ** 2
    right = np.log((1 - MISTAKES) * 3 / 8) - 2.5 * np.log1p(squares / 4)
    wrong = np.log(MISTAKES / (np.pi * BREADTH)) - np.log1p(squares / BREADTH**2)
    return np.asarray(expit(wrong - right))


def _usual(sizes: Floats) -> float:
    """The median, unless most are next to 0."""
    return float(max(np.median(sizes), np.quantile(sizes, 0.8) / 4) or sizes.mean() or 1)


def _from_features(features: Matrix, labels: Floats, run: Run) -> tuple[Floats, Floats]:
    """Each further fit learns from predictions in place of the values that the last one took for mistakes."""
    centre = Standard.fit(labels).centre
    reach = FENCE * _usual(np.abs(labels - centre))
    taught = np.clip(labels, centre - reach, centre + reach)
    replaced = taught != labels
    for _ in range(FITS):
        outputs = Regressor(features, taught, run).held_out()
        values = outputs[:, VALUE]
        reaches = np.abs(np.where(labels > values, outputs[:, HIGH], outputs[:, LOW]) - values)
        scores = chance_of_mistake((labels - values) / with_floor(reaches, reaches))
        suspect = scores > 0.5
        if not (suspect | replaced).any():
            break
        taught, replaced = np.where(suspect, values, labels), suspect
    return scores, values
