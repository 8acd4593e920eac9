"""`predict` on a matrix. test_tables.py has it on tables."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from benchmarks.distributed_cluster import InProcess
from querypick.client import Client
from querypick.distributed import predict
from tests.distributed.helpers import fitted
from tests.strategies.helpers import problem

ROWS = fitted(rows=90)
CASES = {
    "classes": ROWS | {"unlabeled": np.vstack([ROWS["unlabeled"], ROWS["labeled"][:2]])},
    "one class": ROWS | {"labels": ["a"] * len(ROWS["labels"])},
    "the caller's model": problem(rows=90),
    "numbers": ROWS | {"labels": ROWS["labeled"][:, 0], "task": "regression"},
    "tags": ROWS | {"labels": [["a"], ["a", "b"], []] * 4, "task": "multilabel"},
}


@pytest.mark.parametrize("case", CASES)
def test_an_array_gets_one_machines_labels(tmp_path, case):
    with Client.local() as local:
        expected = local.predict(**CASES[case])
    fields = dict(CASES[case])
    pool = da.from_array(fields.pop("unlabeled"), chunks=(40, -1))
    result = predict(pool, **fields, ids=2 * np.arange(len(pool)), out=tmp_path / "out", client=InProcess())
    written = pd.read_parquet(result.folder)
    assert (result.by_people, result.by_model) == (0, len(pool))
    assert (written["id"] == 2 * written["querypick_row"]).all()
    if case == "numbers":
        np.testing.assert_allclose(written["label"], expected.labels, atol=1e-4)
    else:
        assert [np.asarray(label).tolist() for label in written["label"]] == list(expected.labels)
        np.testing.assert_allclose(written["querypick_confidence"], expected.confidence, atol=2e-4)
