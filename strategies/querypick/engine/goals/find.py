"""Find the rows of one class or tag. An error is a wanted row that is still unlabeled.

That does not depend on any model, so the ranking may go on learning all through the audit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from querypick.engine.goals.base import Goal, Guesses, Models, Prospect
from querypick.engine.goals.batch import copies
from querypick.engine.goals.ledger import Ledger, Rows, hash_texts
from querypick.engine.goals.plan import AuditPlan
from querypick.engine.goals.receipts import Records, Source, State
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Mask

SURE_ROWS = 10  # while more are worth labeling for certain, sampling the rest would only slow the search
# The search has run dry when so many of the latest picks find rows at this share of the job's rate. Until
# then, or until enough seem to be found, the audit waits.
DRY_PICKS, DRY_SHARE = 30, 0.25


@dataclass(frozen=True)
class Find(Goal):
    wanted: str
    recall: float = 0.95
    confidence: float = 0.95

    needs = "has_class"

    @property
    def name(self) -> str:
        return f"find {self.wanted}"

    @property
    def bound(self) -> float:
        return self.recall

    def is_error(self, rows: Rows, receipts: Records, labels: Labels) -> Mask:
        """A pick that was made before there was a ranking says nothing of the search."""
        return np.asarray(self.is_wanted(rows, labels) & (receipts["state"]["source"] != Source.NONE))

    def is_wanted(self, rows: Rows, labels: Labels) -> Mask:
        positions = np.flatnonzero(rows.classes == hash_texts([self.wanted]))
        return (
            rows.target.has_class(labels, int(positions[0]))
            if len(positions)
            else np.zeros(len(labels), bool)
        )

    def found(self, ledger: Ledger) -> int:
        return int(self.is_wanted(ledger.rows, ledger.rows.labels)[ledger.once].sum())

    def allowed(self, ledger: Ledger) -> int:
        return int(self.found(ledger) * (1 - self.recall) / self.recall + 1e-9)

    def proved(self, ledger: Ledger, errors: float, found_later: int = 0) -> float:
        found = self.found(ledger) - found_later
        return found / (found + errors) if errors else 1.0

    def current(self, ledger: Ledger, models: Models, state: State) -> tuple[Guesses | None, State]:
        return self.audited(ledger, models), state

    def teach(self, ledger: Ledger, models: Models, guesses: Guesses | None, count: int) -> Indices:
        return models.teach(count)

    def is_taught(
        self, ledger: Ledger, state: State, guesses: Guesses, chances: Floats, plan: AuditPlan
    ) -> bool:
        hits = ledger.errors[ledger.answered]
        if not self.found(ledger) or len(hits) < DRY_PICKS:
            return False
        is_dry = hits[-DRY_PICKS:].mean() <= DRY_SHARE * hits.mean()
        waiting = plan.sure & ~ledger.blocked & ~copies(ledger)
        return bool((is_dry or chances.sum() <= self.allowed(ledger)) and waiting.sum() <= SURE_ROWS)

    def prospects(self, ledger: Ledger, chances: Floats) -> Iterator[Prospect]:
        """Each row that is yet to be found lets more be missed."""
        yield Prospect(0, chances, int((self.found(ledger) + chances.sum()) * (1 - self.recall)))

    def freeze(self, ledger: Ledger, models: Models, state: State, guesses: Guesses) -> Guesses | None:
        return guesses

    def audited(self, ledger: Ledger, models: Models) -> Guesses | None:
        """`models.current` gives the wanted class for every row, and the chance of it as the doubt."""
        return models.current()
