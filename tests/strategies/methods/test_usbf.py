from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from querypick.strategies.methods import usbf
from querypick.strategies.methods.shared import neighbourhood
from querypick.strategies.methods.shared.belief import Discount
from querypick.strategies.numerics import screening
from querypick.strategies.space import scaling
from tests.strategies.helpers import pick, problem, scale_of


def naive_masses(probabilities, to_labeled, to_other, alpha, beta):
    f, g = np.exp(-alpha * to_labeled), 1 - np.exp(-beta * to_other)
    classes, empty, frame = f[:, None] * probabilities, g * (1 - f), (1 - g) * (1 - f)
    pignistic = (classes + frame[:, None] / probabilities.shape[1]) / (1 - empty[:, None])
    return classes, empty, frame, -(pignistic * np.log(pignistic)).sum(axis=1)


def naive_usbf(unlabeled, labeled, probabilities, count, pending=(), alpha=None, beta=None, eta=None, **_):
    scale = scale_of(unlabeled, labeled)
    alpha, beta = alpha or 3 / scale, beta or 1 / scale
    among_pool = cdist(unlabeled, unlabeled)
    to_labeled = cdist(unlabeled, labeled).min(axis=1)
    to_other = np.minimum(to_labeled, (among_pool + np.diag(np.full(len(unlabeled), np.inf))).min(axis=1))
    for row in pending:
        to_labeled = np.minimum(to_labeled, among_pool[row])
    before = naive_masses(probabilities, to_labeled, to_other, alpha, beta)
    if eta is None:
        lower, upper = np.quantile(np.delete(before[1], list(pending)), [0.25, 0.75])
        eta = upper + 1.5 * (upper - lower)
    barred = (before[1] > eta) | np.isin(np.arange(len(unlabeled)), pending)
    picks, scores = [], []
    for _ in range(count):
        ambiguity = naive_masses(probabilities, to_labeled, to_other, alpha, beta)[3]
        picks.append(np.where(barred, -1, ambiguity).argmax())
        scores.append(ambiguity[picks[-1]])
        barred[picks[-1]] = True
        to_labeled = np.minimum(to_labeled, among_pool[picks[-1]])
    return picks, scores, before, eta


@pytest.mark.parametrize("seed", range(12))
def test_pruned_search_equals_the_naive_one(seed):
    rng = np.random.default_rng(seed)
    data = problem(int(rng.integers(50, 900)), 20, int(rng.integers(1, 30)), int(rng.integers(2, 8)), seed)
    pending = rng.choice(50, seed % 3, replace=False)
    picks, scores, before, eta = naive_usbf(**data, count=15, pending=pending)
    result = pick("usbf", **data, scaling="none", batch_size=15, pending=pending, score_pool=True)
    assert list(result.indices) == picks
    assert result.exact
    assert result.strategy.eta == pytest.approx(eta, abs=1e-5)
    np.testing.assert_allclose(result.scores, scores, atol=1e-5)
    for got, expected in zip([*vars(result.pool_masses).values(), result.pool_scores], before, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)
    assert list(result.pool_outliers) == list(before[1] > eta)


@pytest.mark.parametrize("columns", [3, 12])
def test_a_pool_of_many_blocks_is_pruned_and_still_exact(columns, monkeypatch):
    searched = []
    search = neighbourhood.NeighbourDistance._search
    monkeypatch.setattr(
        neighbourhood.NeighbourDistance,
        "_search",
        lambda self, rows: (searched.extend(rows), search(self, rows))[1],
    )
    data = problem(3000, 40, columns, 2)
    params = {"alpha": 0.8, "beta": 0.3, "eta": 0.45}
    result = pick("usbf", **data, scaling="none", params=params, batch_size=25)
    assert list(result.indices) == naive_usbf(**data, count=25, **params)[0]
    assert len(searched) < 2000


def many_classes(seed):
    """Confident rows, some with a twin so near that it lifts them into the batch."""
    rng = np.random.default_rng(seed)
    data = problem(2500, 40, 48, 10, seed) | {"probabilities": rng.dirichlet(np.full(10, 0.15), 2500)}
    data["unlabeled"][:8] = data["unlabeled"][8:16] + rng.normal(size=(8, 48)) * rng.uniform(0, 0.5, (8, 1))
    return data


@pytest.fixture
def searched(monkeypatch):
    """The rows whose neighbours are searched for, in pools that are small and yet screened."""
    rows, search = [], neighbourhood.NeighbourDistance._search
    monkeypatch.setattr(
        neighbourhood.NeighbourDistance, "_search", lambda self, new: (rows.extend(new), search(self, new))[1]
    )
    for module, name, value in (
        (screening, "LEAST_POINTS", 0),
        (screening, "BLOCK", 256),
        (usbf, "LEAST_RIVALS", 0),
    ):
        monkeypatch.setattr(module, name, value)
    return rows


@pytest.mark.parametrize("seed", range(3))
def test_screening_spares_most_searches_and_keeps_the_naive_batch(seed, searched):
    data, pending = many_classes(seed), [20, 21][:seed]
    result = pick("usbf", **data, scaling="none", params={"eta": 1}, batch_size=20, pending=pending)
    assert list(result.indices) == naive_usbf(**data, count=20, eta=1, pending=pending)[0]
    assert result.exact
    assert result.indices.min() < 16
    assert len(searched) < 700


