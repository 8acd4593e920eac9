import threading

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_digits, make_moons
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from querypick.common.errors import Cancelled
from querypick.engine import Query
from querypick.engine.checks import make_pool
from querypick.strategies import Run, make_strategy
from querypick.strategies.models import ensemble, graph, ridge
from querypick.strategies.models.classifiers import Classifier
from querypick.strategies.models.ensemble import Ensemble
from querypick.strategies.models.prior import class_prior
from querypick.strategies.models.relevance import Evidence, column_factors
from querypick.strategies.models.stacking import stacked_weights
from querypick.strategies.models.views import unchanged
from querypick.strategies.numerics.blocks import Points
from tests.strategies.helpers import pick


def in_units(rows):
    rows = rows - rows.mean(axis=0)
    return (rows / np.sqrt(rows.var(axis=0).sum())).astype(np.float32)


def blobs(rows, columns, classes, spread=1.0, seed=0):
    """Rows, their classes in turn, and the true probabilities."""
    rng = np.random.default_rng(seed)
    centres, labels = rng.normal(size=(classes, columns)) * spread, np.arange(rows) % classes
    features = centres[labels] + rng.normal(size=(rows, columns))
    return in_units(features), labels, softmax(-cdist(features, centres, "sqeuclidean") / 2, axis=1)


def fit(features, labels, count, run=None, **options):
    classes = labels.max() + 1
    return Ensemble(
        features[:count], labels[:count], classes, run or Run(), unlabeled=features[count:], **options
    )


def accuracy(model, features, labels, *prior):
    return np.mean(model.probabilities(features, *prior).argmax(axis=1) == labels)


@pytest.fixture(scope="module")
def digits():
    features, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return in_units(features[order]), labels[order]


def test_the_kernel_is_matern():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    expected = Matern(length_scale=3**0.5, nu=1.5)(rows)
    np.testing.assert_allclose(ridge.matern(Points.of(rows), Points.of(rows)), expected, atol=1e-9)


@pytest.mark.parametrize("centres", [30, 12])
def test_kernel_ridge_leaves_one_out_as_a_refit_does(centres, monkeypatch):
    monkeypatch.setattr(ridge, "MAX_CENTRES", centres)
    features, labels, _ = blobs(30, 4, 3)
    member = ridge.kernel_ridge(ridge.matern, unchanged, features, labels, 0.1, Run())
    basis = ridge.evenly(30, centres)
    kernel, targets = Matern(length_scale=3**0.5, nu=1.5)(features) + ridge.INTERCEPT, np.eye(3)[labels]

    def refit(taught):
        design = kernel[np.ix_(taught, basis)]
        normal = design.T @ design + 0.1 * kernel[np.ix_(basis, basis)]
        return kernel[:, basis] @ np.linalg.solve(normal, design.T @ targets[taught])

    left_out = [refit(np.delete(np.arange(30), row))[row] for row in range(30)]
    np.testing.assert_allclose(member.scores(features), refit(np.arange(30)), atol=5e-3)
    np.testing.assert_allclose(member.held_out(np.arange(30)), left_out, atol=5e-3)


@pytest.mark.parametrize("columns", [4, 40])
def test_linear_ridge_leaves_one_out_as_scikit_learn_does(columns):
    features, labels, _ = blobs(20, columns, 3)
    design = np.column_stack([features, np.full(20, ridge.INTERCEPT**0.5)])
    expected = [
        Ridge(0.5, fit_intercept=False)
        .fit(design[others], np.eye(3)[labels[others]])
        .predict(design[~others])[0]
        for others in ~np.eye(20, dtype=bool)
    ]
    member = ridge.linear_ridge(unchanged, features, labels, 0.5, Run())
    np.testing.assert_allclose(member.held_out(np.arange(20)), expected, atol=1e-4)


