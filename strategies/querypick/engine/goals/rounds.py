"""One round of a job: read the receipts, see whether the goal is met, and if not, teach or audit."""

from dataclasses import dataclass, field, replace
from zlib import crc32

import numpy as np

from querypick.common.results import Milestone
from querypick.engine.budget import Budget
from querypick.engine.goals.base import Goal, Guesses, Models
from querypick.engine.goals.batch import Batch, audit_batch, teaching_batch
from querypick.engine.goals.betting import log_threshold
from querypick.engine.goals.calibration import Calibration
from querypick.engine.goals.evidence import Evidence
from querypick.engine.goals.ledger import Ledger, Rows, short
from querypick.engine.goals.plan import AuditPlan, plan_audit
from querypick.engine.goals.receipts import Source, State
from querypick.engine.goals.status import Status
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices

HALF_LIFE = 0.3  # of the picks so far: older ones say little about the doubts of today's model
LEAST_HALF_LIFE = 50


@dataclass(frozen=True)
class Outcome:
    status: Status
    guesses: Guesses | None
    warnings: list[str]
    batch: Batch = field(default_factory=Batch)
    chances: Floats | None = None  # that each row is an error


def read_ledger(goal: Goal, rows: Rows, seed: int) -> Ledger:
    return Ledger(rows, crc32(goal.name.encode()), seed, goal.is_error)


