"""The default strategy."""

import numpy as np

from querypick.strategies.base import Selection, Strategy
from querypick.strategies.coverage import cover_greedily
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run


class Auto(Strategy):
    """Covers the uncertain rows, or all rows while there is no model. The score is the coverage gained."""

    name = "auto"
    summary = "The default: covers what the model is unsure of, and what no label has reached"

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        weights = 1 - pool.margins if pool.has_model else np.ones(pool.size)
        return cover_greedily(pool, batch_size, weights, 1.0)