@pytest.mark.parametrize("count", [32, 500])
def test_neighbour_weights_match_a_full_sort(count):
    nodes, rows = np.split(blobs(count + 50, 5, 2)[0], [count])
    squared = cdist(rows, nodes, "sqeuclidean")
    edge = np.sort(squared)[:, [graph.NEIGHBOURS]]
    gaps = np.maximum(edge - squared, 0)
    neighbours = graph.Neighbours(nodes, Run())
    expected = gaps / (gaps.sum(axis=1, keepdims=True) + graph.TIE * edge)
    np.testing.assert_allclose(neighbours.weights(rows).toarray(), expected, atol=1e-4)
    assert not neighbours.edges().diagonal().any()


def test_landmarks_are_distinct_and_the_same_however_the_rows_are_divided(monkeypatch):
    monkeypatch.setattr(graph, "MAX_LANDMARKS", 50)
    rows = np.tile(blobs(200, 3, 2)[0], (2, 1))
    whole = graph.landmarks([rows], Run())
    parts = [graph.landmarks([part], Run()) for part in np.split(rows[::-1], [0, 7, 300])]
    np.testing.assert_array_equal(graph.landmarks(parts, Run()), whole)
    assert len(np.unique(whole, axis=0)) == 50
    assert not np.array_equal(graph.landmarks([rows], Run(1)), whole)


def test_the_slopes_of_the_evidence_are_its_derivatives():
    features, labels, _ = blobs(25, 5, 3)
    evidence, logs = (
        Evidence(features, labels, np.array([0, 0, 1, 2, 2])),
        np.array([0.3, -1, 0.5, 0.2, -0.4]),
    )
    numeric = approx_fprime(logs, lambda at: evidence.loss(at)[0], 1e-6)
    np.testing.assert_allclose(evidence.loss(logs)[1], numeric, atol=1e-3)


def test_labels_find_the_columns_that_matter_only_together():
    rows = np.random.default_rng(0).normal(size=(400, 8))
    factors = column_factors(in_units(rows), (rows[:, 2] * rows[:, 5] > 0).astype(np.intp), Run())
    assert factors[[2, 5]].min() > 3 * np.delete(factors, [2, 5]).max()


def test_stacking_recovers_the_weights_that_drew_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.random((3, 4000, 4), np.float32)
    truth = (4 * scores[0] + scores[1] + rng.gumbel(size=(4000, 4))).argmax(axis=1)
    weights = stacked_weights(scores, truth, 3, Run())
    np.testing.assert_allclose(weights[:2], [4, 1], atol=0.25)
    assert weights[2] == 0


def test_unlabeled_rows_raise_the_accuracy_on_unseen_rows(digits):
    features, labels = digits
    unseen = features[1400:], labels[1400:]
    with_pool, without = fit(features[:1400], labels[:1400], 50), fit(features[:50], labels[:50], 50)
    logistic = Classifier("logistic", features[:50], labels[:50], 10, Run())
    assert accuracy(with_pool, *unseen) > max(accuracy(without, *unseen), accuracy(logistic, *unseen)) + 0.04
    assert max(with_pool.shares, key=with_pool.shares.get) == "graph"


def test_it_follows_a_curved_boundary():
    features, labels = make_moons(600, noise=0.08, random_state=0)
    assert (
        accuracy(fit(in_units(features), labels, 30), in_units(features), labels) > 0.93
    )  # a line gets 0.88


def test_probabilities_are_calibrated_on_the_pool_though_picked_labels_are_harder():
    gaps = []
    for seed in range(4):
        features, _, true = blobs(900, 6, 3, spread=0.8, seed=seed)
        labels = (np.log(true) + np.random.default_rng(seed).gumbel(size=true.shape)).argmax(axis=1)
        known = np.arange(900) < 30
        for _ in range(5):
            model = Ensemble(features[known], labels[known], 3, Run(), unlabeled=features)
            confidence = model.probabilities(features).max(axis=1)
            right = accuracy(model, features[~known], labels[~known])
            gap, hard = confidence[~known].mean() - right, model.held_out().argmax(axis=1) == labels[known]
            known[np.argsort(confidence + known)[:30]] = True
        assert hard.mean() < right - 0.05
        gaps.append(gap)
    assert abs(np.mean(gaps)) < 0.04


