"""`querypick simulate`: what a strategy saves, or a whole job takes, on a file that is already labeled."""

from typing import Annotated

from querypick.cli.options import COLUMNS, Goal, Labels, Reading, Samples, check_budget
from querypick.cli.parsing import UserError, WholeVariable, option
from querypick.cli.simulate.options import Simulation
from querypick.common.errors import Refusal


def simulate(
    *,
    label: Annotated[
        list[str],
        option(COLUMNS, "label", "COLUMN", "The column of labels, or one for each tag."),
        WholeVariable,
    ],
    samples: Samples,
    goal: Goal,
    simulation: Simulation,
    reading: Reading,
) -> None:
    """Replay labeling on a labeled file, and see how many labels each strategy saves.

    With --max-error or --find, replay whole jobs: the share that people label, and whether the promise holds.

    Every option can also be set in the environment, as QUERYPICK_SEEDS for --seeds.
    """
    if samples.embeddings and simulation.embedding_model:
        raise UserError("give --embeddings or --embedding-model, not both")
    wanted = goal.parse()
    check_budget(simulation.budget)
    if simulation.describe and wanted is None:
        raise UserError("--describe needs a goal: --max-error E or --find CLASS")

    from querypick.cli.inputs import Sources
    from querypick.cli.simulate.job_run import run_jobs
    from querypick.cli.simulate.run import run_simulation
    from querypick.features import ModelError
    from querypick.files import FileError

    try:
        sources = Sources(samples, Labels(label=label).columns(), reading.read_options())
        sources.check_goal(wanted)
        sources.refuse_foreign({"--describe": simulation.describe})
        if wanted is None:
            run_simulation(sources, simulation)
        else:
            run_jobs(sources, wanted, simulation)
    except (FileError, Refusal, ModelError) as error:
        raise UserError(str(error)) from error
