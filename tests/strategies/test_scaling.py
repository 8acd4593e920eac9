import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from querypick.strategies import Run
from querypick.strategies.scaling import normalise
from tests.strategies.helpers import pick, problem, scale_of

SPACES = {
    "table": (lambda: load_wine().data, "standard"),
    "wide table": (lambda: np.tile(load_breast_cancer().data, 5), "standard"),
    "pixels": (lambda: load_digits().data, "none"),
    "components": (lambda: PCA(40).fit_transform(load_digits().data), "none"),
    "embeddings": (lambda: np.random.default_rng(0).normal(size=(50, 384)), "none"),
}


@pytest.mark.parametrize("kind", SPACES)
def test_auto_standardises_unlike_units_only(kind):
    load, expected = SPACES[kind]
    assert pick("random", load() * 1000 + 5).scaling == expected


@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_features_are_the_scaled_ones_over_the_scale(scaling):
    rows = load_wine().data
    expected = StandardScaler().fit_transform(rows) if scaling == "standard" else rows
    unlabeled, labeled, space = normalise(rows[:150], rows[150:], scaling, Run())
    assert space.scale == pytest.approx(scale_of(expected))
    got = np.vstack([unlabeled, labeled])
    np.testing.assert_allclose(got - got[0], (expected - expected[0]) / space.scale, atol=1e-5)


def test_one_wild_value_does_not_round_the_other_rows_together():
    data = problem()
    data["unlabeled"][0] = 1e12
    assert not any("copies" in note for note in pick("margin", **data, batch_size=60).warnings)
