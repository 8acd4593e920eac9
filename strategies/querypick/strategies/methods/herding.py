"""MaxHerding and Uncertainty Herding (Bae et al.)."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from querypick.common.choices import ClassifierName
from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.methods.shared.coverage import (
    Demand,
    cover_greedily,
    shortlists_needed,
    uniform_draws,
)
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

HERDING_ROWS = 10_000


class Herding(DefersOutliers):
    """Maximises the mean over rows x of weight(x) max_z k(x, z), z being the labeled and picked rows.

    The score is what a pick adds to that mean. The width stays as given, and the probabilities are
    not recalibrated.
    Cost: the square of the pool. Above 10,000 rows, a seeded sample of that many stands for the pool.
    """

    name = "herding"
    summary = "Rows that together cover the pool best"
    needs_model = False

    weight: Literal["uniform", "uncertainty"] = Field(
        "uniform", description="Cover all rows alike, or each by 1 less its margin"
    )
    width: float = Field(1.0, ge=1e-3, le=1e3, description="RBF kernel width, as a multiple of the scale")

    def can_run(self, pool: Pool) -> bool:
        return self.weight == "uniform" or pool.has_model

    def fits(self, asked_for: ClassifierName, has_probabilities: bool) -> ClassifierName | None:
        return None if has_probabilities or self.weight == "uniform" else self.classifier(asked_for)

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        size = HERDING_ROWS * shortlists_needed(pool, batch_size, HERDING_ROWS)
        rows = pool.sample(np.arange(pool.size), size, "references")
        uniform = self.weight == "uniform"
        weights = np.ones(len(rows)) if uniform else pool.doubts[rows]
        demand = Demand(rows, weights, self.width)
        selection = cover_greedily(pool, demand, batch_size, HERDING_ROWS, uniform_draws(pool, "shortlist"))
        return replace(selection, warnings=self.unused_probabilities(pool) if uniform else ())
