"""What the running audit's picks prove, and what they suggest."""

from collections.abc import Iterator

import numpy as np

from querypick.common.results import Accuracy
from querypick.engine.goals.betting import estimate_errors, log_threshold, most_errors, terms
from querypick.engine.goals.ledger import Ledger
from querypick.strategies.numerics.arrays import Floats, Mask


class Evidence:
    """Every pick counts as an error until a label and a whole receipt say otherwise.

    A round's state sums the terms of all draws so far as if they were errors, and each right answer takes
    its own term back out. So a lost receipt costs exactly what an error would.
    """

    def __init__(self, ledger: Ledger, confidence: float) -> None:
        in_audit = ledger.audit_rounds
        mine = in_audit[ledger.rounds]
        records = ledger.records[mine]
        self.threshold = log_threshold(ledger.state.audits, confidence)
        self._states = ledger.states[in_audit]
        self._rounds = (np.cumsum(in_audit) - 1)[ledger.rounds[mine]]
        self._terms = terms(records["fraction"], records["stake"])
        self._answered, self._errors = ledger.answered[mine], ledger.errors[mine]
        self._picks = (self._states["issued"] - self._states["start"]).astype(np.intp)
        self._pool = len(ledger.rows.pool)
        self.labels = int((self._answered & (records["fraction"] > 0)).sum())
        self._earlier = int((ledger.held_out(ledger.state) & ~mine).sum())
        self.unanswered = int(self._picks[-1] - self._answered.sum()) + self._earlier
        self._skipped = ledger.skipped[mine]
        self._awaited = int((ledger.held_out(ledger.state) & ~ledger.skipped).sum())
        self._bounds = self._best_bounds() + self._earlier
        self.bound = float(self._bounds[-1])

    @property
    def bound_once_answered(self) -> float:
        """What the bound would be if no unanswered or blocked pick turned out to be an error."""
        evidence = self._terms[self._errors, 0].sum(keepdims=True)
        return float(most_errors(self._states["stake"][-1:], evidence, self.threshold)[0])

    def history(self) -> Iterator[tuple[int, int, float]]:
        """For each round with an answer: the labels and the errors that came later, and the bound then."""
        labels, errors = self._up_to_each_round(self._answered), self._up_to_each_round(self._errors)
        for at in np.unique(self._rounds[self._answered]):
            later = int(labels[-1] - labels[at])
            yield later, int(errors[-1] - errors[at]), min(float(self._bounds[at]), self._pool + later)

    def needed(self, allowed: int) -> float:
        """The log wealth still to be won, if pending picks that were not skipped come back right."""
        right = ~self._errors & ~self._skipped
        last = self._states[-1]
        evidence = last["sums"][0] - self._terms[right, 0].sum()
        room = allowed + 1 - (self.unanswered - self._awaited)
        return float(self.threshold - evidence - last["stake"] * room)

    def accuracy(self, most: float = 0) -> Accuracy | None:
        """Of the pool's predictions. Its interval reaches to at least `most` errors.

        Rounds with no answer yet are left out. Other unanswered picks count as right for the upper end, and
        as wrong for the lower.
        """
        if not self.labels or not self._pool:
            return None
        last = int(self._rounds[self._answered].max())
        state = self._states[last]
        stake, largest = float(state["stake"]), float(state["largest"])
        known = self._terms[self._errors].sum(axis=0)
        unanswered = int(self._picks[last] - self._answered.sum()) + self._earlier
        estimate, low, high = estimate_errors(known, stake, largest)
        unknown = state["sums"] - self._terms[self._answered].sum(axis=0)
        all_wrong, _, high = estimate_errors(known + unknown, stake, largest)
        # Rows like the unanswered ones are taken to be as often wrong as the others.
        seen = self._pool - (all_wrong + unanswered - estimate)
        if seen < 0.5:  # they may be all that is left, and nothing is known of them
            return None
        low, high = np.clip([low / self._pool, max(high + unanswered, most) / self._pool], 0, 1).tolist()
        return Accuracy(1 - min(max(float(estimate / seen), low), high), 1 - high, 1 - low)

    def _best_bounds(self) -> Floats:
        """The most errors left after each round: the best bound of any moment, less the errors found since.

        The moments are the end of each round, and each draw of a round in which every pick has an answer.
        """
        states, answered, errors = self._states, self._answered, self._errors
        evidence = states["sums"][:, 0] - self._up_to_each_round(answered & ~errors, self._terms[:, 0])
        unanswered = self._picks - self._up_to_each_round(answered)
        later = errors.sum() - self._up_to_each_round(errors)
        at_ends = most_errors(states["stake"], evidence, self.threshold) + unanswered - later

        whole = np.diff(unanswered, prepend=0) == 0
        # A carried draw has the stake of its round's sure picks, and was made before them.
        order = np.lexsort((-self._terms[:, 1], ~errors, self._terms[:, 3], self._rounds))
        rounds, found = self._rounds[order], np.where(errors, self._terms[:, 0], 0)[order]
        to_come = self._up_to_each_round(errors, self._terms[:, 0])[rounds] - np.cumsum(found)
        at_draws = most_errors(self._terms[order, 3], evidence[rounds] - to_come, self.threshold)
        at_draws += unanswered[rounds] - (errors.sum() - np.cumsum(errors[order]))
        np.minimum.at(at_ends, rounds[whole[rounds]], at_draws[whole[rounds]])
        return np.asarray(np.maximum(np.minimum.accumulate(at_ends) + later, 0))

    def _up_to_each_round(self, which: Mask, values: Floats | None = None) -> Floats:
        weights = None if values is None else values[which]
        return np.asarray(np.cumsum(np.bincount(self._rounds[which], weights, len(self._states))))
