"""What a reply says about a job."""

from dataclasses import dataclass
from typing import Literal

from querypick.common.results import Accuracy, Milestone


@dataclass(frozen=True, kw_only=True)
class Status:
    stage: Literal["teaching", "auditing", "done"]
    labels_remaining: int | None = None
    proved: float | None = None  # in the terms of the goal's bound
    found: int | None = None  # only for `Find`
    accuracy: Accuracy | None = None
    audit_labels: int = 0
    unanswered: int = 0
    ignored_receipts: int = 0
    restarted: bool = False
    history: tuple[Milestone, ...] = ()
