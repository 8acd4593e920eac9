"""`querypick select`: from a file to the rows that should be labeled next."""

from functools import partial

import typer

from querypick.cli.connection import Connection, EmbeddingModelOption, SchedulerOption
from querypick.cli.options import BATCH_SIZE, Goal, Prediction
from querypick.cli.parsing import UserError, option_names, typed_options
from querypick.cli.select import options


def select(
    context: typer.Context,
    *,
    prediction: Prediction,
    items: options.ItemsOption = None,
    goal: Goal,
    picking: options.Picking,
    to: options.Destinations,
    signals: options.SignalsOption = False,
    scheduler: SchedulerOption = None,
    scores: options.ScoresOption = None,
    connection: Connection,
    embedding_model: EmbeddingModelOption = None,
) -> None:
    """Pick the rows of a file that are most worth labeling next.

    With --max-error or --find, and --filled FOLDER, run the same command every round until it says Done.

    Every option can also be set in the environment, as QUERYPICK_BATCH_SIZE for --batch-size.
    """
    from querypick.cli.inputs import Sources
    from querypick.cli.select.distributed import select_on_cluster
    from querypick.cli.select.round import run_round
    from querypick.files import FileError

    arguments = picking.arguments() | prediction.fitting.arguments()
    shared = {*option_names(Prediction), *option_names(Connection), "embedding_model"} - {"token"}
    try:
        sources = Sources.of(prediction, items)
        if scheduler is not None or scores is not None:
            arguments = {"batch_size": BATCH_SIZE, "embedding_model": embedding_model} | arguments
            select_on_cluster(context, sources, arguments, to, scheduler, scores)
            return
        run_round(
            sources,
            arguments | {"signals": signals},
            goal.parse(),
            to,
            partial(connection.open, embedding_model),
            typed_options(context, shared),
        )
    except FileError as error:
        raise UserError(str(error)) from error
