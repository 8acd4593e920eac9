"""Tags as labels: their checks, measures, picks and review."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import bernoulli

from querypick.client import Client, Complete
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.engine import Query
from querypick.engine.checks import make_pool
from querypick.strategies import Run, make_strategy
from querypick.strategies.numerics.blocks import identity
from querypick.strategies.targets.tags.guide import TagCover, worth
from querypick.strategies.targets.tags.outputs import MAX_TAGS
from tests.strategies.helpers import pick

TASK = {"task": "multilabel"}


def tagged(rows=300, labeled=40, tags=4, seed=0):
    """Tag t is on the rows whose column t is high, and later tags are rarer."""
    features = np.random.default_rng(seed).normal(size=(rows + labeled, tags + 1))
    truth = features[:, :tags] > np.linspace(0, 1.3, tags)
    return {"unlabeled": features[labeled:], "labeled": features[:labeled], "labels": truth[:labeled]}, truth[
        labeled:
    ]


def named(matrix):
    return [[f"tag{tag}" for tag in np.flatnonzero(row)] for row in matrix]


@pytest.fixture(scope="module")
def client():
    with Client.local() as client:
        yield client


def test_the_cover_of_tags_is_its_definition():
    data, _ = tagged(40, 12, 3)
    chances = np.random.default_rng(1).random((40, 3))
    pool = make_pool(Query(strategy=make_strategy("auto"), probabilities=chances, **data, **TASK), Run())[0]
    rows, stands_for = np.arange(40), np.linspace(1, 2, 40)
    cover = TagCover(pool, rows, stands_for, identity, 0.8)
    kernel = np.exp(-cdist(pool.features, pool.features, "sqeuclidean") / 0.8**2)
    to_labels = np.exp(-cdist(pool.features, pool.labeled_features, "sqeuclidean") / 0.8**2)
    covered = [to_labels[:, has].max(axis=1, initial=0) for has in pool.labels.T]
    counts = pool.labels.sum(axis=0)
    turns = 1.0 + counts
    worths = chances**2 * (1 - chances * counts / (counts + 50)) * (1 - chances**12)
    for row in (3, 17, 5):
        added = [
            np.average(np.maximum(kernel - covered[tag], 0), axis=1, weights=chances[:, tag] * stands_for)
            for tag in range(3)
        ]
        expected = (np.transpose(added) * worths / turns).sum(axis=1)
        assert cover.evaluate(rows) == pytest.approx(expected, rel=1e-3, abs=1e-8)
        cover.commit(row)
        for tag in range(3):
            share = 1 if tag == (worths[row] / turns).argmax() else chances[row, tag]
            covered[tag] += share * np.maximum(kernel[row] - covered[tag], 0)
        turns += chances[row]


def test_a_certain_row_is_worth_nothing_and_a_known_tag_prefers_less_sure_rows():
    chances = np.linspace(0, 1, 101)
    rare, known = worth(chances, 0), worth(chances, 0.95)
    assert rare[0] == rare[-1] == 0
    assert 50 < known.argmax() < rare.argmax()


@pytest.mark.parametrize("seed", range(2))
def test_rare_tags_are_found_even_before_any_label_has_them(seed):
    """Each is on a cluster of 1.5% of the rows, so 100 random labels would hold one or two."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(800, 6))
    truth = np.column_stack([features[:, :2] > 0, np.zeros((800, 2), bool)])
    for tag, rows in ((2, slice(776, 788)), (3, slice(788, 800))):
        features[rows] = 0.5 * features[rows] + 3.5 * np.eye(6)[tag]
        truth[rows, tag] = True
    known = np.arange(20)
    for _ in range(4):
        rest = np.setdiff1d(np.arange(800), known)
        picks = pick(
            "auto", features[rest], labeled=features[known], labels=truth[known], batch_size=20, **TASK
        )
        known = np.r_[known, rest[picks.indices]]
    assert truth[known, 2:].sum(axis=0).min() >= 5


def test_a_tag_with_no_label_is_sought_by_its_name():
    data, truth = tagged(tags=3)
    data["labels"][:, 2] = False
    rng = np.random.default_rng(1)
    similarity = np.zeros((340, 3), np.float32)
    similarity[:, 2] = (
        np.r_[data["unlabeled"][:, 2], data["labeled"][:, 2].clip(max=1)] + rng.normal(size=340) / 4
    )
    with_names, without = (
        truth[pick("auto", **data, class_similarity=given, batch_size=10, **TASK).indices, 2].sum()
        for given in (similarity, None)
    )
    assert with_names > without


