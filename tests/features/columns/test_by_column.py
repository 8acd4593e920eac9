"""Dates and categories, which are read a column at a time, against the standard tools."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder

from querypick.features.columns.dates import parse_dates
from querypick.features.encoders.tabular import fit_category


def test_dates_in_mixed_spellings_are_the_instants_that_were_written():
    rng = np.random.default_rng(0)
    forms = ["%Y-%m-%dT%H:%M:%S.%f%z", "%a, %d %b %Y %H:%M:%S.%f %z", "%B %d, %Y at %I:%M:%S.%f %p %z"]
    moments = [
        datetime.fromtimestamp(rng.integers(4 * 10**12) / 1000, timezone(timedelta(minutes=30 * half_hours)))
        for half_hours in rng.integers(-20, 20, 600).tolist()
    ]
    readings = parse_dates([moment.strftime(rng.choice(forms)) for moment in moments])
    np.testing.assert_allclose(
        readings.T, [[moment.timestamp() for moment in moments]] * 2, rtol=0, atol=1e-6
    )


def test_each_field_of_a_date_must_be_in_range():
    days = ["2023-02-29", "2024-13-01", "2024-00-10", "2024-01-00", "18991231", "2100-01", "02024-01-01"]
    times = [f"2024-01-01 {time}" for time in ("24:00", "10:60", "10:00:60")]
    assert np.isnan(parse_dates([*days, *times, "1 foo 2024", "", "x" * 100])).all()
    leap_day = datetime(2024, 2, 29, tzinfo=UTC).timestamp()
    np.testing.assert_array_equal(
        parse_dates(["29/2/24", "2/29/24"]), [[leap_day, np.nan], [np.nan, leap_day]]
    )


@pytest.mark.parametrize("levels", [1, 6, 7, 8, 30])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_categories_are_one_hot_with_the_rarest_together(levels, missing):
    rng = np.random.default_rng(levels)
    ranks = np.where(rng.random(90) < missing, np.nan, rng.integers(levels, size=90))
    block = fit_category(ranks, 8)[0](ranks)
    encoder = OneHotEncoder(max_categories=8, sparse_output=False)
    expected = encoder.fit_transform(np.nan_to_num(ranks, nan=-1)[:, None])
    np.testing.assert_array_equal(block.table[block.codes], expected)
