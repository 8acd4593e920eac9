"""The options of `querypick select`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class Classifier(StrEnum):
    logistic = "logistic"
    svm = "svm"
    forest = "forest"


class Scaling(StrEnum):
    auto = "auto"
    standard = "standard"
    none = "none"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """How to pick, whatever the rows come from."""

    strategy: str
    params: dict[str, object]
    batch_size: int
    classifier: Classifier
    scaling: Scaling
    seed: int
    signals: bool


def _option(panel: str, name: str, metavar: str | None, help: str, **settings: Any) -> Any:
    variable = "QUERYPICK_" + name.upper().replace("-", "_")
    return typer.Option(
        f"--{name}",
        envvar=variable,
        show_envvar=False,
        metavar=metavar,
        help=help,
        rich_help_panel=panel,
        **settings,
    )


_COLUMNS, _PICKING, _ROUNDS, _OUTPUT, _READING = "Columns", "Picking", "Rounds", "Output", "Unusual files"

FileArgument = Annotated[
    Path, typer.Argument(metavar="FILE", help="The samples: CSV, TSV, JSON Lines, Parquet or xlsx.")
]
LabelOption = Annotated[
    str | None, _option(_COLUMNS, "label", "COLUMN", "The column of labels. An empty cell is unlabeled.")
]
NewLabelOption = Annotated[
    str | None, _option(_COLUMNS, "new-label", "NAME", "In place of --label, if FILE has no such column yet.")
]
IdOption = Annotated[str | None, _option(_COLUMNS, "id", "COLUMN", "A column that names each row.")]
ClassesOption = Annotated[
    str | None,
    _option(_COLUMNS, "classes", "A,B,C", "Every class, in the order of the columns of --probabilities."),
]
IgnoreOption = Annotated[
    list[str] | None, _option(_COLUMNS, "ignore", "COLUMN", "A column that is no feature. Repeatable.")
]
ColumnTypeOption = Annotated[
    list[str] | None,
    _option(_COLUMNS, "column-type", "COLUMN=TYPE", "number, category, text, date or ignored. Repeatable."),
]
EmbeddingsOption = Annotated[
    str | None,
    _option(_COLUMNS, "embeddings", "NPY|COLUMN", "A vector for each row, used in place of the columns."),
]
ProbabilitiesOption = Annotated[
    str | None,
    _option(
        _COLUMNS, "probabilities", "NPY|COLUMN", "Your model's predictions for each row. Needs --classes."
    ),
]

StrategyOption = Annotated[str, _option(_PICKING, "strategy", "NAME", "One of `querypick strategies`.")]
ParamOption = Annotated[
    list[str] | None, _option(_PICKING, "param", "NAME=VALUE", "A parameter of the strategy. Repeatable.")
]
BatchSizeOption = Annotated[int, _option(_PICKING, "batch-size", "N", "How many rows to pick.")]
ClassifierOption = Annotated[
    Classifier, _option(_PICKING, "classifier", None, "The model fitted to the labels.")
]
ScalingOption = Annotated[Scaling, _option(_PICKING, "scaling", None, "How columns are scaled.")]
SeedOption = Annotated[int, _option(_PICKING, "seed", "N", "Decides every random choice.")]

SheetOption = Annotated[
    Path | None, _option(_ROUNDS, "sheet", "PATH", "Write the picks as a sheet to fill in (.xlsx or .csv).")
]
FilledOption = Annotated[
    list[Path] | None,
    _option(_ROUNDS, "filled", "PATH", "Take the labels of a filled sheet. Repeatable, oldest first."),
]
MergedOption = Annotated[
    Path | None, _option(_ROUNDS, "merged", "PATH", "Write a copy of FILE with all labels so far.")
]
SignalsOption = Annotated[bool, _option(_ROUNDS, "signals", None, "Show signs of when to stop labeling.")]

FormatOption = Annotated[Format, _option(_OUTPUT, "format", None, "How the picks are printed.")]
RankedOption = Annotated[
    Path | None, _option(_OUTPUT, "ranked", "PATH", "Write all unlabeled rows, best first, for another tool.")
]
ReportOption = Annotated[
    Path | None, _option(_OUTPUT, "report", "PATH", "Write an HTML page with a map of the pool.")
]
OverwriteOption = Annotated[
    bool, _option(_OUTPUT, "overwrite", None, "Replace earlier output, but never an input or a filled sheet.")
]
QuietOption = Annotated[bool, _option(_OUTPUT, "quiet", None, "Keep stderr to warnings and errors.")]

UnlabeledOption = Annotated[
    list[str] | None,
    _option(_READING, "unlabeled", "TEXT", "A label that means none yet, such as NA. Repeatable."),
]
EncodingOption = Annotated[
    str, _option(_READING, "encoding", "NAME", "The encoding of text files, such as cp1252.")
]
DelimiterOption = Annotated[
    str | None, _option(_READING, "delimiter", "CHAR", "What separates cells: one character, or `tab`.")
]
DecimalOption = Annotated[Decimal | None, _option(_READING, "decimal", None, "The decimal mark.")]
NoQuotesOption = Annotated[
    bool, _option(_READING, "no-quotes", None, "Quotes are plain text, and never enclose a cell.")
]
WorksheetOption = Annotated[str | None, _option(_READING, "worksheet", "NAME", "The worksheet to read.")]
HeaderRowOption = Annotated[
    int | None, _option(_READING, "header-row", "N", "The line or row with the column names, from 1.")
]
