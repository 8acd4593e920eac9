"""From held-out scores to the chance of each tag, and of a whole set of tags.

    log odds of tag t = level_t + slope_t * sum_m weight_m member_mt + sum_h weight_h hint_ht

All tags share the weights, so a rare tag borrows them from the others. Normal priors hold each tag's level
and slope while its labels are few.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from querypick.strategies.numerics.arrays import Floats, Mask
from querypick.strategies.run import Run

# Each is a prior's mean and standard deviation. Scores are in standard deviations.
TOTAL_WEIGHT, WEIGHT_SPREAD = 1.2, 0.25
HINT_WEIGHTS, HINT_SPREAD = (0.0, 0.2, 0.9), 0.25  # the best rival tag, the name, and the name as it fades
LEVEL_SHIFT, LEVEL_SPREAD = -0.4, 1.5  # from the tag's base rate
SLOPE_SPREAD = 0.35
LEAST_WEIGHT, LEAST_SLOPE = 0.03, 0.1  # a few unlucky labels must not leave all rows equal
MOST_LOG_ODDS = 14.0
SET_SPREADS = np.array([0.7, 0.3])  # of the level and slope that correct a set's log odds
LEAST_CHANCE = 1e-6


class TagOdds:
    """Fitted to `tables` x rows x tags of held-out scores: so many `members`, and then hints."""

    def __init__(self, tables: Floats, members: int, truth: Mask, rates: Floats, run: Run) -> None:
        self._members, self._count = members, len(tables)
        hints, tags = len(tables) - members, len(rates)
        sizes = [members, hints, tags, tags]
        means = np.r_[
            np.full(members, TOTAL_WEIGHT / max(members, 1)),
            HINT_WEIGHTS[:hints],
            logit(rates) + LEVEL_SHIFT,
            np.ones(tags),
        ]
        precisions = np.repeat([WEIGHT_SPREAD, HINT_SPREAD, LEVEL_SPREAD, SLOPE_SPREAD], sizes) ** -2.0
        # Steps in units of the posterior's rough spread, or else the rare tags would take hundreds.
        evidence = len(truth) * rates * (1 - rates) / 2
        units = (precisions + np.r_[np.full(len(tables), evidence.sum()), evidence, evidence]) ** -0.5
        signs = np.where(truth, np.float32(-1), np.float32(1))

        def objective(steps: Floats) -> tuple[float, Floats]:
            run.check()
            self._take(means + units * steps)
            blend = np.tensordot(self._weights[:members], tables[:members], 1)
            against = signs * self._log_odds(blend, tables)
            misses = signs * expit(against)
            slopes = np.r_[
                np.tensordot(tables[:members], misses * self._slopes),
                np.tensordot(tables[members:], misses),
                misses.sum(axis=0),
                np.einsum("ij,ij->j", misses, blend),
            ]
            pull = precisions * units * steps
            loss = (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))).sum(dtype=np.float64)
            return float(loss + pull @ (units * steps) / 2), units * (slopes + pull)

        lowest = (np.repeat([LEAST_WEIGHT, -np.inf, -np.inf, LEAST_SLOPE], sizes) - means) / units
        bounds = np.column_stack([lowest, np.full(len(means), np.inf)])
        found = minimize(objective, np.zeros(len(means)), jac=True, bounds=bounds, options={"ftol": 1e-6})
        self._take(means + units * found.x)

    @property
    def shares(self) -> Floats:
        """Of the members' weight."""
        weights = self._weights[: self._members]
        return np.asarray(weights / weights.sum())

    def __call__(self, tables: Floats) -> Floats:
        blend = np.tensordot(self._weights[: self._members], tables[: self._members], 1)
        return np.clip(self._log_odds(blend, tables), -MOST_LOG_ODDS, MOST_LOG_ODDS)

    def _take(self, parameters: Floats) -> None:
        self._weights, rest = np.split(parameters.astype(np.float32), [self._count])
        self._levels, self._slopes = np.split(rest, 2)

    def _log_odds(self, blend: Floats, tables: Floats) -> Floats:
        hinted = np.tensordot(self._weights[self._members :], tables[self._members :], 1)
        return np.asarray(self._levels + self._slopes * blend + hinted)


def base_rates(labels: Mask) -> Floats:
    """Each tag's share of the rows, with up to half a row added, so that none is 0 or 1."""
    rows, tags = labels.shape
    added = min((labels.sum() + 1) / (tags + 1), 0.5)
    return np.asarray((labels.sum(axis=0) + added) / (rows + 1))


class TagSets:
    """A row's likeliest set of tags, and the chance that it is right. Fitted to held-out `chances`.

    Tags are not independent. Where rows are seldom without any, the likeliest tag is predicted even below
    one half, and Platt scaling corrects the product of the tags' chances.
    """

    def __init__(self, chances: Floats, truth: Mask) -> None:
        expected = np.prod(1 - chances, axis=1, dtype=np.float64).sum()
        empty_odds = min(((~truth.any(axis=1)).sum() + 0.5) / (expected + 0.5), 1)
        self._least_alone = empty_odds / (1 + empty_odds)
        cuts = self._cuts(chances)
        odds, right = _log_odds(set_chances(chances, cuts)), ((chances >= cuts) == truth).all(axis=1)

        def objective(line: Floats) -> tuple[float, Floats]:
            fitted, pull = line[0] + (1 + line[1]) * odds, line / SET_SPREADS**2
            misses = expit(fitted) - right
            loss = (np.logaddexp(0, fitted) - right * fitted).sum() + pull @ line / 2
            return float(loss), pull + np.array([misses.sum(), misses @ odds])

        self._line = minimize(objective, np.zeros(2), jac=True, bounds=[(None, None), (-0.8, None)]).x

    def __call__(self, chances: Floats) -> Floats:
        """Rows x 2: the least chance at which a tag is predicted, and the chance that the set is right."""
        cuts = self._cuts(chances)
        odds = self._line[0] + (1 + self._line[1]) * _log_odds(set_chances(chances, cuts))
        return np.column_stack([cuts, expit(odds)]).astype(np.float32)

    def _cuts(self, chances: Floats) -> Floats:
        highest = chances.max(axis=1, keepdims=True)
        return np.where(highest > self._least_alone, np.minimum(highest, 0.5), np.float32(0.5))


def set_chances(chances: Floats, cuts: Floats | float) -> Floats:
    """That a row has just the tags whose chances reach its cut, if tags are independent."""
    each = np.where(chances >= cuts, chances, 1 - chances)
    return np.asarray(np.sort(each, axis=1).prod(axis=1, dtype=np.float64))  # in any order of the tags


def _log_odds(chances: Floats) -> Floats:
    return np.asarray(logit(np.clip(chances, np.finfo(np.float32).tiny, 1 - LEAST_CHANCE)))
