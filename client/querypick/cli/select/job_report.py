"""`--report` for a job: how far it is, the bound as it closes, and the suspects.

It shows no pick and no map, since a row's place on one would hint at the model's guess for it.
"""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from querypick.cli.pages import picture_sources, render_report
from querypick.cli.select.batch import Batch
from querypick.cli.select.standing import Standing
from querypick.cli.summary import interval, percent
from querypick.cli.suspects import Review
from querypick.client import Find

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 1000, 340, 56, 28, 16, 48
_MOST_CLASSES, _MOST_COLUMNS, _TICKS = 20, 100, 5


@dataclass(frozen=True)
class _Axis:
    end: float
    step: float
    pixels: tuple[int, int]

    @classmethod
    def to(cls, value: float, pixels: tuple[int, int], least_step: float) -> "_Axis":
        """From 0 to the first round number that is at least `value`."""
        rough = max(value / _TICKS, least_step)
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        return cls(step * max(math.ceil(value / step - 1e-9), 1), step, pixels)

    @property
    def ticks(self) -> list[float]:
        return [at * self.step for at in range(round(self.end / self.step) + 1)]

    def __call__(self, value: float) -> float:
        first, last = self.pixels
        return round(first + (last - first) * value / self.end, 1)


def write_job_report(path: Path, standing: Standing, batch: Batch, review: Review | None) -> None:
    status, inputs, is_find = standing.status, standing.inputs, isinstance(standing.goal, Find)
    remaining = min(status.labels_remaining or 0, standing.rows - standing.labeled)
    highest = max([standing.target, *(point.bound for point in status.history)])
    page = render_report(
        __package__,
        "job_report",
        percent=percent,
        interval=interval,
        title=inputs.sources.file.name,
        job=standing,
        is_find=is_find,
        remaining=remaining,
        batch=batch,
        columns=batch.columns[:_MOST_COLUMNS],
        counts=inputs.dataset.kind.tally([*filter(None, inputs.labeling.labels)]).most_common(),
        kind=inputs.dataset.kind,
        most_classes=_MOST_CLASSES,
        review=review,
        pictures=partial(picture_sources, inputs.dataset),
        x=_Axis.to(standing.labeled + remaining, (_LEFT, _WIDTH - _RIGHT), 1),
        y=_Axis.to(1 if is_find else min(1.05 * highest, 1), (_HEIGHT - _BOTTOM, _TOP), 1e-4),
        width=_WIDTH,
        height=_HEIGHT,
    )
    path.write_text(page, encoding="utf-8")
