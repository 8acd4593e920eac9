"""Replayed jobs as sentences, table cells, CSV and one self-contained HTML page."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from querypick.cli.pages import render_report
from querypick.cli.simulate.jobs import Step
from querypick.cli.summary import amount, percent, promised, rounded_down, rounded_up
from querypick.client import Complete, Find
from querypick.common.phrases import counted
from querypick.files.writing.formats import write_csv
from querypick.simulation import estimate
from querypick.simulation.charts import closing_chart

STEPS_SHOWN = 8

Cells = list[tuple[str, ...]]


def measure(goal: Complete | Find) -> str:
    return "recall" if isinstance(goal, Find) else "error"


def csv_columns(goal: Complete | Find, *, has_costs: bool) -> tuple[str, ...]:
    figures = f"true_{measure(goal)}", f"{measure(goal)}_bound"
    return "seed", "round", "labels", *["cost"] * has_costs, "stage", *figures


def promise(goal: Complete | Find) -> str:
    return promised(goal, percent(goal.recall if isinstance(goal, Find) else goal.max_error))


@dataclass(frozen=True)
class JobReport:
    goal: Complete | Find
    rows: int
    jobs: Sequence[Sequence[Step]]
    """By seed. Each ends with the step that says done."""
    total_cost: float | None = None
    """Of labeling every row, if rows have costs."""

    @property
    def target(self) -> float:
        return self.goal.recall if isinstance(self.goal, Find) else self.goal.max_error

    def held(self, end: Step) -> bool:
        assert end.truth is not None
        return end.truth >= self.target if isinstance(self.goal, Find) else end.truth <= self.target

    def conclusion(self) -> list[str]:
        ends = [job[-1] for job in self.jobs]
        share = estimate([100 * end.labels / self.rows for end in ends])
        truth = np.mean(np.array([end.truth for end in ends], float))
        paid = []
        if self.total_cost:
            cost = estimate([100 * (end.cost or 0) / self.total_cost for end in ends])
            paid = [f"That took {cost.mean:.1f}% ± {cost.margin:.1f} of what labeling every row would cost."]
        return [
            f"People labeled {share.mean:.1f}% ± {share.margin:.1f} of {counted(self.rows, 'row')}, "
            f"and the true {measure(self.goal)} was then {truth:.1%} on average.",
            *paid,
            f"The promise that {promise(self.goal)} held in {sum(map(self.held, ends))} of {len(ends)} jobs. "
            f"In the long run it must hold in {percent(self.goal.confidence)} of them.",
        ]

    def endings(self) -> Cells:
        """Headings, and then a row for each job."""
        return [
            ("Seed", "Rounds", *self._headings, "Promise"),
            *(
                (
                    str(seed),
                    str(len(job) - 1),
                    *self._cells(job[-1]),
                    "held" if self.held(job[-1]) else "broken",
                )
                for seed, job in enumerate(self.jobs)
            ),
        ]

    def progress(self) -> Cells:
        """Headings, and then evenly spaced steps of the first job, up to its last."""
        job = self.jobs[0]
        shown = np.unique(np.linspace(1, len(job) - 1, STEPS_SHOWN).round().astype(int))
        return [("Stage", *self._headings), *((job[at].stage, *self._cells(job[at])) for at in shown)]

    def csv(self) -> str:
        rows = (
            (
                seed,
                at,
                step.labels,
                *[step.cost] * self._has_costs,
                step.stage,
                *("" if x is None else f"{x:.6f}" for x in (step.truth, step.bound)),
            )
            for seed, job in enumerate(self.jobs)
            for at, step in enumerate(job)
        )
        write_csv(text := io.StringIO(), [csv_columns(self.goal, has_costs=self._has_costs), *rows])
        return text.getvalue()

    def html(self, *, title: str, settings: Mapping[str, str], warnings: Sequence[str]) -> str:
        curves = [
            np.array([(step.labels / self.rows, step.truth, step.bound) for step in job], float)
            for job in self.jobs
        ]
        chart = closing_chart(curves, measure(self.goal), self.target)
        return render_report(
            __package__,
            "job_report",
            title=title,
            conclusion=self.conclusion(),
            measure=measure(self.goal),
            chart=b64encode(chart.encode()).decode(),
            endings=self.endings(),
            settings=settings,
            warnings=warnings,
        )

    @property
    def _has_costs(self) -> bool:
        return self.total_cost is not None

    @property
    def _headings(self) -> tuple[str, ...]:
        return "Labels", "Share", *["Cost"] * self._has_costs, f"True {measure(self.goal)}", "Bound"

    def _cells(self, step: Step) -> tuple[str, ...]:
        """The bound is rounded so that it claims no more than is proved."""
        rounded = rounded_down if isinstance(self.goal, Find) else rounded_up
        return (
            f"{step.labels:,}",
            f"{step.labels / self.rows:.1%}",
            *[amount(step.cost or 0)] * self._has_costs,
            "" if step.truth is None else f"{step.truth:.1%}",
            "" if step.bound is None else rounded(step.bound),
        )
