"""A round's picks, each with its receipt."""

from dataclasses import dataclass, field, replace

import numpy as np

from querypick.engine.goals.base import Guesses
from querypick.engine.goals.betting import race, terms
from querypick.engine.goals.ledger import Ledger, short
from querypick.engine.goals.plan import FASTEST, AuditPlan
from querypick.engine.goals.receipts import State, encode
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask
from querypick.strategies.run import Run
from querypick.strategies.space.copies import among, repeated
from querypick.strategies.space.order import ranks_in_runs

# While the sure rows are worked off, every fifth pick is a draw. That gives an early accuracy, and shows how
# often the model is wrong where it is confident, which decides how many rows are worth labeling for certain.
DRAW_EVERY = 5


@dataclass(frozen=True)
class Batch:
    indices: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    receipts: list[str] = field(default_factory=list)
    audit: Mask = field(default_factory=lambda: np.empty(0, bool))  # drawn at random, as evidence
    score: float | None = None  # in an audit: the picks' mean chance of being an error


def teaching_batch(ledger: Ledger, state: State, guesses: Guesses | None, picks: Indices) -> Batch:
    nothing = np.zeros(len(picks), np.float32)
    receipts = _receipts(ledger, state, guesses, picks, nothing, nothing)
    return Batch(picks, receipts, np.zeros(len(picks), bool))


def audit_batch(
    ledger: Ledger, state: State, guesses: Guesses, chances: Floats, plan: AuditPlan, count: int
) -> Batch:
    """The surest errors, and then random draws from all other rows.

    The clocks follow from the job's state and each row's content. So asking again draws the same rows, and a
    row's rate never depends on whether it is blocked: excluding a drawn row cannot undo its draw.
    """
    rows, blocked = ledger.rows, ledger.blocked
    key = f"{state.audits} {state.issued} {state.rows} {state.predictions}"
    tickets = Run(state.seed).lottery(_distinct(rows.pool ^ guesses.keys), key)
    waiting = plan.sure & ~copies(ledger)
    sure = np.flatnonzero(waiting & ~blocked)
    most = int(np.count_nonzero((state.issued - state.start + np.arange(count)) % DRAW_EVERY))
    if len(sure) > most > 0:
        sure = sure[chances[sure] >= np.partition(chances[sure], -most)[-most]]
    sure = sure[np.lexsort((Run().lottery(tickets[sure], "ties"), -chances[sure]))[:most]]

    rates = np.where(waiting, np.minimum(FASTEST * plan.bet, plan.rates), plan.rates)
    picks, fractions, stakes = sure, np.zeros(len(sure)), np.full(len(sure), state.stake)
    if count > len(sure):
        racing = np.setdiff1d(ledger.racing(state), sure, assume_unique=True)
        clocks = -np.log(((tickets[racing] >> np.uint64(12)) + 0.5) / 2**52)
        draws = race(rates[racing], plan.bet, clocks, blocked[racing], count - len(sure))
        lost = blocked[racing[draws.rows]]
        picks = np.append(picks, racing[draws.rows[~lost]])
        fractions = np.append(fractions, draws.fractions[~lost])
        stakes = np.append(stakes, state.stake + draws.stakes[~lost])
        # A blocked row counts as an error, and is back in the pool for the next round.
        forfeits = terms(draws.fractions[lost], draws.stakes[lost] - draws.stakes[-1]).sum(axis=0)
        state = replace(
            state,
            stake=float(np.float32(state.stake + draws.stakes[-1])),
            largest=max(state.largest, plan.bet / float(rates[racing].min())),
            sums=tuple(state.sums + forfeits),
        )
    order = np.argsort(Run().lottery(tickets[picks], "order"))  # so that no place in the batch marks a draw
    picks, fractions, stakes = (
        picks[order],
        fractions[order].astype(np.float32),
        stakes[order].astype(np.float32),
    )
    state = replace(state, sums=tuple(state.sums + terms(fractions, stakes).sum(axis=0)))
    receipts = _receipts(ledger, state, guesses, picks, fractions, stakes)
    return Batch(picks, receipts, fractions > 0, float(chances[picks].mean()))


def _receipts(
    ledger: Ledger, state: State, guesses: Guesses | None, picks: Indices, fractions: Floats, stakes: Floats
) -> list[str]:
    rows = ledger.rows
    known: dict[str, Labels] = {}
    if guesses is not None:
        known = {"prediction": short(guesses.keys[picks]), "doubt": guesses.doubts[picks]}
        if state.tolerance:
            known["value"] = guesses.predictions[picks]
    state = replace(state, issued=state.issued + len(picks))
    return encode(state, row=short(rows.pool[picks]), fraction=fractions, stake=stakes, **known)


def _occurrences(keys: Hashes) -> Indices:
    """For each key, how many equal ones come before it."""
    counts, tied = np.zeros(len(keys), np.intp), np.flatnonzero(repeated(keys))
    tied = tied[np.argsort(keys[tied], kind="stable")]
    counts[tied] = ranks_in_runs(keys[tied])
    return counts


def _distinct(keys: Hashes) -> Hashes:
    return keys + _occurrences(keys).astype(np.uint64) * np.uint64(0xD1B54A32D192ED03)


def copies(ledger: Ledger) -> Mask:
    """Rows that only a random draw may pick, as nobody should pay for one label twice."""
    rows = ledger.rows
    if not rows.has_features or rows.labeled is None:
        return np.zeros(len(rows.pool), bool)
    return among(rows.pool, np.append(rows.labeled, rows.pool[rows.pending])) | (_occurrences(rows.pool) > 0)
