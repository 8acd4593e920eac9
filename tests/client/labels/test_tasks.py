"""Each task from the SDK to the engine and back, over a real channel."""

import asyncio

import numpy as np
import pandas as pd
import pytest

from querypick.client import AsyncClient, Complete, Find, QueryPickError

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(160, 3))
POOL, KNOWN = ROWS[60:], ROWS[:60]
VALUES = 100 + 10 * ROWS[:, 0]
TAGS = [[tag for tag, has in zip((7, 20), row[:2] > 0, strict=True) if has] for row in ROWS]
LABELS = {"classification": (ROWS[:, 0] > 0).tolist(), "regression": VALUES, "multilabel": TAGS}
ITEMS = [RNG.dirichlet([1, 1, 1], count) for count in RNG.integers(4, size=100)]
CALLS = {task: {"task": task, "labels": labels[:60]} for task, labels in LABELS.items()}
CALLS["items"] = {"item_probabilities": ITEMS}


@pytest.mark.parametrize("kind", CALLS)
def test_both_clients_and_both_methods_give_one_batch_within_the_budget(client, address, kind):
    costs = np.arange(100) % 4 + 1.0
    options = CALLS[kind] | {"costs": costs, "budget": 12}

    async def streamed():
        async with AsyncClient(address) as other:
            return await other.select(POOL, KNOWN, **options, progress=lambda *_: None)

    picks, same = client.select(POOL, KNOWN, **options), asyncio.run(streamed())
    assert picks.indices.tolist() == same.indices.tolist()
    assert not picks.fell_back
    assert 8 < picks.cost == same.cost == costs[picks.indices].sum() <= 12
    assert picks.task == options.get("task", "classification")


def test_values_are_predicted_with_intervals_and_reviewed(client):
    result = client.predict(POOL, KNOWN, VALUES[:60], task="regression")
    low, high = result.intervals.T
    assert np.abs(result.labels - VALUES[60:]).mean() < 3
    assert result.confidence is None
    assert np.all((low <= result.labels) & (result.labels <= high))
    suspects = client.review(ROWS, np.where(np.arange(160) == 9, 900, VALUES), task="regression", count=1)
    assert suspects.indices.tolist() == [9]
    assert abs(suspects.suggested[0] - VALUES[9]) < 20


def test_tags_come_back_as_they_were_given(client):
    result = client.predict(POOL, KNOWN, TAGS[:60], task="multilabel")
    assert np.mean([ours == true for ours, true in zip(result.labels, TAGS[60:], strict=True)]) > 0.7
    assert {type(tag) for tags in result.labels for tag in tags} == {int}


@pytest.mark.parametrize("kind", CALLS)
def test_a_table_with_texts_serves_every_kind(client, kind):
    table = pd.DataFrame(ROWS * [1, 50, 1], columns=list("xyz"))
    table["note"] = [
        f"the {'card was lost' if row[0] > 0 else 'fee is high'} on day {at}" for at, row in enumerate(ROWS)
    ]
    picks = client.select(table[60:], table[:60], **CALLS[kind])
    assert len(set(picks.indices)) == 10
    assert picks.encoder == "tfidf"
    assert not picks.fell_back


@pytest.mark.parametrize("nothing", [[], (), [[]], np.empty(0), np.empty((0, 3)), np.empty((0, 0))], ids=repr)
def test_a_row_with_no_items_ranks_last_however_it_is_spelled(client, nothing):
    assert client.select(item_probabilities=[nothing, [[1.0, 0, 0]], nothing]).indices[0] == 1
    assert len(client.select(item_probabilities=[nothing] * 2)) == 2


def test_a_callers_spread_is_enough_to_pick(client):
    spread = np.where(np.arange(50) == 31, 9.0, 1.0)
    assert client.select(task="regression", model_spread=spread, batch_size=1).indices.tolist() == [31]


@pytest.mark.parametrize(
    ("options", "field", "row"),
    [
        ({"costs": np.where(np.arange(100) == 4, -1, 1)}, "costs", 4),
        ({"costs": [1.0] * 7 + [None] + [1.0] * 92}, "costs", 7),
        ({"costs": np.full(100, 5), "budget": 4}, "budget", None),
        ({"item_probabilities": [*ITEMS[:99], [[0.9, 0.9, 0.9]]]}, "item_probabilities", 99),
        (CALLS["regression"] | {"goal": Complete()}, "goal.complete.tolerance", None),
        (CALLS["multilabel"] | {"goal": Complete(tolerance=1)}, "goal.complete.tolerance", None),
        (CALLS["regression"] | {"goal": Find(3)}, "goal", None),
        (CALLS["items"] | {"goal": Find("PER")}, "goal", None),
    ],
)
def test_what_makes_no_sense_is_refused(client, options, field, row):
    known = KNOWN if "labels" in options else None
    with pytest.raises(QueryPickError) as caught:
        client.select(POOL, known, **options)
    assert (caught.value.code.name, caught.value.field) == ("INVALID_ARGUMENT", field)
    assert row is None or caught.value.row == row


def test_strategies_say_what_they_serve(client):
    tasks = {info.name: set(info.tasks) for info in client.strategies()}
    assert tasks["auto"] == set(CALLS)
    assert tasks["usbf"] == {"classification"}
