"""Ridge regression on classes or numbers, whose leave-one-out scores have a closed form.

With G = (K + penalty I)^-1 and weights a = G y, row i left out scores y_i - a_i / G_ii (Rasmussen and
Williams 2006, eq. 5.12). On a fixed basis it scores y_i - (y_i - f_i) / (1 - h_i), h_i being its leverage.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse

from querypick.strategies.models.member import Member, response_count, responses
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Matrix
from querypick.strategies.numerics.blocks import LOWEST_EXPONENT, Points, inner, spans, squared_distances
from querypick.strategies.run import Run

View: TypeAlias = Callable[[Matrix], Matrix]  # rows as one member sees them
Kernel: TypeAlias = Callable[[Points, Points], Floats]

MAX_CENTRES = 2048  # bounds every matrix that is inverted
INTERCEPT = 0.3  # the prior variance of a class's mean score, which is added to every kernel
JITTER = 1e-4
BASIS_ROWS = 2048


def matern(left: Points, right: Points) -> Floats:
    """The Matern 3/2 kernel, (1 + r) exp(-r)."""
    exponent = squared_distances(left, right)
    np.sqrt(np.clip(exponent, 0, LOWEST_EXPONENT**2, out=exponent), out=exponent)
    np.negative(exponent, out=exponent)
    kernel = np.exp(exponent)
    kernel *= np.subtract(1, exponent, out=exponent)
    return kernel


def linear(left: Points, right: Points) -> Floats:
    return inner(left.values, right.values)


def kernel_ridge(
    kernel: Kernel, view: View, labeled: Matrix, labels: Labels, penalty: float, run: Run
) -> Member:
    """Exact up to `MAX_CENTRES` labels. Past that, all labels are fitted on so many of the rows' kernels."""
    centres = Points.of(view(labeled[evenly(len(labels), MAX_CENTRES)]))
    precise = Points.of(centres.values.astype(np.float64))
    gram = kernel(precise, precise) + INTERCEPT
    run.check()

    def basis(rows: Matrix) -> Floats:
        values = kernel(Points.of(view(rows)), centres)
        values += np.float32(INTERCEPT)
        return values

    if len(centres) < len(labels):
        gram[np.diag_indices_from(gram)] += JITTER
        return _on_basis(basis, labeled, labels, penalty * gram, run)
    targets = responses(labels, response_count(labels))
    gram[np.diag_indices_from(gram)] += penalty
    root = inverse_root(gram)
    weights = root.T @ (root @ targets)
    left_out = (targets - weights / np.einsum("ij,ij->j", root, root)[:, None]).astype(np.float32)
    single = weights.astype(np.float32)
    return Member(lambda rows: basis(rows) @ single, lambda rows: left_out[rows])


def linear_ridge(view: View, labeled: Matrix, labels: Labels, penalty: float, run: Run) -> Member:
    """Solved for the columns or for the rows, whichever are fewer."""
    columns = labeled.shape[1]
    if len(labels) <= columns:
        return kernel_ridge(linear, view, labeled, labels, penalty, run)

    def basis(rows: Matrix) -> Floats:
        values = view(rows)
        constant = np.full(rows.shape[0], INTERCEPT**0.5, np.float32)
        return np.column_stack([values.toarray() if sparse.issparse(values) else values, constant])

    return _on_basis(basis, labeled, labels, penalty * np.eye(columns + 1), run)


def _on_basis(basis: View, labeled: Matrix, labels: Labels, penalties: Floats, run: Run) -> Member:
    """Minimises |basis(labeled) w - y|^2 + w' penalties w."""
    count = response_count(labels)
    normal, moments = penalties, np.zeros((len(penalties), count))

    def sums(span: slice) -> tuple[Floats, Floats]:
        values = basis(labeled[span]).astype(np.float64)
        return values.T @ values, values.T @ responses(labels[span], count)

    blocks = spans(len(labels), 1, BASIS_ROWS)
    for group in spans(len(blocks), 1, run.threads):
        for square, product in run.map(sums, blocks[group]):
            normal += square
            moments += product
    root = inverse_root(normal)
    weights = (root.T @ (root @ moments)).astype(np.float32)
    root = root.astype(np.float32)

    def held_out(rows: Indices) -> Floats:
        values, targets = basis(labeled[rows]), responses(labels[rows], count)
        leverages = np.square(values @ root.T).sum(axis=1, keepdims=True)
        return np.asarray(targets - (targets - values @ weights) / np.maximum(1 - leverages, JITTER))

    return Member(lambda rows: basis(rows) @ weights, held_out)


def inverse_root(matrix: Floats) -> Floats:
    """The lower triangular R with R'R = matrix^-1. Overwrites `matrix`, which is positive definite."""
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def evenly(rows: int, most: int) -> Indices:
    """At most `most` evenly spaced positions among `rows`."""
    return np.arange(min(rows, most)) * rows // max(min(rows, most), 1)
