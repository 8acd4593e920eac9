"""Maps of the rows that are fitted to the landmarks, and so need no labels."""

from functools import partial

import numpy as np
from scipy import sparse

from querypick.strategies.models.classifiers import MAX_ZOOM
from querypick.strategies.models.linear import narrowing
from querypick.strategies.models.ridge import View, evenly
from querypick.strategies.numerics.arrays import Floats, Indices, Mask, Matrix
from querypick.strategies.numerics.blocks import squared_norms, stack

TYPICAL_ROWS = 1024
EMBEDDING_COLUMNS = 32
TINY = 1e-12


def unchanged(rows: Matrix) -> Matrix:
    return rows


def varying_columns(nodes: Matrix) -> Indices:
    """Of dense nodes; at least one."""
    spreads = np.ptp(nodes, axis=0)
    return np.flatnonzero(spreads) if spreads.any() else np.zeros(1, np.intp)


def in_use(nodes: Matrix, labeled: Matrix) -> View:
    """The columns that tell some of these rows apart, `scaled`."""
    rows = stack(nodes, labeled)
    if sparse.issparse(rows):
        return scaled(narrowing(rows), nodes)
    return scaled(partial(np.take, indices=varying_columns(rows), axis=1), nodes)


def scaled(view: View, nodes: Matrix, spread: float = 1.0) -> View:
    """`view`, scaled so that the median node lies `spread` from the centre. Outliers have no say."""
    rows = view(_typical(nodes))
    if sparse.issparse(rows):
        centre = rows.mean(axis=0)
        squares = squared_norms(rows) - 2 * (rows @ centre) + centre @ centre
    else:
        squares = squared_norms(rows - np.median(rows, axis=0))
    apart = squares[squares > 0]
    factor = np.float32(min(spread / np.sqrt(np.median(apart)), MAX_ZOOM) if len(apart) else 1)
    return lambda rows: view(rows) * factor


def short_tailed(nodes: Floats) -> View:
    """Draws in each column's tails with asinh, as a logarithm would, and keeps its spread."""
    rows = _typical(nodes)
    centre = np.median(rows, axis=0)
    rates = 2 / np.maximum(np.abs(rows - centre).mean(axis=0), TINY)
    short = np.arcsinh((rows - centre) * rates)
    mean, factors = short.mean(axis=0), rows.std(axis=0) / np.maximum(short.std(axis=0), TINY)
    return lambda rows: (np.arcsinh((rows - centre) * rates) - mean) * factors


def embedded_groups(nodes: Floats, groups: Indices) -> Mask:
    """The groups of many columns that are no indicators, which take only two values."""
    rows = _typical(nodes)
    graded = ((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).any(axis=0)
    return np.asarray(np.bincount(groups, graded) >= EMBEDDING_COLUMNS)


def _typical(nodes: Matrix) -> Matrix:
    return nodes[evenly(nodes.shape[0], TYPICAL_ROWS)]
