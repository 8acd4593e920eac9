"""Reads a request's receipts into the state of one job, and sets aside those that cannot be evidence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b

import numpy as np

from querypick.engine.goals.receipts import LATE_BITS, Records, State, decode
from querypick.strategies.numerics.arrays import Hashes, Indices, Labels, Mask
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Target

LATE_BATCHES = 4  # a pick that has been unanswered for longer is taken to be skipped


def _no_rows() -> Indices:
    return np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A request's rows, as far as a goal needs to know them."""

    target: Target
    pool: Hashes  # of what each row holds
    labeled: Hashes | None  # None if only the labels were sent, so that receipts are taken at their word
    labels: Labels
    classes: Hashes  # of each class's name
    has_features: bool
    receipts: Sequence[str] = ()
    pending: Indices = field(default_factory=_no_rows)
    pending_receipts: Sequence[str] = ()
    exclude: Indices = field(default_factory=_no_rows)
    too_dear: Indices = field(default_factory=_no_rows)  # they cost more than the whole budget

    def keys(self, labels: Labels) -> Hashes:
        """A hash of each label or prediction."""
        return self.target.hashes(labels, self.classes)

    def can_judge(self, receipts: Records) -> Mask:
        """Whether each one's prediction is a label that this request could have."""
        if "class_probabilities" in self.target.offers:
            return np.isin(receipts["prediction"], short(self.classes))
        return np.asarray((receipts["state"]["tolerance"] > 0) == self.target.needs_tolerance)


def hash_texts(texts: Iterable[str]) -> Hashes:
    return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def short(hashes: Hashes) -> Hashes:
    """The part of a hash that a receipt keeps."""
    return hashes >> np.uint64(32)


def digest(rows: Hashes, predictions: Hashes | None = None) -> int:
    """Of a multiset of `short` row hashes, each with the `short` hash of its prediction."""
    keys = rows.astype(np.uint64) << np.uint64(32)
    return (
        int(short(Run().lottery(keys if predictions is None else keys | predictions, "digest")).sum()) % 2**32
    )


