"""The distances under which numeric labels vary smoothly: a Matern process's length scales, and its noise."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from querypick.strategies.models.relevance import MAX_ROWS, NOISE, RATE, Evidence, likeliest_logs
from querypick.strategies.models.ridge import evenly
from querypick.strategies.numerics.arrays import Floats, Matrix
from querypick.strategies.numerics.blocks import inner
from querypick.strategies.run import Run

MAX_WEIGHED_COLUMNS = 256  # wider rows are embeddings or words, whose columns count alike
FREEDOM = 1.5
STEPS = 15
LEAST_NOISE = 1e-3  # the kernel is applied in float32


@dataclass(frozen=True)
class Metric:
    factors: Floats  # for each column, or one number for all
    noise: float  # the variance, as a share of the signal's

    def __call__(self, rows: Matrix) -> Matrix:
        return rows * self.factors


def weighs_columns(rows: Matrix) -> bool:
    return not sparse.issparse(rows) and rows.shape[1] <= MAX_WEIGHED_COLUMNS


def learned_metric(rows: Matrix, values: Floats, run: Run) -> Metric:
    """By the marginal likelihood of at most `MAX_ROWS` of the rows, which lie about 1 from their centre."""
    chosen = evenly(len(values), MAX_ROWS)
    rows, values, each = rows[chosen], values[chosen], weighs_columns(rows)
    if not each:
        # Coordinates in the span of the rows keep their distances, in few and dense columns.
        precise = rows.astype(np.float64)
        squares, axes = np.linalg.eigh(inner(precise, precise))
        rows = axes * np.sqrt(np.maximum(squares, 0))
    groups = np.arange(rows.shape[1]) * each
    expected = np.zeros(rows.shape[1] if each else 1)
    logs = likeliest_logs(Evidence(rows, values[:, None], groups), expected, FREEDOM, STEPS, run)
    factors = np.sqrt(RATE * np.exp(logs[:-2] + logs[-2])).astype(np.float32)
    return Metric(factors if each else factors[0], max(NOISE * float(np.exp(logs[-1])), LEAST_NOISE))