def test_tags_take_turns_with_probabilities_alone():
    chances = np.zeros((60, 3))
    chances[np.arange(60), np.arange(60) // 20] = np.linspace(0.6, 0.7, 60)
    picks = pick("auto", None, probabilities=chances, batch_size=6, **TASK).indices
    assert np.bincount(picks // 20).tolist() == [2, 2, 2]


def test_a_model_that_comes_with_no_labels_is_asked_about_its_doubts():
    chances = [[0.9, 0.05], [0.5, 0.5], [0.99, 0.01], [0.02, 0.03]]
    assert pick("auto", None, probabilities=chances, batch_size=2, **TASK).indices.tolist() == [1, 0]


def test_pending_rows_count_as_picks():
    data, _ = tagged()
    first = pick("auto", **data, batch_size=1, **TASK).indices
    data["unlabeled"] = np.vstack([data["unlabeled"], data["unlabeled"][first] + 1e-3])
    assert pick("auto", **data, batch_size=1, **TASK).indices[0] in (first[0], 300)
    assert 300 not in pick("auto", **data, pending=first, batch_size=5, **TASK).indices


@pytest.mark.parametrize("model", ["server", "names", "caller", "caller alone"])
def test_picks_depend_on_neither_the_order_of_rows_nor_of_tags(model):
    data, truth = tagged(tags=9)
    rng = np.random.default_rng(2)
    table = (0.5 * np.r_[truth, data["labels"]] + rng.random((340, 9)) / 2).astype(np.float32)

    def picks(rows, labeled, tags):
        sent = {"labeled": data["labeled"][labeled], "labels": data["labels"][labeled][:, tags]}
        if model == "names":
            sent["class_similarity"] = table[np.r_[rows, 300 + labeled]][:, tags]
        elif model != "server":
            sent["probabilities"] = table[rows][:, tags].round(1)  # as a forest's votes, with many ties
        features = None if model == "caller alone" else data["unlabeled"][rows]
        return rows[pick("auto", features, **sent, batch_size=15, **TASK).indices].tolist()

    assert picks(*map(np.arange, (300, 40, 9))) == picks(*map(rng.permutation, (300, 40, 9)))


@pytest.mark.parametrize(
    ("labels", "has_model"),
    [
        (lambda tags: tags[:, :1], True),
        (lambda tags: tags | [True, False, False, False], True),
        (lambda tags: tags & [True, True, False, False], True),
        (lambda tags: tags[:, np.arange(400) % 4] & (np.random.default_rng(0).random((40, 400)) < 0.2), True),
        (np.zeros_like, False),
        (np.ones_like, False),
        (lambda tags: tags[:, :0], False),
    ],
    ids=["one tag", "on every row", "never seen", "hundreds", "all empty", "all full", "no tags"],
)
def test_any_labels_give_a_batch(labels, has_model):
    data, _ = tagged(100)
    result = pick("auto", **data | {"labels": labels(data["labels"])}, batch_size=8, score_pool=True, **TASK)
    assert len(set(result.indices)) == 8
    assert np.isfinite(result.pool_scores).all()
    assert result.fell_back != has_model


def test_the_measures_are_their_definitions():
    members = np.random.default_rng(0).random((30, 5, 3))
    chances = members.mean(axis=1)
    entropies = bernoulli.entropy(chances).mean(axis=1)
    for strategy, expected in {
        "least_confidence": 1 - np.maximum(chances, 1 - chances).prod(axis=1),
        "margin": 1 - np.abs(2 * chances - 1).min(axis=1),
        "entropy": entropies,
        "committee": bernoulli.entropy((members > 0.5).mean(axis=1)).mean(axis=1),
        "bald": entropies - bernoulli.entropy(members).mean(axis=(1, 2)),
    }.items():
        result = pick(strategy, None, member_probabilities=members, score_pool=True, **TASK)
        assert result.pool_scores == pytest.approx(expected, abs=1e-6), strategy


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probabilities": np.tile([0.1, 1.5, 0, 0], (9, 1))}, "row 0, column 1 is 1.5"),
        ({"probabilities": np.where(np.eye(9, 4, -2), np.nan, 0.9)}, "row 2, column 0 is"),
        ({"member_probabilities": -np.ones((9, 2, 4))}, "member 0 is -1"),
        ({"probabilities": np.ones((9, 3))}, "3 columns for 4 tags"),
        ({"probabilities": np.ones((8, 4))}, "8 rows, but 9"),
        ({"probabilities": np.ones(9)}, "rows x tags"),
        ({"labeled_probabilities": np.ones((40, 4))}, "need `probabilities`"),
        ({"labels": np.zeros(40, int), "class_count": 4}, "rows x 4 tags"),
        ({"labels": np.full((40, 4), 2)}, "must be 0 or 1"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InvalidInput, match=message):
        pick("auto", **tagged(9)[0] | change, **TASK)


def test_too_many_tags_are_refused():
    with pytest.raises(LimitExceeded, match="4,096"):
        pick("auto", np.eye(3), class_count=MAX_TAGS + 1, **TASK)


def test_the_callers_probabilities_predict_tags_over_one_half(client):
    result = client.predict(probabilities=[[0.9, 0.8], [0.5, 0.1]], classes=["a", "b"], **TASK)
    assert list(result.labels) == [["a", "b"], []]
    assert result.confidence == pytest.approx([0.72, 0.45])


def test_a_job_with_a_goal_is_taught_the_sets_that_are_in_doubt(client):
    data, _ = tagged(600, 60)
    sent = data["unlabeled"], data["labeled"], named(data["labels"])
    confidence = client.predict(*sent, **TASK).confidence
    with_goal, without = (client.select(*sent, goal=goal, **TASK).indices for goal in (Complete(0.05), None))
    assert confidence[with_goal].mean() < min(confidence[without].mean(), np.quantile(confidence, 0.25))


@pytest.mark.parametrize("model", ["server", "caller"])
def test_review_finds_tags_that_were_added_or_left_out(client, model):
    rng = np.random.default_rng(0)
    truth = rng.random((240, 3)) < 0.4
    features, labels = truth + rng.normal(size=truth.shape) / 8, truth.copy()
    labels[np.arange(9), np.arange(9) % 3] ^= True
    sent = {"labeled": features} if model == "server" else {"probabilities": 0.05 + 0.9 * truth}
    suspects = client.review(labels=named(labels), classes=["tag0", "tag1", "tag2"], count=9, **sent, **TASK)
    assert sorted(suspects.indices) == list(range(9))
    assert list(suspects.suggested) == named(truth[suspects.indices])