def test_held_out_probabilities_find_flipped_labels(digits):
    features, labels = digits
    flipped = np.arange(len(labels)) % 10 == 0
    given = np.where(flipped, (labels + 1 + np.arange(len(labels)) // 10 % 9) % 10, labels)
    held_out = fit(features, given, 400).held_out()
    assert average_precision_score(flipped[:400], -held_out[np.arange(400), given[:400]]) > 0.9


def test_held_out_probabilities_know_nothing_of_random_labels():
    right = []
    for seed in range(5):
        features, labels, _ = blobs(400, 20, 2, spread=0, seed=seed)
        model = fit(features, labels, 300)
        right.append(np.mean(model.held_out().argmax(axis=1) == labels[:300]))
        assert accuracy(model, features[:300], labels[:300]) > 0.7
    assert np.mean(right) < 0.56


def test_the_order_of_rows_and_classes_and_the_threads_leave_no_trace(digits, monkeypatch):
    monkeypatch.setattr(graph, "MAX_LANDMARKS", 500)
    monkeypatch.setattr(ridge, "MAX_CENTRES", 64)
    monkeypatch.setattr(ridge, "BASIS_ROWS", 16)
    features, labels = digits
    rng = np.random.default_rng(1)
    order, names = np.r_[rng.permutation(100), 100 + rng.permutation(len(labels) - 100)], rng.permutation(10)
    first = fit(features, labels, 100, Run(threads=1))
    second = fit(features[order], names[labels[order]], 100, Run(threads=3))
    np.testing.assert_array_equal(second.probabilities(features)[:, names], first.probabilities(features))
    np.testing.assert_allclose(second.held_out()[:, names], first.held_out()[order[:100]], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 10, 300])
def test_one_label_a_class_is_enough(classes):
    features, labels, _ = blobs(max(600, 4 * classes), 24, classes, spread=3)
    model = Ensemble(features[:classes], labels[:classes], classes + 1, Run(), unlabeled=features)
    probabilities = model.probabilities(features)
    assert np.mean(probabilities.argmax(axis=1) == labels) > 0.95
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert not probabilities[:, -1].any()
    assert np.isfinite(model.held_out()).all()


@pytest.mark.parametrize("most", [2048, 40])
def test_sparse_rows_are_fitted_with_few_labels_or_many(most, monkeypatch):
    for module in (ridge, ensemble):
        monkeypatch.setattr(module, "MAX_CENTRES", most)
    rng, labels = np.random.default_rng(0), np.arange(500) % 4
    words = np.hstack(
        [rng.integers(30, size=(500, 8)) + 30 * labels[:, None], rng.integers(50_000, size=(500, 8))]
    )
    cells = np.repeat(np.arange(500, dtype=np.int32), 16), words.ravel().astype(np.int32)
    features = sparse.csr_array((np.full(8000, 0.25, np.float32), cells), (500, 50_000))
    model = fit(features, labels, 80)
    assert accuracy(model, features, labels) > 0.97
    assert np.mean(model.held_out().argmax(axis=1) == labels[:80]) > 0.9


def test_rows_that_are_all_the_same_get_the_classes_shares():
    labels = (np.arange(200) % 5 == 0).astype(np.intp)
    probabilities = fit(np.zeros((200, 3), np.float32), labels, 150).probabilities(
        np.zeros((1, 3), np.float32)
    )
    assert 0.1 < probabilities[0, 1] < 0.35


def beside_an_embedding(informative):
    """An embedding and three columns of the same total variance, of which one side tells the class."""
    embedding, labels, _ = blobs(600, 200, 4, spread=0.25 * (informative == "embedding"))
    columns = blobs(600, 3, 4, spread=3.0 * (informative == "columns"), seed=1)[0]
    return embedding, columns, labels, np.r_[np.zeros(200, np.intp), 1, 2, 3]


@pytest.mark.parametrize("informative", ["embedding", "columns"])
def test_labels_decide_between_an_embedding_and_the_columns_beside_it(informative):
    embedding, columns, labels, groups = beside_an_embedding(informative)
    alone, both = (
        embedding if informative == "embedding" else columns,
        in_units(np.hstack([embedding, columns])),
    )
    with_groups = accuracy(fit(both, labels, 40, column_groups=groups), both, labels)
    assert with_groups > accuracy(fit(alone, labels, 40), alone, labels) - 0.03
    if informative == "embedding":
        assert with_groups > accuracy(fit(both, labels, 40), both, labels) + 0.03


def named(classes=12):
    features, labels, _ = blobs(600, 40, classes, spread=0.7)
    similarity = 0.2 * np.eye(classes)[labels] + 0.1 * np.random.default_rng(5).normal(size=(600, classes))
    return features, labels, similarity.astype(np.float32)


@pytest.mark.parametrize("count", [0, 1, 6])
def test_names_predict_classes_that_have_no_label(count):
    features, labels, similarity = named()
    result = pick(
        "auto",
        features[count:],
        labeled=features[:count],
        labels=labels[:count],
        class_count=12,
        class_similarity=np.roll(similarity, -count, axis=0),
        signals=True,
    )
    assert not result.fell_back
    assert np.mean(result.predictions == labels[count:]) > np.mean(similarity.argmax(axis=1) == labels) + 0.1


def test_misleading_names_wash_out():
    features, labels, similarity = named()
    prior = class_prior([features], np.roll(similarity, 1, axis=1), None, Run()).scores
    misled = accuracy(fit(features, labels, 48, prior=prior[:48]), features, labels, prior)
    assert misled > accuracy(fit(features, labels, 48), features, labels) - 0.01


def test_a_cancel_stops_the_fit_and_the_prediction(digits):
    features, labels = digits
    cancel, stages = threading.Event(), []
    model = fit(features, labels, 50, Run(cancel=cancel))
    run = Run(cancel=cancel, on_progress=lambda *report: (stages.append(report), cancel.set()))
    with pytest.raises(Cancelled):
        fit(features, labels, 50, run)
    assert len(stages) == 1
    with pytest.raises(Cancelled):
        model.probabilities(features)


def test_auto_is_the_default_and_logistic_regression_is_bagged_or_assists(digits):
    features, labels = digits
    data = {"unlabeled": features[50:250], "labeled": features[:50], "labels": labels[:50]}
    assert pick("margin", **data).classifier == "auto"
    for strategy in ("committee", "variance_reduction"):
        assert pick(strategy, **data).classifier == "logistic"
    own = data | {"probabilities": np.random.default_rng(0).dirichlet(np.ones(10), 200)}
    for strategy in ("auto", "bald"):
        assert (
            pick(strategy, **own).indices.tolist()
            == pick(strategy, **own, classifier="logistic").indices.tolist()
        )


def test_the_strategy_sees_the_groups_as_the_labels_weigh_them():
    shares = {}
    for informative, count in (("embedding", 0), ("embedding", 40), ("columns", 40)):
        embedding, columns, labels, groups = beside_an_embedding(informative)
        labeled, unlabeled = np.split(np.hstack([embedding, columns]), [count])
        data = {"unlabeled": unlabeled, "labeled": labeled, "labels": labels[:count], "scaling": "none"}
        pool = make_pool(Query(strategy=make_strategy("auto"), column_groups=groups, **data), Run())[0]
        variances = pool.features.var(axis=0)
        assert variances.sum() == pytest.approx(1, abs=0.02)
        shares[informative, count] = variances[groups > 0].sum()
    assert max(shares["embedding", 0], shares["embedding", 40]) < 0.06
    assert shares["columns", 40] > 0.7
