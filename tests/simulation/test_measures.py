import numpy as np
import pytest
from sklearn.metrics import f1_score, root_mean_squared_error

from querypick.simulation.comparison import Comparison
from querypick.simulation.measures import MEASURES


def test_the_measures_are_scikit_learns():
    rng = np.random.default_rng(0)
    outputs, values = rng.random((2, 50, 4))
    tags = values > [0.3, 0.6, 0.9, 1]
    expected = f1_score(tags, outputs >= 0.5, labels=[0, 1, 2], average="macro")
    assert MEASURES["multilabel"](outputs, tags) == pytest.approx(expected)
    expected = root_mean_squared_error(values[:, 0], outputs[:, 0])
    assert MEASURES["regression"](outputs[:, 0], values[:, 0]) == pytest.approx(expected)


def test_a_lower_error_is_better():
    random = np.array([[8.0, 6, 4, 2]] * 2)
    curves = {"random": random, "good": random / 2, "bad": 2 * random}
    good, _, bad = Comparison([10, 20, 30, 40], curves, MEASURES["regression"]).summaries()
    assert (good.name, good.verdict, bad.verdict, bad.labels_needed) == ("good", "better", "worse", None)
    assert (good.area.mean, good.gain.mean, good.labels_needed) == pytest.approx((2.5, 50, 30))
