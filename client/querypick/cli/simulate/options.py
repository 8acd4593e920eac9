"""The options that only `querypick simulate` takes."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from querypick.cli.options import COLUMNS, OUTPUT, DescribeOption, OverwriteOption, QuietOption
from querypick.cli.parsing import Displaces, option
from querypick.common.choices import ClassifierName, Scaling

_option = partial(option, "Simulation")


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """What is replayed, and where the results go."""

    embedding_model: Annotated[
        str | None,
        option(COLUMNS, "embedding-model", "MODEL", "A sentence model for text, or tfidf for none."),
        Displaces("embeddings"),
    ] = None
    describe: DescribeOption = None
    scaling: Annotated[Scaling, _option("scaling", None, "How to scale.")] = "auto"
    strategy: Annotated[
        list[str] | None,
        _option("strategy", "NAME[:K=V,...]", "Compared with random. Repeatable. Default: auto and a rival."),
    ] = None
    seeds: Annotated[
        int | None,
        _option(
            "seeds",
            "N",
            "Runs of each strategy, or jobs. Default: 10, or 30 to compare on two classes.",
            min=2,
            max=1_000,
        ),
    ] = None
    batch_size: Annotated[
        int | None,
        _option("batch-size", "N", "Labels a round. Default: 5 to 50, or with a goal as in select.", min=1),
    ] = None
    budget: Annotated[
        float | None, _option("budget", "B", "What a round may cost. Default with --cost: an average batch.")
    ] = None
    rounds: Annotated[
        int | None, _option("rounds", "N", "Rounds after the random start. Default: up to 19.", min=1)
    ] = None
    pool_size: Annotated[
        int | None,
        _option("pool-size", "N", "Most rows to choose from. Default: 3,000, or with a goal 10,000.", min=10),
    ] = None
    learner: Annotated[ClassifierName, _option("learner", None, "The model that is trained and tested.")] = (
        "auto"
    )
    jobs: Annotated[int | None, _option("jobs", "N", "Processes. Default: one for each core.", min=1)] = None
    report: Annotated[
        Path | None, option(OUTPUT, "report", "PATH", "The HTML report. Default: FILE-simulation.html.")
    ] = None
    csv: Annotated[
        Path | None, option(OUTPUT, "csv", "PATH", "Every curve. Default: FILE-simulation.csv.")
    ] = None
    overwrite: OverwriteOption = False
    quiet: QuietOption = False
