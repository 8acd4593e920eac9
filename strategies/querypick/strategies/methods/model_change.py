"""Maximum model change (Cai et al.), as in the USBF paper's eq. 7 and 8."""

from typing import Literal

import numpy as np
from pydantic import Field

from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.models.linear import svm_values
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.numerics.measures import lead
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

LEAST_PROBABILITY = 1e-30


class MaxModelChange(DefersOutliers):
    """Picks the rows whose labels would move a linear model most.

    `gradient` scores the expected gradient length, sum_y p_y |p - e_y| |x| / sqrt(2). For two classes that
    is eq. 7, 2 p (1 - p) |x|. `margin` is eq. 8: the score is |x| where |f| < gamma, and elsewhere
    gamma - |f|, so that a short batch is filled from just outside the margin. |f| is half the lead in the
    SVM's decision values, or, for any other model, the log odds of the top class against the second.

    x is measured from the mean of all rows, where the paper leaves the origin to the data. A row's score
    does not depend on the other picks. Cost: one pass over the pool.
    """

    name = "max_model_change"
    summary = "Uncertain rows far from the centre, whose labels would move a linear model most"
    needs_single_model = True

    form: Literal["gradient", "margin"] | None = Field(
        None,
        description="Expected gradient length, or the longest row inside the margin; "
        "unset: `margin` if the classifier is `svm`",
    )
    gamma: float = Field(1.0, gt=0, le=1e6, description="Half the width of the margin, for the `margin` form")

    def is_per_row(self, pool: Pool) -> bool:
        return True

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        has_svm = pool.classifier_name == "svm"
        form = self.form or ("margin" if has_svm else "gradient")
        fits_svm = form == "margin" and has_svm and pool.given_outputs is None
        lengths = np.sqrt(pool.offsets.squared_norms(run), dtype=np.float64) * pool.scale
        if form == "gradient":
            scores = pool.measure(_expected_residual) * lengths
        else:
            values = _svm_leads(pool) if fits_svm else pool.measure(_log_odds)
            scores = np.where(values < self.gamma, lengths, self.gamma - values)
        return Selection(
            *pool.top(scores, batch_size),
            pool_scores=scores,
            resolved={"form": form},
            classifier="svm" if fits_svm else None,
        )


def _expected_residual(probabilities: Floats) -> Floats:
    p = probabilities.astype(np.float64)
    others = np.einsum("ik,ik->i", p, p)[:, None] - p**2
    return np.asarray(np.einsum("ik,ik->i", p, np.sqrt((np.maximum(others, 0) + (1 - p) ** 2) / 2)))


def _log_odds(probabilities: Floats) -> Floats:
    return lead(np.log(np.maximum(probabilities, LEAST_PROBABILITY)))


def _svm_leads(pool: Pool) -> Floats:
    decide = svm_values(pool.labeled_features, pool.label_codes, pool.run)
    width = max(pool.class_count, 32)
    return map_rows(lambda span: lead(decide(pool.features[span])) / 2, pool.size, width, pool.run)