class Ledger:
    """The receipts of the request's job, in the order of their picks, and what has become of each pick."""

    def __init__(
        self, rows: Rows, goal: int, seed: int, is_error: Callable[[Rows, Records, Labels], Mask]
    ) -> None:
        """`is_error` judges receipts by the labels that came back with them."""
        self.rows = rows
        label_count = len(rows.labels)
        texts = [*(rows.receipts or [""] * label_count), *rows.pending_receipts]
        records, places, claims = decode(texts)
        fit = self._fit_their_rows(records, places)
        kept = fit & (records["state"]["goal"] == goal)
        self.of_other_goals = int(fit.sum() - kept.sum())
        if kept.any():  # of several jobs, the one with the most picks
            seeds, picks = np.unique(records["state"]["seed"][kept], return_counts=True)
            seed = int(seeds[picks.argmax()])
        of_job = (records["state"]["goal"] == goal) & (records["state"]["seed"] == seed)
        # Even an audit whose receipts are out of place has had its share of the risk.
        self.audits = int(records["state"]["audits"][of_job].max(initial=0))
        records, places = records[kept & of_job], places[kept & of_job]
        answered = places < label_count
        labels, errors = np.zeros(len(places), np.uint64), np.zeros(len(places), bool)
        labels[answered] = short(rows.keys(rows.labels[places[answered]]))
        errors[answered] = is_error(rows, records[answered], rows.labels[places[answered]])

        # A receipt that is there twice counts once: as answered if it can, and as an error if it can.
        picks = records["number"].astype(np.uint64) << np.uint64(32) | records["round"]
        order = np.lexsort((labels, ~errors, ~answered, picks))
        first = order[np.unique(picks[order], return_index=True)[1]]
        self.records: Records = records[first]
        self.answered: Mask = answered[first]
        self.errors: Mask = errors[first]
        self.places: Indices = places[first]  # among the labeled rows, followed by the pending ones
        self.once = np.ones(label_count, bool)  # false for the repeats of a labeled row
        self.once[np.setdiff1d(places[answered], self.places)] = False
        self.ignored = int(claims.sum()) - len(first)

        _, firsts, rounds = np.unique(self.records["round"], return_index=True, return_inverse=True)
        states = self.records["state"][firsts]
        order = np.lexsort((states["issued"], states["audits"]))
        self.rounds: Indices = np.argsort(order)[rounds]  # each receipt's place in `states`
        self.states: Records = states[order]
        self._ids = self.records["round"][firsts][order]
        self.is_new = not len(states)
        self.state = State(goal=goal, seed=seed) if self.is_new else State.read(self.states[-1])

    @property
    def blocked(self) -> Mask:
        """The pool's rows that may not be picked."""
        blocked = np.zeros(len(self.rows.pool), bool)
        blocked[self.rows.exclude] = blocked[self.rows.pending] = blocked[self.rows.too_dear] = True
        return blocked

    @property
    def skipped(self) -> Mask:
        """The picks that have been pending for two rounds or more, and are taken to stay so."""
        return ~self.answered & (self.rounds < len(self.states) - 2)

    @property
    def audit_rounds(self) -> Mask:
        """Which of `states` belong to the latest audit."""
        return np.asarray(self.states["auditing"] & (self.states["audits"] == self.state.audits))

    @property
    def is_one_chain(self) -> bool:
        """Whether the latest audit's rounds follow from one another, with none missing or made twice."""
        states, ids = self.states[self.audit_rounds], self._ids[self.audit_rounds]
        return bool(states["parent"][0] == 0 and (states["parent"][1:] == ids[:-1]).all())

    @property
    def has_same_classes(self) -> bool:
        """Whether the classes that the latest round predicted still go by those names."""
        return bool(self.rows.can_judge(self.records[self.rounds == len(self.states) - 1]).all())

    def begin(self, batch_size: int) -> State:
        """The state at the start of a new period.

        A model that is frozen now must be rebuilt later without the labels that have yet to come. So `late`
        marks the recent picks that are unanswered, a bit for every `late_step` picks, counted back from here.
        """
        start = int(self.states["issued"].max(initial=0))
        window = min(LATE_BATCHES * batch_size + LATE_BITS // 2, start)
        ages = np.setdiff1d(
            np.arange(window), start - 1 - self.records["number"][self.answered].astype(np.intp)
        )
        step = int(ages.max(initial=0)) // LATE_BITS + 1
        late = np.packbits(np.isin(np.arange(LATE_BITS), ages // step))
        state = State(
            goal=self.state.goal,
            seed=self.state.seed,
            audits=self.audits,
            issued=start,
            start=start,
            late=tuple(late.tolist()),
            late_step=step,
        )
        earlier = 0 if self.answered.all() else self._earlier_digest(state)
        return replace(state, rows=self._rows_digest(state), earlier=earlier)

    def since(self, state: State) -> Mask:
        """The answered picks that count as open at the start of this state's period."""
        ages = state.start - 1 - self.records["number"].astype(np.intp)
        late = np.append(np.unpackbits(np.array(state.late, np.uint8)), 0).astype(bool)
        return np.asarray(self.answered & ((ages < 0) | late[np.clip(ages // state.late_step, 0, LATE_BITS)]))

    def has_same_rows(self, state: State) -> bool:
        """Whether, since this state's period began, no row has entered, and rows have left only as picks."""
        return self._rows_digest(state) == state.rows

    def has_same_earlier_picks(self, state: State) -> bool:
        """Whether the picks that the audit leaves out are all still pending, or answered."""
        return state.earlier in (0, self._earlier_digest(state))

    def held_out(self, state: State) -> Mask:
        """The pending picks that are out of this audit's race, and each count as one error instead."""
        drawn = self.audit_rounds[self.rounds] & (state.audits == self.state.audits)
        return ~self.answered & (drawn | ((self.records["number"] < state.start) & bool(state.earlier)))

    def racing(self, state: State) -> Indices:
        """The pool's other rows."""
        held_out = self.rows.pending[self.places[self.held_out(state)] - len(self.rows.labels)]
        return np.delete(np.arange(len(self.rows.pool)), held_out)

    def _earlier_digest(self, state: State) -> int:
        earlier = (self.records["number"] < state.start) & (self.since(state) | ~self.answered)
        return digest(self.records["row"][earlier]) or 1

    def _rows_digest(self, state: State) -> int:
        return (digest(short(self.rows.pool)) + digest(self.records["row"][self.since(state)])) % 2**32

    def _fit_their_rows(self, records: Records, places: Indices) -> Mask:
        rows = self.rows
        labeled = np.zeros(len(rows.labels), np.uint64) if rows.labeled is None else rows.labeled
        fit = records["row"] == short(np.concatenate([labeled, rows.pool[rows.pending]]))[places]
        return np.asarray(fit | (places < len(rows.labels)) if rows.labeled is None else fit)
