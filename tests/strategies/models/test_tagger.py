"""The default model of tags, and its calibration."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from querypick.strategies import Run
from querypick.strategies.models.prior import tag_prior
from querypick.strategies.models.tag_odds import TagOdds, TagSets
from querypick.strategies.models.tagger import Tagger


def problem(rows, seed=0):
    """Features in units of their scale, tags drawn from known chances, and those chances."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, 5))
    chances = expit(3 * features[:, :4] - [0, 1, 3, 5])
    return (features / 5**0.5).astype(np.float32), rng.random(chances.shape) < chances, chances


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_chances_are_near_the_true_ones_and_confidence_is_calibrated(form):
    features, tags, chances = problem(3000)
    model = Tagger(form(features[:800]), tags[:800], Run())
    outputs = model.outputs(form(features[800:]))
    right = ((outputs[:, :4] >= outputs[:, 4:5]) == tags[800:]).all(axis=1)
    assert np.abs(outputs[:, :4] - chances[800:]).mean() < 0.05
    for half in np.split(np.argsort(outputs[:, 5]), 2):
        assert outputs[half, 5].mean() == pytest.approx(right[half].mean(), abs=0.06)


def test_held_out_chances_have_not_seen_the_label():
    features, _, _ = problem(200)
    noise = np.random.default_rng(1).random((200, 3)) < 0.3
    held_out = Tagger(features, noise, Run()).held_out()
    assert abs(held_out[noise].mean() - held_out[~noise].mean()) < 0.03


def test_the_bits_depend_on_neither_threads_nor_the_order_of_tags():
    features, tags, _ = problem(200)
    order = [2, 0, 3, 1]
    first = Tagger(features[:60], tags[:60], Run(threads=1)).outputs(features)
    second = Tagger(features[:60], tags[:60, order], Run(threads=2)).outputs(features)
    assert np.array_equal(first[:, [*order, 4, 5]], second)


def test_a_tag_on_every_row_is_predicted_and_one_on_none_is_not():
    features, tags, _ = problem(130)
    tags[:, 2], tags[:, 3] = True, False
    outputs = Tagger(features[:30], tags[:30], Run()).outputs(features[30:])
    assert outputs[:, 2].min() > 0.9
    assert outputs[:, 3].max() < 0.1


def test_the_fit_recovers_the_odds_that_made_the_tags():
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(3, 20_000, 2)).astype(np.float32)
    odds = [-2, 0.5] + [0.7, 1.4] * (tables[0] + 0.3 * tables[1]) - 0.5 * tables[2]
    truth = rng.random(odds.shape) < expit(odds)
    fitted = TagOdds(tables, 2, truth, truth.mean(axis=0), Run())
    assert np.abs(fitted(tables) - odds).mean() < 0.05


def test_the_likeliest_tag_is_predicted_below_one_half_only_if_rows_are_seldom_empty():
    rng, row = np.random.default_rng(0), np.array([[0.4, 0.35, 0.25]], np.float32)
    chances = np.repeat(row, 2000, axis=0)
    exclusive = TagSets(chances, rng.multinomial(1, [0.4, 0.35, 0.25], 2000) > 0)(row)[0]
    independent = TagSets(chances, rng.random(chances.shape) < chances)(row)[0]
    assert exclusive == pytest.approx([0.4, 0.4], abs=0.03)
    assert independent == pytest.approx([0.5, 0.6 * 0.65 * 0.75], abs=0.03)


def test_a_name_that_says_nothing_scores_zero_and_two_names_need_not_be_rivals():
    similarity = np.random.default_rng(0).normal(size=(50, 1)) * [1, 1, 0]
    prior = tag_prior(similarity).scores
    assert not prior[:, 2].any()
    assert np.corrcoef(prior[:, 0], similarity[:, 0])[0, 1] > 0.99
