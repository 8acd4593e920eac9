import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from querypick.strategies.methods import herding
from querypick.strategies.numerics.blocks import Points
from querypick.strategies.space.sphere import UnitSphere
from tests.strategies.helpers import pick, problem, scale_of


def naive_cover(rows, covered, weights, width, count, barred=()):
    """Ranked, their gains and every row's first gain, from the whole objective each time."""

    def objective(chosen):
        centres = np.vstack([covered, rows[chosen]])
        return np.mean(
            weights * np.exp(-cdist(rows, centres, "sqeuclidean") / width**2).max(axis=1, initial=0)
        )

    picks, steps = [], []
    for _ in range(count):
        steps.append(np.array([objective([*picks, row]) for row in range(len(rows))]) - objective(picks))
        picks.append(max(set(range(len(rows))) - {*picks, *barred}, key=steps[-1].__getitem__))
    return picks, [step[row] for step, row in zip(steps, picks, strict=True)], steps[0]


@pytest.mark.parametrize("labeled", [0, 3, 40])  # with 40, few cells of a tile count
@pytest.mark.parametrize("weight", ["uniform", "uncertainty"])
def test_herding_equals_the_naive_greedy(labeled, weight):
    data = problem(rows=70, labeled=labeled, seed=labeled)
    ordered = np.sort(data["probabilities"])
    weights = 1 - (ordered[:, -1] - ordered[:, -2]) * (weight == "uncertainty")
    width = 0.8 * scale_of(data["unlabeled"], data["labeled"])
    params = {"weight": weight, "width": 0.8}
    result = pick("herding", **data, params=params, batch_size=4, scaling="none", score_pool=True)
    _, scores, pool_scores = naive_cover(data["unlabeled"], data["labeled"], weights, width, 1)
    # Two rows that gain only from each other tie under equal weights, so compare what the picks are worth.
    assert result.scores[0] == pytest.approx(scores[0], rel=1e-3)
    np.testing.assert_allclose(result.pool_scores, pool_scores, rtol=1e-3, atol=1e-6)
    for step in range(1, 4):
        covered = np.vstack([data["labeled"], data["unlabeled"][result.indices[:step]]])
        gains = naive_cover(data["unlabeled"], covered, weights, width, 1)[2]
        assert result.scores[step] == pytest.approx(gains.max(), rel=1e-3)
        assert gains[result.indices[step]] == pytest.approx(gains.max(), rel=1e-3)


def test_uniform_herding_says_that_it_left_the_probabilities_unread():
    assert any(
        "did not use the probabilities" in warning for warning in pick("herding", **problem()).warnings
    )
    assert not pick("herding", **problem(), params={"weight": "uncertainty"}).warnings


@pytest.mark.parametrize("batch_size", [8, 40])  # 40 takes three shortlists
def test_herding_on_shortlists_reaches_every_cluster(monkeypatch, batch_size):
    monkeypatch.setattr(herding, "HERDING_ROWS", 64)
    rows = np.repeat(np.eye(8), 100, axis=0) + np.random.default_rng(0).normal(size=(800, 8)) / 100
    result = pick("herding", rows, batch_size=batch_size)
    assert not result.exact
    assert len(set(result.indices)) == batch_size
    assert len(set(result.indices[:8] // 100)) == 8
    assert result.scores[8:].sum() < 0.01  # later shortlists know what the earlier ones covered


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("height", [0.25, 500.0])
def test_directions_are_as_far_apart_as_unit_vectors(storage, height):
    rows = np.random.default_rng(0).normal(1, size=(20, 3)).astype(np.float32)
    points = Points.of(storage(rows))
    seen = UnitSphere.fit(points, height)(points).values
    assert sparse.issparse(seen) == (storage is sparse.csr_array)
    assert seen.dtype == np.float32
    lifted = np.c_[rows if sparse.issparse(seen) else rows - rows.mean(axis=0), np.full(20, height)]
    expected = pdist(lifted / np.linalg.norm(lifted, axis=1, keepdims=True))
    np.testing.assert_allclose(pdist(sparse.csr_array(seen).toarray()), expected, rtol=1e-4)
