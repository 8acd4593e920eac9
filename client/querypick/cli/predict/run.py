"""One `querypick predict`: read, ask the service, write the labeled file and say what is known of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from querypick.cli.inputs import Sources, Split, data_arguments, in_file_terms, job_arguments, read_inputs
from querypick.cli.options import Format
from querypick.cli.parsing import UserError
from querypick.cli.summary import describe_accuracy, describe_inputs, rounded_up
from querypick.cli.terminal import Messages, print_csv, print_json, print_lines
from querypick.client import Client, Predictions, QueryPickError
from querypick.client.holding import holding
from querypick.common.label_cells import INTERVAL_COLUMNS
from querypick.common.phrases import counted
from querypick.files.rounds.exports import write_predicted
from querypick.files.rounds.outputs import Output
from querypick.files.writing.formats import TABLE_FORMATS


def run_prediction(
    sources: Sources,
    fitting: Mapping[str, Any],
    out: Path,
    connect: Callable[[], Client],
    *,
    output_format: Format,
    overwrite: bool,
    quiet: bool,
) -> None:
    sources.require_folders()
    outputs = sources.check_outputs(
        [Output("--out", out, TABLE_FORMATS, has_labels=True)], overwrite=overwrite
    )
    messages = Messages(quiet=quiet)
    with messages.working("reading"):
        inputs = read_inputs(sources)
    dataset, labeling, split = inputs.dataset, inputs.labeling, Split.by(inputs.labeling.labels)
    if not split.labels and not inputs.has_model:
        raise UserError(
            f"{sources.file} has no label to learn from; pass the filled sheets with --filled, "
            "or start with `querypick select`"
        )
    arguments = data_arguments(inputs, split) | job_arguments(inputs, split) | dict(fitting)
    with connect() as client, holding(dataset.table.memory):
        try:
            result = client.predict(**arguments, progress=messages.animated)
        except QueryPickError as error:
            raise in_file_terms(error, inputs, split) from error

    def write(path: Path) -> None:
        labels = dataset.kind.received(result.labels)
        write_predicted(path, dataset, labeling, split.pool, labels, result.confidence, result.intervals)

    with messages.working("writing"):
        outputs.write({"--out": write}, dataset.table)
    for note in describe_inputs(inputs, split):
        messages.note(note)
    warnings = [*inputs.warnings, *result.warnings]
    if waiting := len(labeling.pending.intersection(labeling.receipts)):
        warnings.append(
            f"{out} shows the model's guess for {counted(waiting, 'row')} still out on a sheet; "
            "keep it from the people who label them"
        )
    for warning in warnings:
        messages.warn(warning)
    counts = {"by_people": len(split.labeled), "by_model": len(split.pool), "error_bound": result.error_bound}
    counts |= {"done": result.done}
    accuracy = result.accuracy and asdict(result.accuracy)
    if output_format == "json":
        print_json(counts | {"accuracy": accuracy, "warnings": warnings})
    elif output_format == "csv":
        ends = {f"accuracy_{name}": accuracy and accuracy[name] for name in ("estimate", "low", "high")}
        print_csv(zip(*(counts | ends).items(), strict=True))
    else:
        print_lines(_describe(result, split, is_job=bool(labeling.receipts)))
    messages.note(f"Wrote {out}")


def describe_shares(by_people: int, by_model: int) -> str:
    rows = by_people + by_model
    share = f"{by_people:,} of {counted(rows, 'row')} ({by_people / rows:.0%})"
    return f"People labeled {share}, and the model {by_model:,}."


def _describe(result: Predictions, split: Split, *, is_job: bool) -> Iterator[str]:
    yield describe_shares(len(split.labeled), len(split.pool))
    if not len(split.pool):
        return
    if result.intervals is not None:
        yield f"{' and '.join(INTERVAL_COLUMNS)} hold a 90% prediction interval for each of its values."
    if result.error_bound is None and is_job:
        yield "Nothing is proved about these labels. A job's proof needs the options that it ran with."
    elif result.error_bound is None:
        yield "Nothing is proved about these labels. For a bound, run `querypick select --max-error`."
    else:
        wrong = "wrong" if result.intervals is None else "off by more than the job's tolerance"
        bound = rounded_up(result.error_bound)
        yield f"At most {bound} of all labels are {wrong}, with the job's confidence."
        if not result.done:
            yield "The job is not done: more rounds of `querypick select` would lower that bound."
    if result.accuracy:
        yield describe_accuracy(result.accuracy)
