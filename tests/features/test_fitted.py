"""Features that are fitted to a sample, and given to the other rows."""

import pickle
from itertools import pairwise

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from querypick.common.errors import InvalidInput
from querypick.features import featurize
from querypick.features.encoders.text import TextEncoder
from querypick.strategies import Run
from querypick.strategies.models.prior import class_prior, tag_prior
from tests.features.test_text import TOPICS, counting_encoder, questions, read


def mixed(rows=120):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(1200, size=rows), "D")
    table = questions(rows)[0].assign(
        price=np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 2, rows)),
        weight=[f"{value:.1f} kg" for value in rng.normal(70, 9, rows)],
        city=rng.choice(["Oslo", "LIMA", "Lima.", "etc..", ""], rows),
        store_id=rng.integers(5, size=rows),
        zip=rng.choice(["02134", "10001", "00501"], rows),
        day=days.strftime("%m/%d/%Y"),
    )
    return table.assign(text=table["text"].mask(rng.random(rows) < 0.05))


def transformed(fitted, table):
    return fitted.transform(fitted.read(table, Run()), Run())


def of_column(sample, cells, **options):
    fitted = featurize(pd.DataFrame({"x": sample, "y": 0.5}), sample_of=1000, **options).fitted
    return transformed(fitted, pd.DataFrame({"x": cells}))[0]


@pytest.mark.parametrize(("with_model", "text_columns"), [(False, 1), (True, 1), (True, 3)])
def test_the_sample_gets_its_own_features_in_any_blocks(with_model, text_columns):
    table = mixed()
    table = table.assign(**{f"more {n}": np.roll(table["text"], n) for n in range(1, text_columns)})
    encoder, seen = counting_encoder(sample_work=3_000) if with_model else (TextEncoder(), [])
    sample = read(table, encoder, classes=list(TOPICS), sample_of=10_000)
    fitted = pickle.loads(cloudpickle.dumps(sample.fitted))
    seen.clear()
    for edges in ([0, 120], [0, 1, 2, 9, 120]):
        blocks = [transformed(fitted, table[a:b]) for a, b in pairwise(edges)]
        features, similarity = map(np.vstack, zip(*blocks, strict=True))
        np.testing.assert_array_equal(features, sample.unlabeled)
        np.testing.assert_array_equal(similarity, sample.class_similarity)
    assert not seen
    assert transformed(fitted, table[:3].assign(text=None))[0].shape == (3, sample.unlabeled.shape[1])


def test_a_sample_is_read_as_a_whole_table_is():
    whole, sample = (featurize(mixed(), classes=list(TOPICS), sample_of=rows) for rows in (None, 10_000))
    np.testing.assert_array_equal(sample.unlabeled, whole.unlabeled)
    np.testing.assert_array_equal(sample.class_similarity, whole.class_similarity)
    assert sample.columns == whole.columns


def test_a_new_level_joins_the_rarest_or_has_no_feature():
    few = of_column(["Oslo", "Lima"] * 9, ["OSLO", "lima.", "Bern", None])
    assert few.tolist() == [[0, 1], [1, 0], [0, 0], [0, 0]]
    levels = [*range(63), *range(70)]
    many = of_column(levels, ["5.0", "69", "70", "other"], overrides={"x": "category"})
    assert many.argmax(axis=1).tolist() == [5, 63, 63, 63]


def test_a_gap_gets_the_median_and_a_wild_value_is_drawn_in():
    gap, median, wild = of_column([1.5, 2.0, 2.25, 7.0, 9.0], [None, "2.25", "1e300"])[:, 0]
    assert gap == median < 10 < wild < 2_000


def test_dates_may_be_spelled_as_no_sampled_one_is():
    sample = pd.date_range("2020-01-01", periods=50, freq="30D").strftime("%Y-%m-%d")
    spellings = ["2021-03-25", "25 March 2021", "25/03/2021", "03/25/21", "44280"]
    assert len(np.unique(of_column(sample, spellings), axis=0)) == 1
    assert len(np.unique(of_column(sample, ["04.03.2021", "2021-03-04"]), axis=0)) == 1
    with pytest.raises(InvalidInput, match=r"row 1.*no sampled cell settles it.*date_dmy"):
        of_column(sample, ["25/03/2021", "04/03/2021"])


def test_the_samples_order_of_day_and_month_holds_for_all():
    sample = ["03/25/2021", "01/02/2020", "07/04/2022"]
    assert len(np.unique(of_column(sample, ["04/03/2021", "2021-04-03"]), axis=0)) == 1
    with pytest.raises(InvalidInput, match=r"row 0.*not a date with the month first"):
        of_column(sample, ["25/03/2021"])


def test_a_counter_is_known_from_a_sample():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(top, 200, False) for name, top in (("n", 10**4), ("pay", 10**6))})
    assert [column.type for column in featurize(table, sample_of=10**4).columns] == ["ignored", "number"]


def test_rows_hash_alike_if_they_are_read_alike():
    table = mixed()
    fitted = featurize(table, sample_of=10_000).fitted
    hashes = fitted.read(table, Run()).hashes()
    respelled = table.assign(text=table["text"].str.upper(), store_id=table["store_id"].astype(str), more=1)
    assert len(set(hashes)) == len(table)
    assert (fitted.read(respelled, Run()).hashes() == hashes).all()
    assert not (fitted.read(table.assign(weight="1 kg"), Run()).hashes() == hashes).any()


def test_a_prior_extends_to_the_rows_that_it_came_from():
    rng = np.random.default_rng(0)
    features, similarity = rng.normal(size=(50, 6)), rng.normal(size=(50, 4))
    for prior in (class_prior([features], similarity, None, Run()), tag_prior(similarity)):
        np.testing.assert_allclose(prior.extend(features[7:9], similarity[7:9]), prior.scores[7:9], atol=1e-5)
