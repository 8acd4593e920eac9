from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression

from querypick.strategies import Run
from querypick.strategies.members import bootstrap
from tests.strategies.helpers import in_units, naive_greedy, pick, problem

BOTH = pytest.mark.parametrize("name", ["committee", "bald"])


def ensemble(rows=30, members=5, classes=3):
    return np.random.default_rng(0).dirichlet(np.ones(classes), (rows, members))


def mean_kl(members):
    return np.array([np.mean([entropy(member, row.mean(axis=0)) for member in row]) for row in members])


def joint_information(members, batch):
    """I(labels of the batch; member), by listing every labeling."""
    labelings = product(range(members.shape[2]), repeat=len(batch))
    table = np.array([members[batch, :, list(labels)].prod(axis=0) for labels in labelings])
    return entropy(table.mean(axis=1)) - entropy(table, axis=0).mean()


def test_vote_entropy_with_ties_ordered_by_kl():
    members = ensemble()
    votes = [entropy(list(Counter(row.argmax(axis=1)).values())) for row in members]
    result = pick("committee", None, member_probabilities=members, score_pool=True)
    np.testing.assert_allclose(result.pool_scores, votes)
    assert list(result.indices) == list(np.lexsort((-mean_kl(members), -np.round(votes, 9)))[:10])
    assert (result.classifier, result.warnings, result.exact) == (None, [], True)


@pytest.mark.parametrize(("name", "params"), [("committee", {"measure": "kl"}), ("bald", {})])
def test_information_is_the_mean_kl_to_the_consensus(name, params):
    members = ensemble()
    result = pick(name, None, member_probabilities=members, params=params, score_pool=True)
    np.testing.assert_allclose(result.pool_scores, mean_kl(members))
    assert list(result.indices) == list(np.argsort(-mean_kl(members))[:10])


def test_bald_tells_disagreement_from_shared_doubt():
    members = np.array([[[0.5, 0.5], [0.5, 0.5]], [[1, 0], [0, 1]], [[1, 0], [1, 0]]])
    scores = pick("bald", None, member_probabilities=members, score_pool=True).pool_scores
    np.testing.assert_allclose(scores, [0, np.log(2), 0])


@pytest.mark.parametrize("pending", [[], [7]])
def test_a_joint_batch_matches_enumeration(pending):
    members = ensemble()

    def gain(row, chosen):
        return joint_information(members, [*chosen, row]) - joint_information(members, chosen)

    picks, scores = naive_greedy(gain, 30, 4, pending)
    params = {"batch": "joint"}
    result = pick("bald", None, member_probabilities=members, params=params, pending=pending, batch_size=4)
    assert list(result.indices) == picks
    np.testing.assert_allclose(result.scores, scores)
    assert result.exact


def test_sampled_labelings_estimate_the_joint_information():
    members = ensemble(classes=2, members=12)
    result = pick("bald", None, member_probabilities=members, params={"batch": "joint"}, batch_size=12)
    last, before = (joint_information(members, list(result.indices[:count])) for count in (12, 11))
    assert result.scores[-1] == pytest.approx(last - before, rel=0.15)
    assert not result.exact


def bagged(data, count):
    unlabeled, labeled = in_units(data)
    rng, members = Run(0).rng("bagging"), np.zeros((len(unlabeled), count, 3))
    for member in range(count):
        rows = bootstrap(data["labels"], rng)
        model = LogisticRegression(C=4, tol=1e-8).fit(labeled[rows], data["labels"][rows])
        members[:, member, model.classes_] = model.predict_proba(unlabeled)
    return members


def test_without_members_the_classifier_is_bagged():
    data = problem() | {"probabilities": None}
    result = pick("bald", **data, params={"members": 4}, scaling="none", score_pool=True)
    np.testing.assert_allclose(result.pool_scores, mean_kl(bagged(data, 4)), atol=2e-3)
    assert result.classifier == "logistic"


def test_the_bag_varies_about_the_callers_probabilities():
    data = problem()
    members = bagged(data, 4)
    members *= (data["probabilities"] / members.mean(axis=1))[:, None]
    members /= members.sum(axis=2, keepdims=True)
    result = pick("bald", **data, params={"members": 4}, scaling="none", score_pool=True)
    np.testing.assert_allclose(result.pool_scores, mean_kl(members), atol=2e-3)


def test_a_bootstrap_always_holds_two_classes():
    labels, rng = np.array([0, 0, 1]), np.random.default_rng(0)
    assert all(set(labels[bootstrap(labels, rng)]) == {0, 1} for _ in range(50))


@BOTH
def test_one_models_probabilities_alone_fall_back_to_entropy(name):
    probabilities = problem()["probabilities"]
    result = pick(name, None, probabilities=probabilities)
    assert list(result.indices) == list(np.argsort(-entropy(probabilities, axis=1))[:10])
    assert "fell back to the entropy" in result.warnings[0]
    assert not result.exact


@BOTH
def test_probabilities_that_differ_from_the_members_get_a_warning(name):
    members = ensemble()
    assert not pick(name, None, member_probabilities=members, probabilities=members.mean(axis=1)).warnings
    result = pick(name, None, member_probabilities=members, probabilities=members[:, 0])
    assert "not `probabilities`" in result.warnings[0]


@BOTH
def test_members_that_agree_get_a_warning(name):
    members = np.repeat(ensemble(members=1), 3, axis=1)
    assert any("no signal" in warning for warning in pick(name, None, member_probabilities=members).warnings)
