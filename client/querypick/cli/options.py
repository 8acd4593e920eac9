"""The options that several subcommands take. Those of just one lie with it."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from querypick.cli.parsing import Displaces, UserError, WholeVariable, option
from querypick.common.choices import COLUMN_TYPES, ClassifierName, Scaling, Task
from querypick.common.label_cells import read_cell
from querypick.common.numerals import DecimalMark

if TYPE_CHECKING:
    from querypick.client import Complete, Find
    from querypick.files import ReadOptions

COLUMNS, PICKING, ROUNDS, OUTPUT = "Columns", "Picking", "Rounds", "Output"
_GOAL, MODEL, _READING = "Goal", "Model", "Unusual files"
BATCH_SIZE = 10
Format = Literal["table", "csv", "json"]

ColumnTypeOption = Annotated[
    list[str] | None,
    option(COLUMNS, "column-type", "COLUMN=TYPE", f"One of {', '.join(COLUMN_TYPES)}. Repeatable."),
]
StrategyOption = Annotated[str, option(PICKING, "strategy", "NAME", "One of `querypick strategies`.")]
ParamOption = Annotated[
    list[str] | None, option(PICKING, "param", "NAME=VALUE", "A parameter of the strategy. Repeatable.")
]
ClassifierOption = Annotated[
    ClassifierName, option(MODEL, "classifier", None, "The model fitted to the labels.")
]
DescribeOption = Annotated[
    list[str] | None,
    option(MODEL, "describe", "CLASS=TEXT", "What a class means, as a first guess for texts. Repeatable."),
]
SeedOption = Annotated[int, option(MODEL, "seed", "N", "Decides every random choice.")]
OverwriteOption = Annotated[
    bool, option(OUTPUT, "overwrite", None, "Replace earlier output, but never an input or a filled sheet.")
]
FilledOption = Annotated[
    list[Path] | None,
    option(ROUNDS, "filled", "PATH", "A folder of sheets, or one filled sheet. Repeatable, oldest first."),
]
LabelOption = Annotated[
    list[str] | None,
    option(COLUMNS, "label", "COLUMN", "The column of labels; empty is unlabeled. Or one for each tag."),
    Displaces("new_label"),
    WholeVariable,
]
BudgetOption = Annotated[
    float | None, option(PICKING, "budget", "B", "The most that a batch may cost, in the unit of --cost.")
]
ModelValueOption = Annotated[
    str | None, option(MODEL, "model-value", "COLUMN", "For regression: your model's prediction.")
]
ModelSpreadOption = Annotated[str | None, option(MODEL, "model-spread", "COLUMN", "Its standard deviation.")]
FormatOption = Annotated[Format, option(OUTPUT, "format", None, "How the result is printed.")]
QuietOption = Annotated[bool, option(OUTPUT, "quiet", None, "Keep stderr to warnings and errors.")]


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Where the labels are."""

    label: LabelOption = None
    new_label: Annotated[
        list[str] | None,
        option(COLUMNS, "new-label", "NAME", "In place of --label, if FILE has no such column yet."),
        Displaces("label"),
        WholeVariable,
    ] = None

    def columns(self, default: str = "") -> list[str]:
        if self.label and self.new_label:
            raise UserError("give --label or --new-label, not both")
        if all(names := [name.strip() for name in self.label or self.new_label or [default]]):
            return names
        raise UserError(
            "name the column of labels with --label COLUMN; "
            "if the file has none yet, give it a name with --new-label NAME"
        )


