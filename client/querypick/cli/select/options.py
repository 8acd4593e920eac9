"""The options that only `querypick select` takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from querypick.cli import options
from querypick.cli.connection import CLUSTER
from querypick.cli.options import OUTPUT, PICKING, ROUNDS
from querypick.cli.parsing import UserError, option


@dataclass(frozen=True, kw_only=True)
class Picking:
    """How to pick, whatever the rows come from."""

    strategy: options.StrategyOption = "auto"
    param: options.ParamOption = None
    batch_size: Annotated[
        int | None,
        option(PICKING, "batch-size", "N", "How many rows to pick. Default: 10, or with a goal up to 100."),
    ] = None
    budget: options.BudgetOption = None

    def arguments(self) -> dict[str, Any]:
        """The same, as the SDK's `select` and Dask's take it. A bound that was not given is left out."""
        arguments = {"strategy": self.strategy, "params": options.parse_params(self.param)}
        if self.batch_size is not None and self.batch_size < 1:
            raise UserError(f"--batch-size must be at least 1, not {self.batch_size}")
        options.check_budget(self.budget)
        bounds = {"batch_size": self.batch_size, "budget": self.budget}
        return arguments | {name: bound for name, bound in bounds.items() if bound is not None}


@dataclass(frozen=True, kw_only=True)
class Destinations:
    """What is printed and written."""

    sheet: Annotated[
        Path | None,
        option(ROUNDS, "sheet", "PATH", "Write the picks as a sheet to fill in (.xlsx or .csv)."),
    ] = None
    sheet_format: Annotated[
        Literal["xlsx", "csv", "tsv"] | None,
        option(ROUNDS, "sheet-format", None, "Of a folder's next sheet. Default: as the last, or xlsx."),
    ] = None
    merged: Annotated[
        Path | None, option(ROUNDS, "merged", "PATH", "Write a copy of FILE with all labels so far.")
    ] = None
    format: options.FormatOption = "table"
    ranked: Annotated[
        Path | None,
        option(OUTPUT, "ranked", "PATH", "Write all unlabeled rows, best first, for another tool."),
    ] = None
    report: Annotated[
        Path | None, option(OUTPUT, "report", "PATH", "Write an HTML page: the job, or a map of the picks.")
    ] = None
    overwrite: options.OverwriteOption = False
    quiet: options.QuietOption = False


ItemsOption = Annotated[
    str | None,
    option(
        options.MODEL,
        "item-probabilities",
        "COLUMN",
        "For spans or boxes: each row's items x classes, as lists.",
    ),
]
SignalsOption = Annotated[bool, option(ROUNDS, "signals", None, "Show signs of when to stop labeling.")]
ScoresOption = Annotated[
    Path | None, option(CLUSTER, "scores", "DIR", "Write every unlabeled row's score there, as Parquet.")
]
