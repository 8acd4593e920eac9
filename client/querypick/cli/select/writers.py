"""The files that a round of `querypick select` writes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from querypick.cli.inputs import (
    Inputs,
    Sources,
    Split,
)
from querypick.cli.parsing import UserError
from querypick.cli.select.batch import Batch
from querypick.cli.select.options import Destinations
from querypick.cli.select.standing import Standing
from querypick.cli.suspects import Review
from querypick.client import Find, Picks
from querypick.files.rounds.exports import Handout, write_merged, write_ranked, write_sheet
from querypick.files.rounds.outputs import PAGE_FORMATS, Output, Writer
from querypick.files.table import Rows
from querypick.files.writing.formats import SHEET_FORMATS, TABLE_FORMATS

_NOT_WANTED = "other"


def wanted_outputs(sources: Sources, to: Destinations) -> dict[str, Output]:
    possible = [
        ("--sheet", to.sheet, SHEET_FORMATS),
        ("--merged", to.merged, TABLE_FORMATS),
        ("--ranked", to.ranked, TABLE_FORMATS),
        ("--report", to.report, PAGE_FORMATS),
    ]
    wanted = {
        name: Output(name, path, kinds, has_labels=name == "--merged")
        for name, path, kinds in possible
        if path
    }
    if sources.folders and to.sheet is None:
        path = sources.folders[-1].next_sheet(to.sheet_format and f".{to.sheet_format}")
        wanted["--sheet"] = Output("--sheet", path, SHEET_FORMATS, is_new=True)
    elif to.sheet_format and not sources.folders:
        raise UserError("--sheet-format is for the next sheet of --filled FOLDER; --sheet goes by its name")
    return wanted


def make_writers(
    inputs: Inputs, split: Split, picks: Picks, batch: Batch, job: Standing | None, review: Review | None
) -> dict[str, Writer]:
    dataset, classes = inputs.dataset, list(batch.classes)
    handout = Handout(split.pool[picks.indices], len(split.labels))
    if job:
        handout = replace(handout, receipts=picks.receipts, hidden=inputs.guess_columns)
        if isinstance(job.goal, Find) and len(classes) < 2 and dataset.kind.is_one_class:
            classes = list(dict.fromkeys([*classes, _NOT_WANTED]))

    def ranked(path: Path) -> None:
        # In a job, a label on a row that was not picked would start the audit again.
        rows, scores = (handout.rows, picks.scores) if job else _ranking(inputs, split, picks)
        write_ranked(path, dataset, replace(handout, rows=rows), scores)

    def report(path: Path) -> None:
        if job:
            from querypick.cli.select.job_report import write_job_report

            write_job_report(path, job, batch, review)
        else:
            from querypick.cli.select.report import write_report

            write_report(path, inputs, split, picks, batch)

    return {
        "--merged": lambda path: write_merged(path, dataset, inputs.labeling),
        "--sheet": lambda path: write_sheet(path, dataset, handout, classes),
        "--ranked": ranked,
        "--report": report,
    }


def _ranking(inputs: Inputs, split: Split, picks: Picks) -> tuple[Rows, NDArray[np.float64]]:
    """The file's rows and their scores: the picks, then the rest by their own scores, outliers last."""
    assert picks.pool_scores is not None
    taken = np.isin(split.pool, list(inputs.labeling.pending))
    taken[picks.indices] = True
    rest = np.flatnonzero(~taken)
    outliers = np.zeros(len(rest), bool) if picks.pool_outliers is None else picks.pool_outliers[rest]
    rest = rest[np.lexsort((-picks.pool_scores[rest], outliers))]
    order = np.concatenate([picks.indices, rest])
    return split.pool[order], np.concatenate([picks.scores, picks.pool_scores[rest]])