@dataclass(frozen=True, kw_only=True)
class Samples:
    """The file, and what its columns other than the label are."""

    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="CSV, TSV, JSON, Parquet, RIS, a workbook, or a folder of images."
        ),
    ]
    task: Annotated[
        Task, option(COLUMNS, "task", None, "What a label is: a class, a number, or any number of tags.")
    ] = "classification"
    id_column: Annotated[str | None, option(COLUMNS, "id", "COLUMN", "A column that names each row.")] = None
    classes: Annotated[str | None, option(COLUMNS, "classes", "A,B,C", "Every class or tag.")] = None
    cost: Annotated[
        str | None, option(COLUMNS, "cost", "COLUMN", "What each row costs to label. It is no feature.")
    ] = None
    ignore: Annotated[
        list[str] | None, option(COLUMNS, "ignore", "COLUMN", "A column that is no feature. Repeatable.")
    ] = None
    column_type: ColumnTypeOption = None
    embeddings: Annotated[
        str | None,
        option(COLUMNS, "embeddings", "NPY|COLUMN", "A vector for each row, used in place of the columns."),
        Displaces("embedding_model"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a user can say about a file that does not settle it by itself."""

    unlabeled: Annotated[
        list[str] | None,
        option(_READING, "unlabeled", "TEXT", "A label that means none yet, such as NA. Repeatable."),
    ] = None
    encoding: Annotated[
        str, option(_READING, "encoding", "NAME", "The encoding of text files, such as cp1252.")
    ] = "utf-8-sig"
    delimiter: Annotated[
        str | None, option(_READING, "delimiter", "CHAR", "What separates cells: one character, or `tab`.")
    ] = None
    decimal: Annotated[DecimalMark | None, option(_READING, "decimal", None, "The decimal mark.")] = None
    no_quotes: Annotated[
        bool, option(_READING, "no-quotes", None, "Quotes are plain text, and never enclose a cell.")
    ] = False
    worksheet: Annotated[str | None, option(_READING, "worksheet", "NAME", "The worksheet to read.")] = None
    header_row: Annotated[
        int | None,
        option(_READING, "header-row", "N", "The line or row with the column names, from 1."),
        Displaces("no_header"),
    ] = None
    no_header: Annotated[
        bool,
        option(_READING, "no-header", None, "The file has no column names: its first row is a sample."),
        Displaces("header_row"),
    ] = False

    def read_options(self) -> "ReadOptions":
        from querypick.files import ReadOptions

        if self.no_header and self.header_row is not None:
            raise UserError("give --header-row or --no-header, not both")
        return ReadOptions(
            encoding=self.encoding,
            delimiter=_parse_delimiter(self.delimiter),
            quotes=not self.no_quotes,
            decimal=self.decimal,
            worksheet=self.worksheet,
            header=not self.no_header,
            header_row=self.header_row,
            unlabeled=tuple(self.unlabeled or ()),
        )


@dataclass(frozen=True, kw_only=True)
class Model:
    """The user's own model, by what it predicts."""

    probabilities: Annotated[
        str | None,
        option(MODEL, "probabilities", "NPY|COLUMN", "Your model's predictions, in the order of --classes."),
        Displaces("model_label", "model_confidence"),
    ] = None
    model_label: Annotated[
        str | None,
        option(MODEL, "model-label", "COLUMN", "An LLM's or other model's label for each row."),
        Displaces("probabilities"),
    ] = None
    model_confidence: Annotated[
        str | None, option(MODEL, "model-confidence", "COLUMN", "Its confidence in that label, from 0 to 1.")
    ] = None
    model_value: ModelValueOption = None
    model_spread: ModelSpreadOption = None

    @property
    def columns(self) -> list[str]:
        """Those of its label and confidence, if it has them."""
        columns = [name for name in (self.model_label, self.model_confidence) if name is not None]
        if len(columns) == 1:
            raise UserError("--model-label and --model-confidence go together; give both")
        if columns and self.probabilities is not None:
            raise UserError("give --probabilities or --model-label, not both")
        return columns


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """How querypick fits its own model."""

    describe: DescribeOption = None
    classifier: ClassifierOption = "auto"
    scaling: Annotated[Scaling, option(MODEL, "scaling", None, "How columns are scaled.")] = "auto"
    seed: SeedOption = 0

    def arguments(self) -> dict[str, Any]:
        """The same, as the SDK takes it."""
        arguments = {"classifier": self.classifier, "scaling": self.scaling, "seed": self.seed}
        return arguments | ({"descriptions": parse_descriptions(self.describe)} if self.describe else {})


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """All that decides the model's labels. `predict` must be given what `select` was."""

    labels: Labels
    samples: Samples
    filled: FilledOption = None
    model: Model
    fitting: Fitting
    reading: Reading


@dataclass(frozen=True, kw_only=True)
class Goal:
    """When the labeling is done."""

    max_error: Annotated[
        str | None,
        option(_GOAL, "max-error", "E", "Label every row, with at most this share wrong: 0.05 or 5%."),
        Displaces("find", "recall"),
    ] = None
    find: Annotated[
        str | None,
        option(_GOAL, "find", "CLASS", "Find the rows of this class or tag."),
        Displaces("max_error", "tolerance"),
    ] = None
    recall: Annotated[
        str | None, option(_GOAL, "recall", "R", "The share of them that must be found. Default: 0.95.")
    ] = None
    confidence: Annotated[
        str | None, option(_GOAL, "confidence", "C", "How sure the proof must be. Default: 0.95.")
    ] = None
    tolerance: Annotated[
        float | None,
        option(_GOAL, "tolerance", "X", "For regression: how far a value may be off and still be right."),
    ] = None

    def parse(self) -> "Complete | Find | None":
        from querypick.client import Complete, Find

        given = {name: getattr(self, name) for name in ("max_error", "recall", "confidence")}
        shares = {name: _parse_share(name, text) for name, text in given.items() if text is not None}
        if self.tolerance is not None and "max_error" not in shares:
            raise UserError("--tolerance needs --max-error E")
        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise UserError(f"--tolerance takes a number above 0, not {self.tolerance:g}")
        if self.find is not None:
            if "max_error" in shares:
                raise UserError("give --max-error or --find, not both")
            if not (wanted := read_cell(self.find)):
                raise UserError("--find takes the name of a class")
            return Find(wanted, **shares)
        if "recall" in shares:
            raise UserError("--recall needs --find CLASS")
        if shares and "max_error" not in shares:
            raise UserError("--confidence needs a goal: --max-error E or --find CLASS")
        return Complete(**shares, tolerance=self.tolerance) if shares else None


def _parse_share(name: str, text: str) -> float:
    with suppress(ValueError):
        if 0 < (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return share
    raise UserError(
        f"--{name.replace('_', '-')} takes a share between 0 and 1, such as 0.05 or 95%, not {text!r}"
    )


def check_budget(budget: float | None) -> None:
    if budget is not None and not 0 < budget < math.inf:
        raise UserError(f"--budget takes a number above 0, not {budget:g}")


def default_batch_size(rows: int, *, has_goal: bool) -> int:
    """A job takes hundreds of labels, so its batch is a fiftieth of the rows, within bounds."""
    return min(max(rows // 50, BATCH_SIZE), 100) if has_goal else BATCH_SIZE


def parse_classes(text: str | None) -> list[str]:
    if text is None:
        return []
    names = [name.strip() for name in next(csv.reader([text.replace("\n", ",")], skipinitialspace=True), [])]
    if len(names) < 2 or not all(names):
        raise UserError(f"--classes takes two or more names with commas between them, not {text!r}")
    return names


def parse_descriptions(pairs: Sequence[str] | None) -> dict[str, str]:
    descriptions = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text:
            raise UserError(f"--describe takes CLASS=TEXT, not {pair!r}")
        descriptions[name] = text
    return descriptions


def parse_column_types(pairs: Sequence[str] | None) -> dict[str, str]:
    types = {}
    for pair in pairs or ():
        name, _, kind = (part.strip() for part in pair.rpartition("="))
        if not name or kind.lower() not in COLUMN_TYPES:
            raise UserError(f"--column-type takes COLUMN={'|'.join(COLUMN_TYPES)}, not {pair!r}")
        types[name] = kind.lower()
    return types


def _parse_delimiter(text: str | None) -> str | None:
    if text in ("tab", "\\t"):
        return "\t"
    if text is not None and (len(text) != 1 or text in ' "\r\n'):
        raise UserError(
            f"--delimiter takes one character other than a space or quote, or `tab`, not {text!r}"
        )
    return text


def parse_params(pairs: Iterable[str] | None) -> dict[str, object]:
    """Read repeated `--param NAME=VALUE` options. Numbers, true and false get their types."""
    params: dict[str, object] = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text:
            raise UserError(f"--param takes NAME=VALUE, not {pair!r}")
        if name in params:
            raise UserError(f"--param {name} is given twice")
        params[name] = _parse_value(text)
    return params


def _parse_value(text: str) -> object:
    for parse in (int, float, json.loads):
        try:
            return parse(text.lower())
        except ValueError:
            continue
    return text