@pytest.mark.parametrize("exact_rows", [1500, 100_000])
@pytest.mark.parametrize("guess", [-5, 4, 50])
def test_a_wrong_guess_at_the_last_rank_changes_no_pick(guess, exact_rows, searched, monkeypatch):
    monkeypatch.setattr(usbf, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(usbf, "SAMPLED_TARGETS", 1000)
    data = many_classes(0)
    data["unlabeled"][30:40] = data["unlabeled"][40:50]
    monkeypatch.setattr(usbf, "_last_rank", lambda *_: np.inf)
    plain = pick("usbf", **data, batch_size=40)
    monkeypatch.setattr(usbf, "_last_rank", lambda *_: guess)
    assert list(pick("usbf", **data, batch_size=40).indices) == list(plain.indices)


def test_sparse_rows_give_the_naive_batch(monkeypatch):
    monkeypatch.setattr(scaling, "SMALL_SPARSE_CELLS", 0)
    data = problem(200, 20, 60)
    for key in ("unlabeled", "labeled"):
        data[key] *= np.random.default_rng(0).random(data[key].shape) < 0.2
    stored = data | {key: sparse.csr_array(data[key]) for key in ("unlabeled", "labeled")}
    assert list(pick("usbf", **stored, scaling="none").indices) == naive_usbf(**data, count=10)[0]


@pytest.mark.parametrize("to_labeled", [0.01, 1, 10, 30, 100])
def test_rank_is_right_where_the_ambiguity_rounds_to_its_maximum(to_labeled):
    with localcontext(prec=300):
        f, lonely = Decimal(-3 * to_labeled).exp(), Decimal("-0.5").exp()
        w = f / (f + lonely * (1 - f))
        pignistic = [w * Decimal(p) + (1 - w) / 3 for p in ("0.7", "0.3", "0")]
        expected = -(Decimal(3).ln() + sum(p * p.ln() for p in pignistic)).ln()
    rank = Discount().rank(np.array([[0.7, 0.3, 0]]), np.array([to_labeled]), np.array([0.5]))
    assert rank[0] == pytest.approx(float(expected), rel=1e-7)


def test_the_papers_rates_on_unscaled_features_do_not_tie():
    rows = [[1000], [1001], [3000], [3001], [1900], [1901]]
    given = {"labeled": [[0], [1]], "labels": [0, 1], "probabilities": [[0.9, 0.1]] * 6}
    result = pick("usbf", rows, **given, params={"alpha": 1, "beta": 1, "eta": 1}, batch_size=2)
    assert list(result.indices) == [3, 4]  # all else being equal, the farthest from any label


@pytest.mark.parametrize("copies", [1, 2])
def test_planted_outliers_are_barred_also_when_every_other_row_has_a_twin(copies):
    data = problem(200, classes=2)
    planted = 30 * np.eye(4)
    data["unlabeled"] = np.vstack([planted, np.repeat(data["unlabeled"], copies, axis=0)])
    data["probabilities"] = np.vstack(
        [np.full((4, 2), 0.5), np.repeat(data["probabilities"], copies, axis=0)]
    )
    result = pick("usbf", **data, scaling="none", score_pool=True)
    assert result.pool_outliers[:4].all()
    assert result.pool_outliers.mean() < 0.1
    assert result.indices.min() >= 4


def test_rows_without_a_twin_are_not_all_outliers():
    data = problem(200)
    repeats = np.where(np.arange(200) < 40, 1, 4)
    data |= {key: np.repeat(data[key], repeats, axis=0) for key in ("unlabeled", "probabilities")}
    assert pick("usbf", **data, score_pool=True).pool_outliers[:40].mean() < 0.2


def test_a_rare_class_in_a_sparse_region_is_picked():
    data = problem(490, classes=2)
    data["unlabeled"] = np.vstack([8 + np.random.default_rng(1).normal(size=(10, 4)), data["unlabeled"]])
    data["probabilities"] = np.vstack([np.tile([0.95, 0.05], (10, 1)), data["probabilities"]])
    assert pick("usbf", **data).indices.min() < 10


def test_the_mildest_outliers_fill_the_batch():
    result = pick("usbf", **problem(30), params={"eta": 0}, batch_size=5, score_pool=True)
    assert list(result.indices) == list(np.argsort(result.pool_masses.empty)[:5])
    assert any("outliers" in warning for warning in result.warnings)


def test_a_large_pool_caps_its_search_unless_asked_for_exact(monkeypatch):
    monkeypatch.setattr(usbf, "EXACT_ROWS", 300)
    monkeypatch.setattr(usbf, "SAMPLED_TARGETS", 200)
    data = problem(600)
    capped, exact = (pick("usbf", **data, scaling="none", params={"exact": flag}) for flag in (False, True))
    assert (capped.exact, exact.exact) == (False, True)
    assert list(exact.indices) == naive_usbf(**data, count=10)[0]
    assert len(set(capped.indices) & set(exact.indices)) >= 5
