"""Weighs members by their held-out scores. The probabilities are softmax(sum_m weight_m scores_m), so one
fit both combines and calibrates. Its priors decide while the labels are too few to.
"""

import numpy as np
from scipy.optimize import minimize, nnls

from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import LOWEST_EXPONENT
from querypick.strategies.run import Run

TOTAL_SPREAD = 0.3  # of the logarithm of the members' total weight
EVENNESS = 3.0  # in nats, the price of giving one member all of that total
HINT_WEIGHT = 0.5  # expected, give or take as much
LEAST_WEIGHT = 1e-4
LEAST_SHARE = 0.03
EVENNESS_OF_VALUES = 2.0  # the same price, in rows' worth of squared error
# Weights flatter the few rows that they were fitted to. So many labels halve the discount for that.
DISCOUNT, DISCOUNT_LABELS = 0.2, 200


def stacked_weights(scores: Floats, truth: Indices, members: int, run: Run) -> Floats:
    """A weight for each rows x classes table of `scores`: `members` of held-out scores, and then any hints.

    A member with next to no share gets 0, so that nobody waits for its scores.
    """
    tables, rows, classes = scores.shape
    flat = scores.reshape(tables, rows * classes)
    own = scores[:, np.arange(rows), truth].sum(axis=1, dtype=np.float64)
    usual_total = 1 + 2 * np.log2(classes)

    def objective(weights: Floats) -> tuple[float, Floats]:
        run.check()
        logits = (weights.astype(np.float32) @ flat).reshape(rows, classes)
        highest = logits.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logits - highest, LOWEST_EXPONENT))
        sums = odds.sum(axis=1, keepdims=True)
        loss = (np.log(sums) + highest).sum(dtype=np.float64) - weights @ own
        total, hints = weights[:members].sum(), weights[members:] / HINT_WEIGHT - 1
        shares, excess = weights[:members] / total, np.log(total / usual_total) / TOTAL_SPREAD
        loss += EVENNESS * shares @ shares + (excess**2 + hints @ hints) / 2
        pull = (2 * EVENNESS * (shares - shares @ shares) + excess / TOTAL_SPREAD) / total
        return float(loss), flat @ (odds / sums).ravel() - own + np.r_[pull, hints / HINT_WEIGHT]

    weights = np.full(tables, HINT_WEIGHT)
    if members:
        weights[:members] = usual_total / members
        settings = {"bounds": [(LEAST_WEIGHT, None)] * tables, "options": {"ftol": 1e-6}}
        weights = minimize(objective, weights, jac=True, method="L-BFGS-B", **settings).x
        weights[:members] *= weights[:members] >= LEAST_SHARE * weights[:members].sum()
    return np.asarray(weights * (1 - DISCOUNT / (1 + rows / DISCOUNT_LABELS)), np.float32)


def convex_weights(residuals: Floats) -> Floats:
    """Shares that sum to 1, for the columns of held-out `residuals`, whose mix has the least squared error.

    This is stacked regression (Breiman 1996). The residuals are in units of the best member's error.
    """
    members = residuals.shape[1]
    # The objective is homogeneous, so asking for a sum near 1 and rescaling gives the constrained optimum.
    system = np.vstack([residuals, EVENNESS_OF_VALUES**0.5 * np.eye(members), np.ones(members)])
    weights = nnls(system, np.arange(len(system)) == len(system) - 1)[0]
    weights *= weights >= LEAST_SHARE * weights.sum()
    return np.asarray(weights / weights.sum())
