"""Quick labeling jobs on plain arrays, with made-up models and people who do what real ones do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from querypick.engine.budget import budget_of
from querypick.engine.goals.base import Goal, Guesses
from querypick.engine.goals.complete import Complete
from querypick.engine.goals.find import Find
from querypick.engine.goals.ledger import Rows, hash_texts
from querypick.engine.goals.receipts import Source
from querypick.engine.goals.rounds import JobRound, Outcome, read_ledger
from querypick.strategies.run import Run
from querypick.strategies.targets import TARGETS

ROWS, BATCH, BUDGET = 1_000, 60, 80.0
COMPLETE, FIND = Complete(0.05), Find("1", recall=0.8)
# Tag sets that differ in one tag, and values of which float32 would make one.
LABELS = {
    "multilabel": np.array([[0, 0, 0], [0, 1, 0], [0, 0, 1]], bool),
    "regression": 1e9 + np.arange(3.0),
}
TOLERANCE = 0.6


@dataclass
class World:
    """A pool with its true labels, and a model's view of it."""

    truth: np.ndarray
    predictions: np.ndarray
    doubts: np.ndarray
    contents: np.ndarray  # copies have equal numbers
    model: str = "fixed"  # the caller's; or "refitted" by the caller, or the "server's"
    has_features: bool = True
    sends_previous: bool = False
    task: str = "classification"
    costs: np.ndarray | None = None  # a batch then costs at most `BUDGET`

    def guesses(self, rows: np.ndarray, taught: np.ndarray, source: Source) -> Guesses:
        """A model that learns knows its own rows, and its mistakes move a little with every label."""
        predictions = self.predictions.copy()
        if self.model != "fixed":
            moved = np.random.default_rng([int(taught.sum()), source]).choice(len(predictions), 8)
            predictions[moved] = (predictions[moved] + 1) % 2
            predictions[taught] = self.truth[taught]
        return self.as_guesses(predictions[rows], self.doubts[rows], source)

    def as_guesses(self, predictions: np.ndarray, doubts: np.ndarray, source: Source) -> Guesses:
        labels = self.labels(predictions)
        return Guesses(labels, TARGETS[self.task].hashes(labels, self.names), doubts, source)

    def labels(self, kinds: np.ndarray) -> np.ndarray:
        """The task's label for each kind of row."""
        return LABELS[self.task][kinds] if self.task in LABELS else kinds

    def answers(self, rows: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """No value is the same as its prediction, so the tolerance decides."""
        return (
            self.labels(kinds) + 0.3 * np.sin(rows + 1) if self.task == "regression" else self.labels(kinds)
        )

    @cached_property
    def names(self) -> np.ndarray:
        return hash_texts(map(str, range(max(self.truth.max(), self.predictions.max(), 2) + 1)))


@dataclass
class Job:
    """The caller's side. Rows are named by their place in the world."""

    world: World
    goal: Goal
    seed: int
    batch_size: int = BATCH
    absent: set[int] = field(default_factory=set)
    labels: dict[int, int] = field(default_factory=dict)
    receipts: dict[int, str] = field(default_factory=dict)
    pending: set[int] = field(default_factory=set)
    excluded: set[int] = field(default_factory=set)
    mistaken: list[int] = field(default_factory=list)
    last_predictions: np.ndarray | None = None

    def ask(self) -> Outcome:
        world, self.labeled = self.world, np.array(list(self.labels), np.intp)
        self.pool = np.delete(np.arange(len(world.truth)), [*self.labels, *self.absent])
        pending = np.array(sorted(self.pending), np.intp)
        hashes = Run().lottery(world.contents, "rows")
        if world.model == "refitted" and not world.has_features:  # rows are known by their probabilities
            hashes = Run(len(self.labels)).lottery(world.contents, "rows")
        budget = budget_of(None, None, self.batch_size, len(self.pool))
        if world.costs is not None:
            budget = budget_of(world.costs[self.pool], BUDGET, None, len(self.pool))
        rows = Rows(
            target=TARGETS[world.task],
            pool=hashes[self.pool],
            labeled=hashes[self.labeled] if world.has_features else None,
            labels=world.answers(self.labeled, np.array(list(self.labels.values()), np.intp)),
            classes=world.names,
            has_features=world.has_features,
            receipts=[self.receipts.get(row, "") for row in self.labels],
            pending=np.searchsorted(self.pool, pending),
            pending_receipts=[self.receipts.get(row, "") for row in pending],
            exclude=np.searchsorted(self.pool, np.array(sorted(self.excluded), np.intp)),
            too_dear=np.flatnonzero(budget.costs > budget.limit),
        )
        self.ledger = read_ledger(self.goal, rows, self.seed)
        outcome = JobRound(self.goal, self.ledger, self, budget).pick(self.seed)
        self.picks = self.pool[outcome.batch.indices].tolist()
        self.issued = dict(zip(self.picks, outcome.batch.receipts, strict=True))
        if outcome.guesses:
            self.last_predictions = world.predictions.copy()
            if not isinstance(self.goal, Find):
                keys = TARGETS[world.task].hashes(world.labels(np.arange(len(world.names))), world.names)
                self.last_predictions[self.pool] = (outcome.guesses.keys[:, None] == keys).argmax(axis=1)
        return outcome

    def answer(self, rows: list[int]) -> None:
        for row in rows:
            self.labels[row] = self.world.truth[row]
            self.receipts[row] = self.issued.get(row) or self.receipts[row]
            self.pending.discard(row)

    def hold(self, rows: list[int]) -> None:
        self.pending.update(rows)
        self.receipts.update({row: self.issued[row] for row in rows})

    def is_error(self, rows: list[int] | np.ndarray) -> np.ndarray:
        world, predictions = self.world, self.last_predictions[rows]
        if self.goal.tolerance:
            return (
                abs(world.labels(predictions) - world.answers(np.array(rows), world.truth[rows]))
                > self.goal.tolerance
            )
        return is_error(self.goal, predictions, world.truth[rows])

    def shortfall(self, promised: float) -> bool:
        """Whether the truth is worse than this error bound or recall."""
        truth = self.goal.proved(self.ledger, self.is_error(self.pool).sum())
        return truth < promised - 1e-12 if isinstance(self.goal, Find) else truth > promised + 1e-12

    # The rest stands in for the engine's models.

    def given(self) -> Guesses | None:
        if self.world.model == "server's":
            return None
        return self.world.guesses(self.pool, self.labeled, Source.CALLER)

    def previous(self) -> Guesses | None:
        if not self.world.sends_previous or self.last_predictions is None:
            return None
        return self.world.as_guesses(
            self.last_predictions[self.pool], self.world.doubts[self.pool], Source.CALLER
        )

    def current(self) -> Guesses | None:
        if isinstance(self.goal, Find):
            drift = np.random.default_rng(len(self.labels)).uniform(0.9, 1, len(self.pool))
            wanted = np.ones(len(self.pool), np.intp)
            return Guesses(wanted, self.world.names[wanted], self.world.doubts[self.pool] * drift)
        return self.given() or self.world.guesses(self.pool, self.labeled, Source.SERVER)

    def frozen(self, taught: np.ndarray, open_rows: np.ndarray) -> Guesses:
        rows = np.append(self.pool, self.labeled[open_rows])
        return self.world.guesses(rows, self.labeled[taught], Source.SERVER)

    def teach(self, count: int) -> np.ndarray:
        rows = np.argsort(np.where(self.ledger.blocked, 1, -self.world.doubts[self.pool]))[:count]
        costs = self.world.costs
        return rows if costs is None else rows[np.cumsum(costs[self.pool[rows]]) <= BUDGET]


def is_error(goal: Goal, predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return truth == 1 if isinstance(goal, Find) else predictions != truth


def make_world(goal: Goal, errors: str, rng: np.random.Generator) -> World:
    """In each, more errors than are allowed hide among the rows that the model is sure of."""
    contents, doubts = np.arange(ROWS), np.exp(rng.uniform(-7, -3, ROWS))
    hidden = rng.choice(ROWS, 56, replace=False)
    if errors == "confident":
        hidden = np.argsort(doubts)[:70]
    elif errors == "copies":
        contents = contents // 10
        doubts, hidden = doubts[contents], np.flatnonzero(contents < 6)
    wrong = np.isin(np.arange(ROWS), hidden)
    if isinstance(goal, Find):  # 200 wanted rows rank first, so about 50 may be missed
        doubts[-200:], wrong[-200:] = 0.9, True
        wrong[:56] |= wrong.sum() < 250
        truth = np.where(wrong, 1, 2 * (contents % 2))
        return World(truth, np.ones(ROWS, np.intp), doubts, contents)
    predictions = contents % 2
    truth = np.where(wrong, 2 if errors == "rare class" else 1 - predictions, predictions)
    return World(truth, predictions, doubts, contents)


Habit = Callable[[Job, np.random.Generator], None]


def answers_all(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)


def _hard(job: Job, rng: np.random.Generator) -> list[int]:
    """People stumble over just those rows that the model gets wrong while it is sure."""
    picks = np.array(job.picks)
    return picks[
        job.is_error(picks) & (job.world.doubts[picks] < 0.5) & (rng.random(len(picks)) < 0.5)
    ].tolist()


def skips_and_says_so(job: Job, rng: np.random.Generator) -> None:
    job.hold(hard := _hard(job, rng))
    job.answer([row for row in job.picks if row not in hard])


def skips_in_silence(job: Job, rng: np.random.Generator) -> None:
    hard = _hard(job, rng)
    job.answer([row for row in job.picks if row not in hard])


def excludes_and_asks_again(job: Job, rng: np.random.Generator) -> None:
    job.excluded.update(_hard(job, rng))
    job.ask()
    job.answer(job.picks)


def is_a_round_late(job: Job, rng: np.random.Generator) -> None:
    job.answer(sorted(job.pending))
    job.hold(job.picks)


def hands_back_part(job: Job, rng: np.random.Generator) -> None:
    job.answer(sorted(job.pending))
    job.hold(job.picks)
    job.answer([row for row in job.picks if not job.is_error([row])[0] and rng.random() < 0.8])


def corrects_labels(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)
    job.mistaken = job.picks[:2]
    for row in job.mistaken:
        job.labels[row] = (job.labels[row] + 1) % 3


def appends_rows(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)
    if job.ledger.state.auditing:
        job.absent.clear()


def changes_bound(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)
    if isinstance(job.goal, Find):
        job.goal = replace(job.goal, recall=rng.uniform(0.75, 0.9))
    else:
        job.goal = replace(job.goal, max_error=rng.uniform(0.03, 0.06))


def narrows_tolerance(job: Job, rng: np.random.Generator) -> None:
    """From one under which no row is an error."""
    job.answer(job.picks)
    job.goal = replace(job.goal, tolerance=TOLERANCE)


def changes_seed(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)
    job.seed += 10**6


def damages_receipts(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)
    if job.ledger.audits < 2:
        job.receipts.update({row: job.receipts[row][:-1] for row in _hard(job, rng)})


def swaps_receipts(job: Job, rng: np.random.Generator) -> None:
    job.answer(job.picks)
    if job.ledger.audits < 2:
        hard = _hard(job, rng)
        job.receipts.update(zip(hard, [job.receipts[row] for row in hard[::-1]], strict=True))


@dataclass(frozen=True)
class Case:
    errors: str = "scattered"
    habit: Habit = answers_all
    world: dict[str, object] = field(default_factory=dict)
    costs: tuple[float, ...] = ()  # of the hidden errors, in turn; other rows cost from 0.5 to 1.5


_SERVER = {"model": "server's"}
CASES = {
    "a true error just above the bound": Case(),
    "a confidently wrong model": Case("confident"),
    "a rare hard class": Case("rare class", world=_SERVER),
    "many copies": Case("copies"),
    "a caller who refits on all labels": Case(world={"model": "refitted"}),
    "the same, with previous predictions": Case(world={"model": "refitted", "sends_previous": True}),
    "the same, with no features": Case(world={"model": "refitted", "has_features": False}),
    "hard rows skipped, and sent as pending": Case(habit=skips_and_says_so),
    "hard rows skipped in silence": Case(habit=skips_in_silence),
    "hard rows excluded, and the round asked again": Case(habit=excludes_and_asks_again),
    "sheets a round late": Case(habit=is_a_round_late, world=_SERVER),
    "sheets handed back in part": Case(habit=hands_back_part, world=_SERVER),
    "labels corrected": Case(habit=corrects_labels, world=_SERVER),
    "rows appended": Case(habit=appends_rows),
    "the bound changed every round": Case(habit=changes_bound),
    "the seed changed every round": Case(habit=changes_seed),
    "the receipts of errors damaged": Case(habit=damages_receipts),
    "the receipts of errors swapped": Case(habit=swaps_receipts),
}
BUDGET_CASES = {
    "errors that cost most of the budget": Case(costs=(60,)),
    "the same, among copies": Case("copies", costs=(60, 1)),
    "the same, and sheets a round late": Case(habit=is_a_round_late, world=_SERVER, costs=(60,)),
    "the same, and hard rows excluded": Case(habit=excludes_and_asks_again, costs=(60,)),
    "errors that cost more than the budget": Case(costs=(100, 60, 60)),
}
NARROWED = Case(habit=narrows_tolerance)


def cases_of(task: str) -> dict[str, Case]:
    """Only classes can be sent back as previous predictions, and only values have a tolerance."""
    cases = {
        title: case
        for title, case in CASES.items()
        if task == "classification" or "sends_previous" not in case.world
    }
    return cases | ({"the tolerance narrowed during the audit": NARROWED} if task == "regression" else {})


SUITES = {
    **{f"complete-{task}": (COMPLETE, task, cases_of(task)) for task in ("classification", *LABELS)},
    **{f"find-{task}": (FIND, task, cases_of(task)) for task in ("classification", "multilabel")},
    "complete-budget": (COMPLETE, "classification", BUDGET_CASES),
    "complete-regression-budget": (COMPLETE, "regression", BUDGET_CASES),
    "find-budget": (FIND, "classification", BUDGET_CASES),
}


def start(goal: Goal, case: Case, seed: int, task: str = "classification") -> tuple[Job, np.random.Generator]:
    rng = np.random.default_rng(seed)
    if task == "regression":
        goal = replace(goal, tolerance=3.0 if case is NARROWED else TOLERANCE)
    world = replace(make_world(goal, case.errors, rng), task=task, **case.world)
    job = Job(world, goal, seed)
    if case.costs:
        hidden = is_error(goal, world.predictions, world.truth) & (world.doubts < 0.5)
        world.costs = np.where(hidden, np.resize(case.costs, ROWS), rng.uniform(0.5, 1.5, ROWS))
    if case.habit is appends_rows:  # the newcomers hold half of the errors
        errors = np.flatnonzero(is_error(goal, job.world.predictions, job.world.truth))
        job.absent = set(errors[:28].tolist())
    return job, rng


def rounds(job: Job, habit: Habit, rng: np.random.Generator) -> Iterator[Outcome]:
    """Each reply, until the job is done or no row is left to pick. Replies to wrong labels are left out."""
    while True:
        outcome = job.ask()
        if job.mistaken:
            for row in job.mistaken:
                job.labels[row] = job.world.truth[row]
            job.mistaken = []
            outcome = outcome if job.picks else job.ask()
        if habit is not corrects_labels or not job.picks:
            yield outcome
        if not job.picks:
            return
        habit(job, rng)


@dataclass(frozen=True)
class Ending:
    done: bool
    broken: bool  # it said done, and the goal was not met
    ever_wrong: bool  # some round reported a bound that did not hold
    labeled: float


def play(goal: Goal, case: Case, seed: int, task: str = "classification") -> Ending:
    job, rng = start(goal, case, seed, task)
    ever_wrong = False
    for outcome in rounds(job, case.habit, rng):
        ever_wrong |= outcome.status.proved is not None and job.shortfall(outcome.status.proved)
    done = outcome.status.stage == "done"
    return Ending(done, done and job.shortfall(job.goal.bound), ever_wrong, len(job.labels) / ROWS)
