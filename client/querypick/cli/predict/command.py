"""The options of `querypick predict`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from querypick.cli import options
from querypick.cli.connection import Connection, EmbeddingModelOption, SchedulerOption
from querypick.cli.parsing import UserError, option


def predict(
    context: typer.Context,
    *,
    prediction: options.Prediction,
    out: Annotated[
        Path, option(options.OUTPUT, "out", "PATH", "Where to write the copy of FILE with every label.")
    ],
    format: options.FormatOption = "table",
    overwrite: options.OverwriteOption = False,
    quiet: options.QuietOption = False,
    scheduler: SchedulerOption = None,
    connection: Connection,
    embedding_model: EmbeddingModelOption = None,
) -> None:
    """Label the rest of a file with the model, and say how accurate that is.

    Give it the file, columns and sheets that `querypick select` was given. With --scheduler, --out is a
    folder that gets each row's id and label.
    """
    from querypick.cli.inputs import Sources
    from querypick.cli.predict.distributed import predict_on_cluster
    from querypick.cli.predict.run import run_prediction
    from querypick.files import FileError

    try:
        if scheduler is not None:
            arguments = {"out": out, "overwrite": overwrite, "embedding_model": embedding_model}
            arguments |= prediction.fitting.arguments()
            predict_on_cluster(context, Sources.of(prediction), arguments, scheduler, format, quiet=quiet)
            return
        run_prediction(
            Sources.of(prediction),
            prediction.fitting.arguments(),
            out,
            partial(connection.open, embedding_model),
            output_format=format,
            overwrite=overwrite,
            quiet=quiet,
        )
    except FileError as error:
        raise UserError(str(error)) from error
