"""Users keep receipts, so those of every version must always be read, and fit the same rows."""

import numpy as np
import pandas as pd
import pytest

from querypick.client import Client, Complete

ROWS = {
    "matrix": np.arange(12.0).reshape(6, 2) / 7,
    "table": pd.DataFrame({"size": [1.5, 2, None, 4, 5, 6], "kind": ["a", "b", "a", None, "7", "é"]}),
}
GUESSES = np.array(["x", "y"] * 3)
STORED = {
    "matrix": (
        4,
        "q1fvVMYE3SEqOk2Ukz5uSxI5_-ngfGh4OMC4VtXQq-CRL_B4-GveqqiUvNY-W0qySjEqovhbeMSa8eGO0ypIAzvU1vSS9TeOP"
        "34Bex7zUTxS35iCC0Ln9dX3aTFrIZnGNdOOtS_3lGHuyheeEVrP9WsNTRTQxIiw4rFPcX_tQ2Fk6oeRVpluPNTq2qWODb-3lj",
    ),
    "table": (
        2,
        "q1RuU85ycePp-NYU7rrUXfGOWGnR_eZ-1xWF3Z7GHJIZ5DXimD8CjzZ0uKPYruIXnT_YBv8A96bo7kh99-UjwkzdHFrQdV3bb"
        "JDMouMezDDz3Ln6L6P-VuSNG0EtR4XAN_YK0s4TpuDdm7Dyp0Lkd5rW_h1g-n_MotsSR6T9ajsu3RLe4dGD3wBSghj13R7lq-",
    ),
}


@pytest.mark.parametrize("kind", ROWS)
def test_a_stored_receipt_is_still_evidence(kind):
    row, receipt = STORED[kind]
    rows, pool = getattr(ROWS[kind], "iloc", ROWS[kind]), np.delete(np.arange(6), row)
    status = (
        Client.local()
        .select(
            rows[pool],
            rows[[row]],
            GUESSES[[row]],
            model_labels=GUESSES[pool],
            model_confidence=np.full(5, 0.9),
            goal=Complete(0.3),
            receipts=[receipt],
        )
        .goal
    )
    assert (status.ignored_receipts, status.restarted, status.audit_labels) == (0, False, 1)


LONG = (
    "q2xTMmdkPYvn5Ujas_22TQmGI5WmOyAIxPTcHbkP5sKhXhp5o9IC9-P3Sa40u2lIEhy9byjHEbNDvliXYuZsRLjejIxp47USNFLTfC9"
    "sSAuNF2ybysLuu8Ja5_U5gCyfTEf4e7WFmNXQHjd6ltENo0vN5saDaJu7Bqlx0vqo6sOfYiH7DD6KCAQyClNDeSs8P4ERgRx5xZbiTQ"
    "30pdRKHgx0hYSnzfQlNsa3JeUnj0"
)


def test_a_stored_receipt_judges_a_value_by_its_own_prediction_and_tolerance():
    rows, values = ROWS["matrix"], 1.7e9 + np.arange(6) / 3

    def accuracy(label):
        result = Client.local().predict(
            rows[:5], rows[5:], [label], task="regression", model_values=values[:5], receipts=[LONG]
        )
        return result.accuracy.estimate

    assert accuracy(values[5] + 0.26) < accuracy(values[5] + 0.24) == accuracy(values[5] - 0.24) == 1
