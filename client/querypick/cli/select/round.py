"""One round of `querypick select`: read, ask the service, write and print."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from querypick.cli.inputs import (
    Inputs,
    Sources,
    Split,
    data_arguments,
    in_file_terms,
    job_arguments,
    read_inputs,
)
from querypick.cli.options import default_batch_size
from querypick.cli.parsing import UserError
from querypick.cli.select.batch import Batch
from querypick.cli.select.options import Destinations
from querypick.cli.select.output import print_batch
from querypick.cli.select.standing import Standing, next_steps
from querypick.cli.select.summary import describe_columns, describe_picks
from querypick.cli.select.writers import make_writers, wanted_outputs
from querypick.cli.summary import describe_inputs
from querypick.cli.suspects import Review, review_labels
from querypick.cli.terminal import Messages
from querypick.client import Client, Complete, Find, GoalStatus, Picks, QueryPickError
from querypick.client.holding import holding
from querypick.files.rounds.exports import write_merged
from querypick.files.rounds.outputs import Output, Outputs

_SUSPECTS, _LEAST_DOUBT = 10, 0.1
_ROUNDING = 1e-11  # a file's costs are decimals, so three of 0.1 must fit a budget of 0.3
_NO_GOAL = "the sheets are of a job, and picks without its goal would undo its evidence"


def run_round(
    sources: Sources,
    picking: Mapping[str, Any],
    goal: Complete | Find | None,
    to: Destinations,
    connect: Callable[[], Client],
    shared_options: Sequence[str],
) -> None:
    """`shared_options` are the words of the command line that `querypick predict` takes too."""
    if sources.model_columns and not isinstance(goal, Complete):
        raise UserError("--model-label needs --max-error; otherwise give a model's --probabilities")
    sources.check_goal(goal)
    wanted = wanted_outputs(sources, to)
    outputs = sources.check_outputs(list(wanted.values()), overwrite=to.overwrite)
    messages = Messages(quiet=to.quiet)
    with messages.working("reading"):
        inputs = read_inputs(sources)
    split = Split.by(inputs.labeling.labels)
    if goal is None and len(split.pool) == len(inputs.labeling.pending):
        _finish_without_picks(inputs, to, outputs, messages)
        return
    _check_goal(inputs, goal, wanted.get("--sheet"), messages)
    if "budget" not in picking:
        usual = default_batch_size(len(inputs.dataset.table), has_goal=goal is not None)
        picking = {"batch_size": usual, **picking}
    with connect() as client, holding(inputs.dataset.table.memory):
        extra: dict[str, Any] = {
            "previous_predictions": _previous_predictions(client, inputs, split, picking),
            "costs": inputs.costs_of(split.pool),
        }
        if sources.cost and "budget" in picking:
            extra["budget"] = picking["budget"] * (1 + _ROUNDING)
        if goal is None:
            extra |= dict.fromkeys(["score_pool", "omit_pool_masses"], bool(to.ranked or to.report))
        else:
            extra |= {"goal": goal} | job_arguments(inputs, split)
        picks = _ask(client, inputs, split, picking, progress=messages.animated, **extra)
        review = _suspects(client, inputs, split, picking, picks.goal) if picks.goal and to.report else None
    if not len(picks):
        wanted = {
            option: output for option, output in wanted.items() if option not in ("--sheet", "--ranked")
        }
    sheet = wanted.get("--sheet")
    batch = describe_picks(inputs, split, picks, extra["costs"])
    batch = replace(batch, budget=picking.get("budget"), sheet=str(sheet.path) if sheet else None)
    standing = Standing(inputs, goal, picks.goal, picks.accuracy) if goal and picks.goal else None
    with messages.working("writing"):
        writers = make_writers(inputs, split, picks, batch, standing, review)
        outputs.write({option: writers[option] for option in wanted}, inputs.dataset.table)
    for note in (*describe_inputs(inputs, split), *describe_columns(inputs, batch)):
        messages.note(note)
    lines = [*standing.lines(), *next_steps(standing, to, sheet, shared_options)] if standing else []
    print_batch(batch, to.format, messages, lines)
    for output in wanted.values():
        messages.note(f"Wrote {output.path}" + (_hand_back(sources, output) if output is sheet else ""))
    if sheet and sources.kind.hint:
        messages.note(sources.kind.hint)


def _check_goal(
    inputs: Inputs, goal: Complete | Find | None, sheet: Output | None, messages: Messages
) -> None:
    labeling, dataset = inputs.labeling, inputs.dataset
    if goal is None and labeling.receipts:
        if sheet and sheet.is_new:
            raise UserError(f"{_NO_GOAL}; pass its --max-error or --find")
        messages.warn(f"{_NO_GOAL}; to go on with it, pass its --max-error or --find")
    if isinstance(goal, Find):
        dataset.kind.check(
            [*labeling.labels, dataset.kind.with_class(str(goal.wanted))],
            dataset.classes,
            lambda row: (
                "--find"
                if row == len(dataset.table)
                else labeling.origins.get(row) or dataset.table.where(row)
            ),
        )


def _hand_back(sources: Sources, sheet: Output) -> str:
    if sheet.is_new:
        return ". Fill in its labels, then run the same command again."
    if any(sheet.path.parent.resolve() == folder.path.resolve() for folder in sources.folders):
        return ". Fill in its labels, then run again without --sheet."
    return f". Fill in its labels, then run again with --filled {sheet.path}"


def _suspects(
    client: Client, inputs: Inputs, split: Split, picking: Mapping[str, Any], status: GoalStatus
) -> Review | None:
    """Never by the user's own model, which may have seen the labels and is the one under audit."""
    if inputs.features is None or len(set(split.labels)) < 2:
        return None
    fitting = {
        name: picking[name] for name in ("classifier", "scaling", "seed", "descriptions") if name in picking
    }
    # A suggestion for a label of the running audit would draw that label toward the model which it tests.
    audited = inputs.labeling.of_last_rounds(len(status.history) if status.stage == "auditing" else 0)
    review = review_labels(client, inputs, held_out=False, count=_SUSPECTS + len(audited), **fitting)
    shown = [
        each for each in review.suspects if each.row not in audited and (each.score or 0) >= _LEAST_DOUBT
    ]
    return replace(review, suspects=shown[:_SUSPECTS])