class JobRound:
    """Making one settles which predictions count and what is proved about them. `pick` goes on from there."""

    def __init__(self, goal: Goal, ledger: Ledger, models: Models, budget: Budget) -> None:
        self._goal, self._ledger, self._models, self._budget = goal, ledger, models, budget
        self._allowed, self._tolerance = goal.allowed(ledger), goal.tolerance or 0.0
        self._warnings: list[str] = []
        self._restarted = False
        self._evidence: Evidence | None = None
        if ignored := ledger.ignored - ledger.of_other_goals:
            self._warnings.append(
                f"{ignored:,} of the receipts are damaged, repeated, from another job or beside the "
                "wrong row, so they are not evidence"
            )
        if not self._resume_audit():
            self._begin_period()

    def report(self) -> Outcome:
        """Where the job stands, with no picks."""
        return self._outcome(Batch(), None)

    def pick(self, seed: int) -> Outcome:
        """`seed` is the request's, which the job's own overrules."""
        self._note_settings(seed)
        if self._is_done:
            return self._outcome(Batch(), 0)
        count = self._budget.most_rows(np.flatnonzero(~self._ledger.blocked))
        outlook = self._outlook()
        if outlook and self._evidence and count and self._goal.gives_up(self._ledger, outlook[1]):
            self._restart(
                "the audit found many more errors than expected, and the model will learn from them"
            )
            self._begin_period()
            outlook = self._outlook()
        elif outlook and not self._evidence and count:
            outlook = self._begin_audit(*outlook) or outlook
        self._note_obstacles()
        if self._budget.limit == np.inf and count < self._budget.count:
            self._warnings.append(f"batch_size is {self._budget.count}, but only {count} rows are eligible")
        state = replace(self._state, bound=self._goal.bound, confidence=self._goal.confidence)
        if not count:
            batch = Batch()
        elif state.auditing and outlook and self._guesses:
            batch = audit_batch(
                self._ledger, state, self._guesses, *outlook, replace(self._budget, count=count)
            )
        else:
            picks = self._goal.teach(self._ledger, self._models, self._guesses, count)
            batch = teaching_batch(self._ledger, state, self._guesses, picks)
        if not outlook:
            return self._outcome(batch, None)
        return replace(self._outcome(batch, self._labels_remaining(*outlook)), chances=outlook[0])

    def _labels_remaining(self, chances: Floats, plan: AuditPlan) -> int:
        """By the cheapest way: to audit now, or to teach on first."""
        labels = plan.labels
        if not self._state.auditing:
            needed = log_threshold(self._state.audits + 1, self._goal.confidence)
            for teaching, later, allowed in self._goal.prospects(self._ledger, chances):
                if teaching < labels:
                    labels = min(labels, teaching + plan_audit(later, allowed, 0, needed).labels)
        return max(round(labels), 1)

    def _resume_audit(self) -> bool:
        ledger, state = self._ledger, self._ledger.state
        if not state.auditing:
            return False
        if state.audits < ledger.audits or not ledger.is_one_chain:
            self._restart(
                "a whole round's receipts are missing, or two rounds were picked from the same labels"
            )
        elif state.tolerance != self._tolerance:
            self._restart(f"the tolerance was {state.tolerance:g}, and what is an error depends on it")
        elif not ledger.has_same_rows(state):
            changed = "rows" if ledger.rows.has_features else "predictions, by which rows are known,"
            self._restart(f"{changed} were added, removed or changed, or labeled without a valid receipt")
        elif not ledger.has_same_earlier_picks(state):
            self._restart("a pick that was pending when the audit began has lost its receipt")
        elif (guesses := self._goal.audited(ledger, self._models)) is None:
            self._restart(
                "the predictions changed, as after a corrected label, other settings or a refit"
                if ledger.has_same_classes
                else "the classes have other names than before; send `classes` from the first round on"
            )
        else:
            self._guesses: Guesses | None = guesses
            self._state = replace(state, parent=state.id)
            self._evidence = Evidence(ledger, self._goal.confidence)
        return self._evidence is not None

    def _restart(self, reason: str) -> None:
        self._restarted, self._evidence = True, None
        self._warnings.append(f"the evidence starts again, and every label is kept: {reason}")

    def _begin_period(self) -> None:
        batch_size = self._budget.most_rows(np.arange(len(self._ledger.rows.pool)))
        state = replace(self._ledger.begin(batch_size), tolerance=self._tolerance)
        self._guesses, state = self._goal.current(self._ledger, self._models, state)
        self._state = self._with_guesses(state)

    def _with_guesses(self, state: State) -> State:
        guesses = self._guesses
        return replace(state, source=guesses.source, predictions=guesses.digest) if guesses else state

    def _begin_audit(self, chances: Floats, plan: AuditPlan) -> tuple[Floats, AuditPlan] | None:
        goal, state, current = self._goal, self._state, self._guesses
        if not current or not goal.is_taught(self._ledger, state, current, chances, plan):
            return None
        if not (frozen := goal.freeze(self._ledger, self._models, state, current)):
            return None
        self._guesses = frozen
        chances, plan = (frozen is not current and self._outlook()) or (chances, plan)
        begun = replace(state, auditing=True, audits=state.audits + 1, expected=round(plan.labels))
        self._state = self._with_guesses(begun)
        return chances, plan

    def _outlook(self) -> tuple[Floats, AuditPlan] | None:
        """Each row's chance of being an error, and the cheapest way to finish from here."""
        if not (guesses := self._guesses):
            return None
        chances = self._calibration().chances(guesses.doubts, self._classes(short(guesses.keys)))
        if self._evidence:
            needed = self._evidence.needed(self._allowed)
        else:
            needed = log_threshold(self._state.audits + 1, self._goal.confidence)
        racing = self._ledger.racing(self._state)
        plan = plan_audit(chances[racing], self._allowed, self._state.stake, needed)
        rates = np.zeros(len(chances))
        rates[racing] = plan.rates
        return chances, replace(plan, rates=rates)

    def _calibration(self) -> Calibration:
        ledger = self._ledger
        known = ledger.rows.can_judge(ledger.records) & (ledger.records["state"]["source"] != Source.NONE)
        known &= ledger.answered | ledger.skipped
        records, errors = ledger.records[known], (ledger.errors | ledger.skipped)[known]
        start = self._state.start
        ages = np.maximum(start - records["number"].astype(np.intp), 0)
        weights = 0.5 ** (ages / max(HALF_LIFE * start, LEAST_HALF_LIFE))
        classes = self._classes(records["prediction"])
        return Calibration(records["doubt"], classes, errors, weights, len(ledger.rows.classes) + 1)

    def _classes(self, predictions: Hashes) -> Indices:
        """The class that each `short` hash names, and one more for all that name none."""
        names = short(self._ledger.rows.classes)
        order = np.append(np.argsort(names), len(names))
        places = np.searchsorted(names[order[:-1]], predictions)
        return np.where(
            np.append(names, np.uint64(0))[order[places]] == predictions, order[places], len(names)
        )

    @property
    def _bound(self) -> float:
        """The most errors that are left. There cannot be more than there are rows."""
        return min(self._evidence.bound if self._evidence else np.inf, len(self._ledger.rows.pool))

    @property
    def _is_done(self) -> bool:
        return self._bound <= self._allowed and (self._guesses is not None or not len(self._ledger.rows.pool))

    def _status(self) -> Status:
        evidence, done = self._evidence, self._is_done
        status = Status(
            stage="done" if done else "auditing" if self._state.auditing else "teaching",
            proved=self._goal.proved(self._ledger, self._bound)
            if done or (evidence and evidence.labels)
            else None,
            ignored_receipts=self._ledger.ignored,
            restarted=self._restarted,
        )
        if not evidence:
            return status
        # An audit tends to end on a lucky streak, so the interval then reaches to the proved bound.
        accuracy = evidence.accuracy(self._bound if done else 0)
        labels = int(self._ledger.once.sum())
        history = tuple(
            Milestone(labels - later, self._goal.proved(self._ledger, bound, found))
            for later, found, bound in evidence.history()
        )
        return replace(
            status,
            accuracy=accuracy,
            audit_labels=evidence.labels,
            unanswered=evidence.unanswered,
            history=history if evidence.labels else (),
        )

    def _outcome(self, batch: Batch, labels_remaining: int | None) -> Outcome:
        warnings = self._warnings + self._goal.advice(self._ledger, self._models, self._state)
        return Outcome(
            replace(self._status(), labels_remaining=labels_remaining), self._guesses, warnings, batch
        )

    def _note_settings(self, seed: int) -> None:
        last, goal = self._ledger.state, self._goal
        if others := self._ledger.of_other_goals:
            self._warnings.append(
                f"{others:,} of the receipts are from another goal, so they are not evidence"
            )
        if seed != last.seed:
            self._warnings.append(f"the job began with seed {last.seed}, and keeps it")
        if not self._ledger.is_new and not np.allclose(
            [last.bound, last.confidence], [goal.bound, goal.confidence], 1e-6, 0
        ):
            self._warnings.append(
                f"the goal changed from {last.bound:g} at a confidence of {last.confidence:g}; "
                "the evidence holds for any bound, so it is kept"
            )

    def _note_obstacles(self) -> None:
        ledger, evidence = self._ledger, self._evidence
        without_receipt = len(np.unique(ledger.rows.pending)) - int((~ledger.answered).sum())
        if without_receipt > 0 and self._state.auditing:
            self._warnings.append(
                f"{without_receipt:,} pending rows have no receipt of this job, so the audit counts them as "
                "errors for good; send their receipts as pending_receipts"
            )
        if len(
            dear := np.setdiff1d(ledger.rows.too_dear, np.union1d(ledger.rows.exclude, ledger.rows.pending))
        ):
            self._warnings.append(
                f"{len(dear):,} rows cost more than the budget and count as errors, of which "
                f"{self._allowed:,} are allowed; the dearest costs {self._budget.costs[dear].max():g}"
            )
        if evidence and evidence.bound_once_answered <= self._allowed:
            self._warnings.append(
                "unanswered picks and excluded rows count as errors; without them the job would be done"
            )
        elif (excluded := len(np.unique(ledger.rows.exclude))) > self._allowed:
            self._warnings.append(
                f"{excluded:,} rows are excluded and count as errors, but only {self._allowed:,} errors are "
                "allowed; rows that are no part of the job belong outside `unlabeled`"
            )
