"""Label every row, within an error bound. An error is a row whose frozen prediction is wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.engine.goals.base import Goal, Guesses, Models, Prospect
from querypick.engine.goals.batch import copies
from querypick.engine.goals.betting import log_threshold
from querypick.engine.goals.ledger import Ledger, Rows, digest, short
from querypick.engine.goals.plan import AuditPlan
from querypick.engine.goals.receipts import Records, Source, State
from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Mask

# Teaching ends when the sure rows are a small part of the audit's plan, and labeling one of the most doubtful
# rows no longer saves several labels. The plan overrates both, since teaching seeks out the model's mistakes.
SURE_SHARE = 0.35
SAVING = 2.5
NEXT_PICKS = 30
# A model of few labels is sure of its mistakes. The larger the pool, the more it costs to freeze one.
LEAST_LABELS_PER_ROOT, LEAST_LABELS_CAP = 2.5, 400
GIVE_UP = 2.0  # times the labels of a whole new job; a few unlucky draws can swing a plan by less

OWN_MODEL = (
    "your model changes from round to round, so the audit and the predictions are those of the server's "
    "model; to prove your own, "
)
SEND_PREVIOUS = "send each reply's predictions back as previous_predictions"
KEEP_PREDICTIONS = "keep its predictions the same from the first round on"
STOP_REFITTING = (
    "your model changes from round to round, so its errors cannot be bounded; "
    "to finish, keep its predictions as they are now in every later round, or send features too"
)


@dataclass(frozen=True)
class Complete(Goal):
    max_error: float = 0.05
    confidence: float = 0.95
    tolerance: float | None = None

    needs = "predictions"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tolerance is not None and not 0 < self.tolerance < np.inf:
            problem = "must be above 0, in the label's units, not {value}"
            raise InvalidInput("goal.complete.tolerance", problem, value=f"{self.tolerance:g}")

    @property
    def name(self) -> str:
        return "complete"

    @property
    def bound(self) -> float:
        return self.max_error

    def is_error(self, rows: Rows, receipts: Records, labels: Labels) -> Mask:
        """By the prediction and the tolerance in the receipt, never by later ones."""
        errors: Mask = receipts["prediction"] != short(rows.keys(labels))
        tolerances = receipts["state"]["tolerance"] * rows.target.needs_tolerance
        for tolerance in np.unique(tolerances[tolerances > 0]).tolist():
            own = tolerances == tolerance
            errors[own] = rows.target.is_error(receipts["value"][own], labels[own], tolerance)
        return errors

    def allowed(self, ledger: Ledger) -> int:
        return int(self.max_error * _all_rows(ledger) + 1e-9)

    def proved(self, ledger: Ledger, errors: float, found_later: int = 0) -> float:
        return errors / _all_rows(ledger)

    def current(self, ledger: Ledger, models: Models, state: State) -> tuple[Guesses | None, State]:
        given, last = models.given(), ledger.state
        if given is None:
            return models.current(), state
        is_comparable = ledger.has_same_rows(last) or not ledger.rows.has_features
        if last.source == Source.CALLER and is_comparable and ledger.has_same_classes:
            refits = _given_digest(ledger, last, given) != last.predictions
        else:  # until a round shows otherwise, a model that comes with labels is taken to be fitted on them
            refits = last.refits if last.source == Source.CALLER else bool(len(ledger.rows.labels))
        return replace(given, digest=_given_digest(ledger, state, given)), replace(state, refits=refits)

    def teach(self, ledger: Ledger, models: Models, guesses: Guesses | None, count: int) -> Indices:
        return models.teach(count)

    def is_taught(
        self, ledger: Ledger, state: State, guesses: Guesses, chances: Floats, plan: AuditPlan
    ) -> bool:
        if guesses.source == Source.CALLER and not state.refits:
            return True
        if guesses.source != ledger.state.source or ledger.state.auditing:
            return False  # this model's doubts have not been tried yet
        if (ledger.blocked | copies(ledger)).all():
            return True  # a copy teaches nothing
        least = min(LEAST_LABELS_PER_ROOT * _all_rows(ledger) ** 0.5, LEAST_LABELS_CAP)
        if len(ledger.rows.labels) < max(least, self._cheapest_audit(ledger, state.audits + 1) / 2):
            return False
        open_chances = chances[~ledger.blocked]
        top = np.partition(open_chances, max(len(open_chances) - NEXT_PICKS, 0))[-NEXT_PICKS:]
        return bool(top.mean() * plan.price < SAVING and plan.sure.sum() <= SURE_SHARE * plan.labels)

    def freeze(self, ledger: Ledger, models: Models, state: State, guesses: Guesses) -> Guesses | None:
        if guesses.source == Source.CALLER and not state.refits:
            return guesses
        if not ledger.rows.has_features:
            return None
        previous, last = models.previous(), ledger.state
        if (
            previous
            and last.source == Source.CALLER
            and _given_digest(ledger, last, previous) == last.predictions
        ):
            return guesses  # this caller sends each reply's predictions back
        return _frozen(ledger, models, state)

    def audited(self, ledger: Ledger, models: Models) -> Guesses | None:
        state = ledger.state
        if state.source == Source.SERVER:
            frozen = _frozen(ledger, models, state) if ledger.rows.has_features else None
            return frozen if frozen and frozen.digest == state.predictions else None
        for source in (models.given, models.previous):
            if (guesses := source()) and _given_digest(ledger, state, guesses) == state.predictions:
                return guesses
        return None

    def prospects(self, ledger: Ledger, chances: Floats) -> Iterator[Prospect]:
        """Under active learning, errors fall about as one over the labels."""
        for growth in (2, 4, 8):
            teaching = max(len(ledger.rows.labels), NEXT_PICKS) * (growth - 1)
            yield Prospect(teaching, chances / growth, self.allowed(ledger))

    def gives_up(self, ledger: Ledger, plan: AuditPlan) -> bool:
        """A frozen model cannot learn what the audit shows it, such as a class that it never met."""
        state = ledger.state
        if state.source == Source.CALLER and not state.refits:
            return False
        surplus = plan.labels - max(state.expected - (state.issued - state.start), 0)
        anew = state.expected + state.start + self._cheapest_audit(ledger, state.audits + 1)
        return surplus > GIVE_UP * anew

    def advice(self, ledger: Ledger, models: Models, state: State) -> list[str]:
        if state.source == Source.SERVER and models.given() is not None:
            takes_previous = "previous_predictions" in ledger.rows.target.other_fields
            return [OWN_MODEL + (SEND_PREVIOUS if takes_previous else KEEP_PREDICTIONS)]
        seen_to_refit = state.refits and ledger.state.source == Source.CALLER
        return [STOP_REFITTING] if seen_to_refit and not ledger.rows.has_features else []

    def _cheapest_audit(self, ledger: Ledger, number: int) -> float:
        """The draws that prove the bound if none is an error."""
        rate = log_threshold(number, self.confidence) / (self.allowed(ledger) + 1)
        return -len(ledger.rows.pool) * float(np.expm1(-rate))


def _all_rows(ledger: Ledger) -> int:
    return len(ledger.rows.pool) + int(ledger.once.sum())


def _given_digest(ledger: Ledger, state: State, guesses: Guesses) -> int:
    """Rows labeled since count with the prediction in their receipt, whatever the model says now."""
    rows, since = ledger.rows, ledger.records[ledger.since(state)]
    pool = digest(short(rows.pool), short(guesses.keys))
    return (pool + digest(since["row"], since["prediction"])) % 2**32


def _frozen(ledger: Ledger, models: Models, state: State) -> Guesses | None:
    """The server's model, as it was when the period of this state began."""
    rows, since = ledger.rows, ledger.since(state)
    taught = ledger.once.copy()
    taught[ledger.places[since]] = False
    guesses = models.frozen(taught, ledger.places[since])
    if guesses is None:
        return None
    hashes = np.concatenate([short(rows.pool), ledger.records["row"][since]])
    return replace(guesses[: len(rows.pool)], digest=digest(hashes, short(guesses.keys)))
