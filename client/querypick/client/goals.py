"""What the labels are for. Pass the same goal in every round of a job."""

from dataclasses import dataclass

from querypick.common.labels import Label


@dataclass(frozen=True)
class Complete:
    """Label every row. Done when, with this confidence, at most `max_error` of all labels are wrong."""

    max_error: float = 0.05
    confidence: float = 0.95
    tolerance: float | None = None
    """For regression, which needs it: a value within this distance of the true one is right."""


@dataclass(frozen=True)
class Find:
    """Find the rows of one class or tag. Done when, with this confidence, `recall` of them are labeled."""

    wanted: Label
    recall: float = 0.95
    confidence: float = 0.95
