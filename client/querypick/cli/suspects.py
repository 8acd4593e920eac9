"""The service's review of a file's labels, in the file's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from querypick.cli.inputs import Inputs, Split, in_file_terms
from querypick.cli.summary import previews
from querypick.client import Client, QueryPickError
from querypick.files.reading.arrays import take_rows


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A labeled row that deserves another look."""

    row: int
    id: str | None
    label: str
    """Of several votes, that of the label column, or else the commonest."""
    consensus: str | None
    suggested: str | None
    score: float | None
    """The chance that the label is wrong. None, like `suggested`, for a row that only needs a vote."""
    where: str
    """The place at which the label can be corrected."""
    votes: Mapping[str, int]
    needs_vote: bool
    preview: str


@dataclass(frozen=True, kw_only=True)
class Review:
    suspects: Sequence[Entry]
    needing_votes: Sequence[Entry]
    consensus: Mapping[int, str] | None
    """For each labeled row; None unless some row has several votes."""
    warnings: Sequence[str]


def review_labels(client: Client, inputs: Inputs, *, held_out: bool, **settings: Any) -> Review:
    """`held_out` says that the file's predictions, if any, come from models that did not see the labels."""
    dataset, labeling, kind = inputs.dataset, inputs.labeling, inputs.dataset.kind
    split, votes = Split.by(labeling.labels), labeling.votes()
    labels = [dataset.labels[row] or votes[row].most_common(1)[0][0] for row in split.labeled.tolist()]
    arguments: dict[str, Any] = {
        "labeled": inputs.features_of(split.labeled),
        "task": kind.task,
        "labels": kind.sent(labels),
        "classes": list(dataset.classes) or None,
        "column_types": inputs.column_types or None,
    }
    if held_out and inputs.probabilities is not None:
        arguments["probabilities"] = take_rows(inputs.probabilities, split.labeled)
    if held_out:
        arguments |= {name: own[split.labeled] for name, own in inputs.regressor(split.labeled).items()}
    if held_out and labeling.further and kind.is_one_class:
        classes = list(dataset.classes) or sorted(set[str]().union(*votes.values()))
        counts = np.array([[votes[row][name] for name in classes] for row in split.labeled.tolist()])
        arguments |= {"classes": classes, "votes": counts}
    try:
        found = client.review(**arguments, **settings)
    except QueryPickError as error:
        raise in_file_terms(error, inputs, split) from error

    consensus = None if found.consensus is None else list(map(str, found.consensus))
    needs_vote = np.zeros(len(labels), bool) if found.needs_vote is None else found.needs_vote
    verdicts = dict(
        zip(
            found.indices.tolist(),
            zip(kind.suggested(found.suggested), found.scores.tolist(), strict=True),
            strict=True,
        )
    )

    def entries(places: Sequence[int]) -> list[Entry]:
        rows = split.labeled[list(places)]
        return [
            Entry(
                row=row,
                id=None if dataset.ids is None else dataset.ids[row],
                label=labels[at],
                consensus=consensus[at] if consensus else None,
                suggested=verdicts[at][0] if at in verdicts else None,
                score=verdicts[at][1] if at in verdicts else None,
                where=labeling.origins.get(row) or dataset.table.where(row),
                votes=dict(votes[row].most_common()),
                needs_vote=bool(needs_vote[at]),
                preview=preview,
            )
            for at, row, preview in zip(
                places, rows.tolist(), previews(inputs, rows, found.columns), strict=True
            )
        ]

    return Review(
        suspects=entries(list(verdicts)),
        needing_votes=entries(np.flatnonzero(needs_vote).tolist()),
        consensus=dict(zip(split.labeled.tolist(), consensus, strict=True)) if consensus else None,
        warnings=found.warnings,
    )
