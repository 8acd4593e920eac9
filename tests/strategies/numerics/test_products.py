import numpy as np
import pytest
from scipy import sparse

from querypick.strategies.numerics.blocks import Points, inner, squared_distances, squared_norms
from querypick.strategies.numerics.measures import lead
from querypick.strategies.space.copies import among
from querypick.strategies.space.sphere import UnitSphere


def words(rows, seed):
    """A few common columns, many rare ones, and empty rows at both ends."""
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(rows, 200)) * (rng.random((rows, 200)) < 1 / np.arange(1, 201))
    dense[[0, -1]] = 0
    return dense


@pytest.mark.parametrize(("left_rows", "right_rows"), [(3, 400), (400, 3), (300, 400)])
def test_sparse_rows_give_the_dense_products_and_are_left_as_they_were(left_rows, right_rows):
    left, right = words(left_rows, 0), words(right_rows, 1)
    stored = sparse.csr_array(left), sparse.csr_array(right)
    np.testing.assert_allclose(inner(*stored), left @ right.T, atol=1e-12)
    np.testing.assert_allclose(inner(stored[0], stored[1].tocsc()), left @ right.T, atol=1e-12)
    np.testing.assert_allclose(squared_norms(stored[0]), np.square(left).sum(axis=1))
    expected = np.square(left[:20, None] - right).sum(axis=2)
    np.testing.assert_allclose(squared_distances(*map(Points.of, stored))[:20], expected, atol=1e-12)
    np.testing.assert_array_equal(stored[1].toarray(), right)


def test_sparse_rows_map_to_the_sphere_as_dense_ones_do():
    rows = words(30, 0)
    mapped = UnitSphere(None, 0.5)(Points.of(sparse.csr_array(rows)))
    expected = UnitSphere(np.zeros(200), 0.5)(Points.of(rows))
    np.testing.assert_allclose(mapped.values.toarray(), expected.values)


@pytest.mark.parametrize("shape", [(5, 2), (5, 7), (900, 2), (900, 7)])
def test_the_lead_is_the_highest_less_the_second(shape):
    values = np.random.default_rng(0).integers(-5, 5, shape).astype(np.float32)
    given = values.copy()
    np.testing.assert_array_equal(lead(given), [sorted(row)[-1] - sorted(row)[-2] for row in values])
    np.testing.assert_array_equal(given, values)


@pytest.mark.parametrize("highest", [3000, 2**64])
def test_among_agrees_with_numpy(highest):
    hashes = np.random.default_rng(0).integers(highest, size=5000, dtype=np.uint64)
    others = np.concatenate([hashes[::50], hashes[1::50] ^ np.uint64(1)])
    np.testing.assert_array_equal(among(hashes, others), np.isin(hashes, others))
