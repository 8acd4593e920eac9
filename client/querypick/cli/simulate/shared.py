"""What a comparison of strategies and a replay of jobs both do with the user's files."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from querypick.cli.inputs import Inputs, Sources, Split
from querypick.cli.simulate.options import Simulation
from querypick.cli.terminal import Messages
from querypick.common.phrases import counted, listed
from querypick.files.rounds.outputs import PAGE_FORMATS, Output
from querypick.files.table import Rows
from querypick.simulation.comparison import check_classes


class Results:
    """The CSV file and the page. Making one checks that they may be written, before any work is done."""

    def __init__(self, sources: Sources, settings: Simulation, suffix: str, columns: Sequence[str]) -> None:
        name = f"{sources.file.stem}-{suffix}"
        self._wanted = [
            Output("--csv", settings.csv or Path(f"{name}.csv"), (".csv",), result_columns=columns),
            Output("--report", settings.report or Path(f"{name}.html"), PAGE_FORMATS),
        ]
        self._outputs = sources.check_outputs(self._wanted, overwrite=settings.overwrite)
        self._messages = Messages(quiet=settings.quiet)

    def write(self, csv: str, page: str, inputs: Inputs) -> None:
        write = partial(Path.write_text, encoding="utf-8", errors="replace")
        writers = {"--csv": partial(write, data=csv), "--report": partial(write, data=page)}
        self._outputs.write(writers, inputs.dataset.table)
        for output in self._wanted:
            self._messages.note(f"Wrote {output.path}")


def sample_rows(labels: Rows, limit: int) -> Rows:
    """About `limit` rows at random, in order, and never without a class."""
    drawn = np.random.default_rng(0).permutation(len(labels))[:limit]
    classes, first = np.unique(labels, return_index=True)
    return np.union1d(drawn, first[~np.isin(classes, labels[drawn])])


def check_answers(inputs: Inputs, split: Split) -> int | None:
    """Refuse labels from which nothing can be learned. The number of classes, if they are classes."""
    distinct = len(set(split.labels))
    classes = distinct if inputs.dataset.kind.is_one_class or distinct < 2 else None
    check_classes(len(split.labels), classes)
    return classes


def input_warnings(inputs: Inputs, split: Split) -> list[str]:
    left_out = [f"left out {counted(len(split.pool), 'row')} with no label"] if len(split.pool) else []
    return [*inputs.warnings, *left_out]


def describe_features(columns: Sequence[Any], encoder: str | None) -> str:
    """Where the features come from, given how a table's columns were read."""
    kinds = Counter(column.type for column in columns if column.type != "ignored")
    origin = ", ".join(counted(count, f"{kind} column") for kind, count in kinds.items()) or "embeddings"
    origin += f"; read by {encoder}" if encoder else ""
    if ignored := [column.name for column in columns if column.type == "ignored"]:
        origin += f"; ignored: {listed(ignored)}"
    return origin
