import numpy as np
import pytest
from scipy.spatial.distance import cdist

from querypick.strategies.numerics import screening
from querypick.strategies.numerics.blocks import Points
from querypick.strategies.run import Run


@pytest.mark.parametrize("target_share", [1, 0.4])
@pytest.mark.parametrize("seed", range(6))
def test_a_clearance_is_the_radius_or_else_just_under_the_nearest_distance(seed, target_share, monkeypatch):
    monkeypatch.setattr(screening, "BLOCK", 128)
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(900, 40)) * rng.uniform(0.05, 0.25, 40)
    for start, gap in ((0, 1e-5), (50, 1e-2), (100, 0.1)):
        rows[start : start + 25] = rows[start + 25 : start + 50] + gap * rng.normal(size=(25, 40))
    if seed % 2:  # a clump, in which no projection clears anything
        rows[-300:] = rows[-1] + 1e-2 * rng.normal(size=(300, 40))
    rows = rng.permutation(rows).astype(np.float32)
    radii = np.maximum(rng.uniform(-0.2, 0.3 + seed / 4, len(rows)), 0)
    is_target = rng.random(len(rows)) < target_share
    distances = cdist(rows, rows) + np.diag(np.full(len(rows), np.inf))

    found = screening.clearances(Points.of(rows), radii, is_target, Run())

    assert (found <= np.minimum(radii, distances[:, is_target].min(axis=1))).all()
    assert (found**2 >= np.minimum(radii, distances.min(axis=1)) ** 2 - 1e-3).all()


def test_small_radii_take_no_full_product(monkeypatch):
    monkeypatch.setattr(screening, "squared_distances", None)
    rows = np.random.default_rng(0).standard_normal((3000, 64), np.float32) / 8
    radii = np.full(len(rows), 0.2)
    found = screening.clearances(Points.of(rows), radii, np.ones(len(rows), bool), Run())
    np.testing.assert_allclose(found, radii)
