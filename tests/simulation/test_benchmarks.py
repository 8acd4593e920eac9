"""The shortcuts that the benchmarks take must not change what they measure."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import entr
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from benchmarks import newton, peers, stopping, suite_report, usbf_variants
from benchmarks.curve_store import CurveStore
from benchmarks.suite import Logistic
from querypick.simulation import Curve, Plan, Round, Task, Trial, pick_at_random, replay

CANCER = Task(scale(load_breast_cancer().data), load_breast_cancer().target)
FEW = Task(CANCER.features[::12], CANCER.labels[::12])


@pytest.fixture(scope="module")
def state():
    rows, labels = load_digits(return_X_y=True)
    rows = rows[:300] / 16
    model = Logistic(c=1)(Task(rows[:30], labels[:30]), 10, 0)
    return Round(
        unlabeled=rows[30:],
        labeled=rows[:30],
        labels=labels[:30],
        probabilities=model(rows[30:]),
        labeled_probabilities=model(rows[:30]),
        previous_predictions=None,
        batch_size=12,
        seed=5,
    )


@pytest.mark.parametrize(("c", "solver"), [(1, "newton-cholesky"), (100, "liblinear")])
def test_newton_finds_scikit_learns_logistic_regression(c, solver):
    theirs = LogisticRegression(C=c, solver=solver, tol=1e-10).fit(FEW.features, FEW.labels)
    ours = newton.BinaryLogistic(c, penalise_intercept=solver == "liblinear")(FEW, 2, 0)
    np.testing.assert_allclose(ours(CANCER.features), theirs.predict_proba(CANCER.features), atol=1e-3)


def test_newton_finds_scikit_learns_svm_and_ridge():
    signs = 2 * FEW.labels - 1
    svm = LinearSVC(dual=False, tol=1e-10).fit(FEW.features, signs).decision_function(CANCER.features)
    decide = newton.fit_linear(FEW.features, newton.squared_hinge(signs), 1, penalise_intercept=True)
    np.testing.assert_allclose(decide(CANCER.features), svm, atol=1e-3)
    ridge = Ridge().fit(FEW.features, signs).predict(CANCER.features).clip(-1, 1)
    ours = newton.BinaryLeastSquares()(FEW, 2, 0)(CANCER.features)
    np.testing.assert_allclose(2 * ours[:, 1] - 1, ridge, atol=1e-6)


def test_one_label_of_each_class_gets_platts_targets():
    pair = Task(np.array([[0.0], [4.0]]), np.array([0, 1]))
    np.testing.assert_allclose(newton.BinarySvm()(pair, 2, 0)(pair.features)[:, 1], [1 / 3, 2 / 3], atol=1e-4)


def test_factorised_badge_picks_what_the_peers_own_code_picks(state):
    assert peers.factorised_badge(state).indices.tolist() == peers.badge(state).indices.tolist()


@pytest.mark.parametrize("name", peers.PEERS)
def test_peers_pick_distinct_unlabeled_rows(state, name):
    assert len(set(peers.PEERS[name](state).indices) & set(range(len(state.unlabeled)))) == 12


def test_printed_density_follows_equations_17_to_20(state):
    rows = np.vstack([state.unlabeled, state.labeled])
    distances = cdist(state.unlabeled, rows) / np.sqrt(rows.var(axis=0).sum())
    f = np.exp(-3 * distances[:, len(state.unlabeled) :].min(axis=1))
    empty = np.exp(-np.sort(distances)[:, 1]) * (1 - f)
    pignistic = (f[:, None] * state.probabilities + (1 - f - empty)[:, None] / 10) / (1 - empty[:, None])
    lower, upper = np.quantile(empty, [0.25, 0.75])
    scores = np.where(empty > upper + 1.5 * (upper - lower), 0, entr(pignistic).sum(axis=1))
    assert usbf_variants.printed_density(state).indices.tolist() == np.argsort(-scores)[:12].tolist()


def test_the_store_resumes_and_reports_pair_equal_seeds(tmp_path):
    store, plan, asked = CurveStore(tmp_path), Plan(batch_size=5, rounds=1), []

    def counting(state):
        asked.append(state.seed)
        return pick_at_random(state)

    trials = [Trial(CANCER, plan, counting, newton.BinaryLogistic(), seed) for seed in range(4)]
    store.run("cancer", "random", trials[:2])
    store.run("cancer", "random", trials)
    assert len(asked) == 4
    assert store.curves("cancer", "random") == [replay(trial) for trial in trials]
    store.run("cancer", "twin", trials[:3])
    assert suite_report.seed_gains(store, ["cancer"], "twin", "random").tolist() == [0, 0, 0]
    store.forget("cancer", "twin")
    assert suite_report.gain_cell(store, ["cancer"], "twin") == ""


def test_the_stopping_rule_needs_an_unbroken_streak():
    kappas = [None, 0.99, 0.99, 0.5, 0.96, 0.97, 0.96, 0.99]
    curve = Curve(list(range(9)), [0.5] * 9, [{"kappa": kappa} for kappa in kappas])
    assert stopping.stop_on_kappa(curve, 0.95) == 6
    assert stopping.stop_on_kappa(curve, 0.98) == 8
