"""The options of `querypick review`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from querypick.cli import options
from querypick.cli.connection import Connection, EmbeddingModelOption
from querypick.cli.options import COLUMNS, OUTPUT
from querypick.cli.parsing import UserError, option

CONSENSUS_COLUMN = "consensus"


def review(
    *,
    labels: options.Labels,
    samples: options.Samples,
    vote: Annotated[
        list[str] | None, option(COLUMNS, "vote", "COLUMN", "A column of one person's labels. Repeatable.")
    ] = None,
    probabilities: Annotated[
        str | None,
        option(COLUMNS, "probabilities", "NPY|COLUMN", "Held-out predictions, in the order of --classes."),
    ] = None,
    model_value: options.ModelValueOption = None,
    model_spread: options.ModelSpreadOption = None,
    filled: options.FilledOption = None,
    fitting: options.Fitting,
    count: Annotated[int, option(OUTPUT, "count", "N", "How many suspects to show.", min=1)] = 20,
    merged: Annotated[
        Path | None, option(OUTPUT, "merged", "PATH", "Write a copy of FILE with each row's consensus.")
    ] = None,
    format: options.FormatOption = "table",
    overwrite: options.OverwriteOption = False,
    quiet: options.QuietOption = False,
    reading: options.Reading,
    connection: Connection,
    embedding_model: EmbeddingModelOption = None,
) -> None:
    """List the labels that are likeliest to be wrong, each with a suggestion.

    Several labels for one row, on sheets or in --vote columns, are votes and give a consensus.
    """
    from querypick.cli.inputs import Sources
    from querypick.cli.review.run import run_review
    from querypick.files import FileError

    if vote and not labels.label and not labels.new_label:
        labels = options.Labels(new_label=[CONSENSUS_COLUMN])
    try:
        sources = Sources(
            samples,
            labels.columns(),
            reading.read_options(),
            label_is_new=bool(labels.new_label),
            model=options.Model(
                probabilities=probabilities, model_value=model_value, model_spread=model_spread
            ),
            filled=filled or (),
            votes=vote or (),
        )
        sources.refuse_foreign({"--describe": fitting.describe})
        run_review(
            sources,
            fitting.arguments() | {"count": count},
            merged,
            partial(connection.open, embedding_model),
            output_format=format,
            overwrite=overwrite,
            quiet=quiet,
        )
    except FileError as error:
        raise UserError(str(error)) from error
