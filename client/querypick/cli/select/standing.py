"""Where a job stands and what to do next, in sentences."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from querypick.cli.inputs import Inputs
from querypick.cli.select.options import Destinations
from querypick.cli.summary import describe_accuracy, percent, promised, rounded_down, rounded_up
from querypick.client import Accuracy, Complete, Find, GoalStatus
from querypick.common.phrases import counted, listed, quoted
from querypick.files.rounds.outputs import Output
from querypick.files.writing.formats import TABLE_FORMATS

_SHEETS_SHOWN = 5


@dataclass(frozen=True)
class Standing:
    inputs: Inputs
    goal: Complete | Find
    status: GoalStatus
    accuracy: Accuracy | None

    @property
    def rows(self) -> int:
        return len(self.inputs.dataset.table)

    @property
    def labeled(self) -> int:
        return self.rows - self.inputs.labeling.labels.count(None)

    @property
    def target(self) -> float:
        return self.goal.recall if isinstance(self.goal, Find) else self.goal.max_error

    @property
    def bound(self) -> float | None:
        return self.status.recall_bound if isinstance(self.goal, Find) else self.status.error_bound

    @property
    def aim(self) -> str:
        return f"{promised(self.goal, percent(self.target))}, with {percent(self.goal.confidence)} confidence"

    def show(self, bound: float) -> str:
        """Rounded so that it claims no more than is proved."""
        return rounded_down(bound) if isinstance(self.goal, Find) else rounded_up(bound)

    def lines(self) -> Iterator[str]:
        status = self.status
        share = self.labeled / self.rows
        work = f"people have labeled {self.labeled:,} of {counted(self.rows, 'row')} ({share:.0%})"
        if isinstance(self.goal, Find):
            work += f", and found {status.found or 0:,} of {quoted(self.goal.wanted)}"
        yield f"{status.stage.capitalize()}: {work}."
        if status.stage == "done" and self.bound is not None:
            claim = promised(self.goal, self.show(self.bound))
            yield f"With {percent(self.goal.confidence)} confidence, {claim}."
        else:
            yield f"The goal is to prove that {self.aim}."
            if self.bound is not None:
                yield f"Proved so far: {promised(self.goal, self.show(self.bound))}."
        if self.accuracy:
            yield describe_accuracy(self.accuracy)
        if status.stage == "done":
            return
        if status.labels_remaining is None:
            yield "How many labels remain can be estimated once some are in."
        else:
            yield f"About {counted(status.labels_remaining, 'more label')} to go, this batch included."
        if waiting := self.inputs.labeling.pending:
            names = [sheet.path for sheet in self.inputs.labeling.sheets if sheet.blank & waiting]
            where = f" on {listed(names, _SHEETS_SHOWN, str)}" * bool(names)
            yield f"Still blank: {counted(len(waiting), 'row')}{where}. An audit counts them as errors."


def next_steps(
    standing: Standing, to: Destinations, sheet: Output | None, shared: Sequence[str]
) -> Iterator[str]:
    """What to do next, other than fill in the sheet."""
    file = standing.inputs.sources.file
    copy = (
        f"{file.name.split('.')[0]}-labeled{file.suffix if file.suffix.lower() in TABLE_FORMATS else '.csv'}"
    )
    if standing.status.restarted and sheet:
        yield f"If a changed option or file made the evidence start again, undo that and delete {sheet.path}."
    if standing.status.stage != "done":
        if not standing.inputs.sources.folders and not (to.sheet or to.ranked):
            yield "Add --filled FOLDER, and each round's sheet is written there."
    elif isinstance(standing.goal, Complete):
        yield "Next, write the file with every label:"
        yield "  " + shlex.join(["querypick", "predict", *shared, "--out", copy])
    elif not to.merged:
        found = quoted(standing.goal.wanted)
        yield f"Next, add {shlex.join(['--merged', copy])} for a copy with the {found} rows labeled."