def _finish_without_picks(inputs: Inputs, to: Destinations, outputs: Outputs, messages: Messages) -> None:
    """The last sheet may complete the file, which is then still worth merging."""
    if inputs.labeling.pending:
        reason = "every unlabeled row is on a sheet already, waiting for its label"
    else:
        reason = f"every row of {inputs.sources.file} has a label in {inputs.dataset.label_column!r}"
    if to.merged is None:
        hint = next(iter(inputs.warnings), "a row counts as unlabeled when that cell is empty")
        hint = "write them all to one file with --merged PATH" if inputs.sources.filled else hint
        raise UserError(f"nothing to pick: {reason}; {hint}")
    merged = partial(write_merged, dataset=inputs.dataset, labeling=inputs.labeling)
    outputs.write({"--merged": merged}, inputs.dataset.table)
    messages.warn(f"nothing to pick: {reason}")
    print_batch(Batch(picks=[]), to.format, messages)
    messages.note(f"Wrote {to.merged}")


def _ask(client: Client, inputs: Inputs, split: Split, picking: Mapping[str, Any], **extra: Any) -> Picks:
    try:
        return client.select(**{**data_arguments(inputs, split), **picking, **extra})
    except QueryPickError as error:
        raise in_file_terms(error, inputs, split) from error


def _previous_predictions(
    client: Client, inputs: Inputs, split: Split, picking: Mapping[str, Any]
) -> list[Any] | None:
    """What the model said of today's pool before the last round. Asking again saves keeping any state."""
    labeling = inputs.labeling
    if (
        not picking["signals"]
        or not labeling.latest
        or inputs.has_model
        or not inputs.dataset.kind.is_one_class
    ):
        return None
    earlier = Split.by(
        [None if row in labeling.latest else label for row, label in enumerate(labeling.labels)]
    )
    if len(set(earlier.labels)) < 2:
        return None
    predictions = _ask(
        client, inputs, earlier, picking, strategy="margin", params={}, batch_size=1, budget=None
    ).predictions
    return None if predictions is None else predictions[np.searchsorted(earlier.pool, split.pool)].tolist()
