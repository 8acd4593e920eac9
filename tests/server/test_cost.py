"""A small request whose classifier would be huge is refused before it is fitted."""

import numpy as np
import pytest
from scipy import sparse

from querypick.client import Client, QueryPickError


@pytest.fixture
def small_server(start_server):
    with Client(start_server(max_memory_mb=600).address) as client:
        yield client


@pytest.mark.parametrize("choice", [{"classifier": "forest"}, {"strategy": "lal"}])
def test_a_forest_of_many_classes_is_counted(small_server, choice):
    rows = np.random.default_rng(0).normal(size=(1000, 2))
    assert len(small_server.select(rows[:20], rows, np.arange(1000), strategy="random")) == 10
    with pytest.raises(QueryPickError, match="max_memory_mb"):
        small_server.select(rows[:20], rows, np.arange(1000), **{"strategy": "margin", **choice})


def test_bagging_on_sparse_rows_is_counted_though_probabilities_are_sent(small_server):
    rows = sparse.random_array((200, 100_000), density=0.002, format="csr", rng=np.random.default_rng(0))
    data = (rows[100:], rows[:100], np.arange(100), np.full((100, 100), 0.01))
    assert len(small_server.select(*data, strategy="margin")) == 10
    with pytest.raises(QueryPickError, match="max_memory_mb"):
        small_server.select(*data, strategy="committee")
