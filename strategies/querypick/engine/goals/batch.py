"""A round's picks, each with its receipt."""

from dataclasses import dataclass, field, replace

import numpy as np

from querypick.engine.budget import Budget
from querypick.engine.goals.base import Guesses
from querypick.engine.goals.betting import Draws, race, terms
from querypick.engine.goals.ledger import Ledger, short
from querypick.engine.goals.plan import FASTEST, AuditPlan
from querypick.engine.goals.receipts import State, encode
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Labels, Mask
from querypick.strategies.numerics.knapsack import leading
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
    ledger: Ledger, state: State, guesses: Guesses, chances: Floats, plan: AuditPlan, budget: Budget
) -> Batch:
    """The surest errors, and then random draws from all other rows: `budget.count` picks, if they fit.

    The clocks follow from the job's state and each row's content. So asking again draws the same rows, and a
    row's rate never depends on whether it is blocked: excluding a drawn row cannot undo its draw. Nor can its
    cost: the first draw that does not fit is carried over, and is the first pick of the next round.
    """
    rows, blocked, racing = ledger.rows, ledger.blocked, ledger.racing(state)
    key = f"{state.audits} {state.issued} {state.rows} {state.predictions}"
    tickets = Run(state.seed).lottery(_distinct(rows.pool ^ guesses.keys), key)
    draws = _carried(ledger, state, racing)
    lost = np.append(blocked, True)[draws.rows]
    waiting = plan.sure & ~copies(ledger)
    sure = np.setdiff1d(np.flatnonzero(waiting & ~blocked), draws.rows, assume_unique=True)
    sure = _surest(sure, draws.rows[~lost], state, chances, tickets, plan, budget)
    sure_stakes = np.full(len(sure), state.stake + state.carried_stake)

    if count := budget.count - len(sure) - int((~lost).sum()):
        rates = np.where(waiting, np.minimum(FASTEST * plan.bet, plan.rates), plan.rates)
        rest = np.setdiff1d(racing, np.append(sure, draws.rows), assume_unique=True)
        clocks = -np.log(((tickets[rest] >> np.uint64(12)) + 0.5) / 2**52)
        more = race(rates[rest], plan.bet, clocks, blocked[rest], count)
        draws = draws.then(replace(more, rows=rest[more.rows]))
        lost = np.append(lost, blocked[rest[more.rows]])
        state = replace(state, largest=max(state.largest, plan.bet / float(rates[rest].min())))
    drawn = np.flatnonzero(~lost)
    picks = _fitting(np.append(sure, draws.rows[drawn]), tickets, budget)
    drawn, unbought = np.split(drawn, [len(picks) - len(sure)])
    fractions = np.append(np.zeros(len(sure)), draws.fractions[drawn])
    stakes = np.append(sure_stakes, state.stake + draws.stakes[drawn])
    made = unbought[0] + 1 if len(unbought) else len(lost)
    state = _after(state, draws[:made], lost[:made], carries=bool(len(unbought)))
    if len(unbought):
        left = np.setdiff1d(racing, picks, assume_unique=True)
        name = _names(ledger, left)[np.searchsorted(left, draws.rows[unbought[0]])]
        state = replace(state, carried_row=int(name))

    order = _shuffle(tickets[picks])
    picks, fractions, stakes = (
        picks[order],
        fractions[order].astype(np.float32),
        stakes[order].astype(np.float32),
    )
    state = replace(state, sums=tuple(state.sums + terms(fractions, stakes).sum(axis=0)))
    receipts = _receipts(ledger, state, guesses, picks, fractions, stakes)
    return Batch(picks, receipts, fractions > 0, float(chances[picks].mean()))


def _shuffle(tickets: Hashes) -> Indices:
    """The order of the reply, in which no place marks a draw."""
    return np.argsort(Run().lottery(tickets, "order"))


def _fitting(rows: Indices, tickets: Hashes, budget: Budget) -> Indices:
    """The leading rows that fit, when their costs are added up in the order of the reply."""
    rows = rows[: leading(budget.costs[rows], budget.limit)]
    while not budget.fits(rows[_shuffle(tickets[rows])]):
        rows = rows[:-1]
    return rows


def _carried(ledger: Ledger, state: State, racing: Indices) -> Draws:
    """The draw that the round before could not buy, if any. Its row is -1 if that cannot be found."""
    if not state.carried_fraction:
        return Draws(racing[:0], np.empty(0), np.empty(0))
    row = np.append(racing[_names(ledger, racing) == state.carried_row], -1)[:1]
    return Draws(row, np.array([state.carried_fraction]), np.array([state.carried_stake]))


def _names(ledger: Ledger, rows: Indices) -> Hashes:
    return short(_distinct(ledger.rows.pool[rows]))


def _surest(
    rows: Indices,
    first: Indices,
    state: State,
    chances: Floats,
    tickets: Hashes,
    plan: AuditPlan,
    budget: Budget,
) -> Indices:
    """As many of these rows as have their turn after the `first` picks. No draw bears on that."""
    turns = (state.issued - state.start + np.arange(len(first), budget.count)) % DRAW_EVERY > 0
    most = int(turns.sum())
    if len(rows) > most > 0:
        rows = rows[chances[rows] >= np.partition(chances[rows], -most)[-most]]
    rows = rows[np.lexsort((Run().lottery(tickets[rows], "ties"), -chances[rows]))[:most]]
    if budget.limit == np.inf:
        return rows
    costs = np.full(len(turns), np.average(np.minimum(budget.costs, budget.limit), weights=plan.rates))
    costs[np.flatnonzero(turns)[: len(rows)]] = budget.costs[rows]
    rows = rows[: turns[: leading(costs, budget.after(first).limit)].sum()]
    return _fitting(np.append(first, rows), tickets, budget)[len(first) :]


def _after(state: State, draws: Draws, lost: Mask, carries: bool) -> State:
    """The state after these draws. If it `carries` the last, that one's bet is left for the next round."""
    stakes = np.append(0, draws.stakes)
    staked = stakes[-1 - carries]
    # A blocked row counts as an error, and is back in the pool for the next round.
    forfeits = terms(draws.fractions[lost], draws.stakes[lost] - stakes[-1]).sum(axis=0)
    return replace(
        state,
        stake=float(np.float32(state.stake + staked)),
        sums=tuple(state.sums + forfeits),
        carried_row=0,
        carried_fraction=float(np.float32(draws.fractions[-1])) if carries else 0.0,
        carried_stake=float(np.float32(stakes[-1] - staked)),
    )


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
