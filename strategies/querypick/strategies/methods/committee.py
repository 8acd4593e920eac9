"""Strategies that pick where an ensemble disagrees: query by committee, BALD and BatchBALD."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from querypick.common.choices import ClassifierName
from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.methods.shared.coverage import LEAST_WEIGHT, Cover, Demand, uniform_draws
from querypick.strategies.methods.shared.shortlist import Shortlist
from querypick.strategies.models.classifiers import Classifier
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import BLOCK_CELLS, map_rows, row_width
from querypick.strategies.numerics.greedy import Ranked, lazy_greedy, top
from querypick.strategies.numerics.measures import entropy, lead
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Measure, Offer

LABELINGS = 256
JOINT_PART = 32  # by then a small ensemble has little left to tell
TIE_BREAK = 1e-9
ROUNDING = 1e-14
LEAST_PROBABILITY = 1e-100
SMOOTHING = 1e-6
COMPARED_ROWS = 256
WIDTH = 1.0
DOUBT_POWER = 3


def information(members: Floats) -> Floats:
    """The entropy of the members' mean less their mean entropy, which is also their mean KL to that mean."""
    members = np.maximum(members, LEAST_PROBABILITY, dtype=np.float64)
    ratios = members / np.einsum("imk->ik", members)[:, None] * members.shape[1]
    gaps = np.einsum("imk,imk->i", members, np.log(ratios, out=ratios)) / members.shape[1]
    return np.where(gaps > ROUNDING, gaps, 0)


def vote_entropy(members: Floats) -> Floats:
    rows, count, classes = members.shape
    votes = members.argmax(axis=2) + classes * np.arange(rows)[:, None]
    return entropy(np.bincount(votes.ravel(), minlength=rows * classes).reshape(rows, classes) / count)


def consensus_margin(members: Floats) -> Floats:
    return lead(np.einsum("imk->ik", members) / members.shape[1])


class Members:
    """The caller's members if they were sent. Otherwise `count` classifiers, each fitted to a bootstrap.

    If the caller sent one model's probabilities, each bagged member is that model times the member's ratio
    to the bag's mean, normalised: the caller's model sets the opinion, and the bag how far it could move.
    """

    def __init__(self, pool: Pool, count: int) -> None:
        self._pool = pool
        given = pool.members
        self._bag = _bag(pool, count) if given is None else []
        self.count = count if given is None else given.shape[1]
        self.classifier: ClassifierName | None = pool.classifier_name if self._bag else None

    def __getitem__(self, rows: slice | Indices) -> Floats:
        """Rows x members x classes."""
        pool = self._pool
        if pool.members is not None:
            return _normalised(pool.members[rows].astype(np.float64))
        block = pool.features[rows]
        members = np.stack([member.probabilities(block) for member in self._bag], axis=1)
        if pool.given_outputs is None:
            return members
        members += SMOOTHING
        members *= (pool.given_outputs[rows] / members.mean(axis=1))[:, None]
        return _normalised(members)

    def measure(self, *measures: Callable[[Floats], Floats]) -> Floats:
        """Measures x rows: each function of the members' probabilities, applied to every row."""
        pool = self._pool
        width = max(self.count * pool.class_count, row_width(pool.features) // 8 if self._bag else 0, 32)

        def apply(span: slice) -> Floats:
            block = self[span]
            return np.column_stack([measure(block) for measure in measures])

        return map_rows(apply, pool.size, width, pool.run).T

    @property
    def warnings(self) -> tuple[str, ...]:
        members, given = self._pool.members, self._pool.given_outputs
        if members is None or given is None:
            return ()
        if np.allclose(members[:COMPARED_ROWS].mean(axis=1), given[:COMPARED_ROWS], atol=0.02):
            return ()
        return ("member_probabilities were used, and not `probabilities`, which differ from their mean",)


def _normalised(members: Floats) -> Floats:
    members /= np.einsum("imk->im", members)[:, :, None]
    return members


def bootstrap(labels: Indices, rng: np.random.Generator) -> Indices:
    """Drawn again if it holds one class only, which happens at most half the time."""
    while True:
        rows = rng.integers(len(labels), size=len(labels))
        if np.ptp(labels[rows]):
            return rows


def _bag(pool: Pool, count: int) -> list[Classifier]:
    rng = pool.run.rng("bagging")
    bag = []
    for member in range(count):
        pool.run.report("bagging", member, count)
        rows = bootstrap(pool.labels, rng)
        features, labels = pool.labeled_features[rows], pool.labels[rows]
        bag.append(Classifier(pool.classifier_name, features, labels, pool.class_count, pool.run, count))
    return bag


class Disputes(NamedTuple):
    """For each row of the pool."""

    scores: Floats
    ranks: Floats  # the scores, with their ties broken
    margins: Floats  # of the members' mean


class Disagreement(DefersOutliers):
    """Takes the caller's `member_probabilities`, and then needs no features, or else bags the classifier."""

    needs_features: ClassVar[bool] = False
    reads_members: ClassVar[bool] = True
    needs_single_model: ClassVar[bool] = True

    members: int = Field(
        10, ge=2, le=100, description="Classifiers to bag, unless `member_probabilities` are sent"
    )
    shortlist: int = Field(
        1024, ge=16, le=8192, description="Most candidates for a batch that is not `independent`"
    )

    def fits(self, asked_for: ClassifierName, has_probabilities: bool) -> ClassifierName | None:
        return self.classifier(asked_for)

    def can_run(self, pool: Pool) -> bool:
        return pool.given_outputs is not None if pool.features is None else pool.target.has_members(pool)

    def is_per_row(self, pool: Pool) -> bool:
        return not self.is_diverse

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        if "class_probabilities" not in pool.target.offers:
            return self.pick(pool, self.measured(pool), batch_size)
        members = Members(pool, self.members)
        selection = self.pick_by_members(pool, members, batch_size)
        return replace(selection, warnings=members.warnings, classifier=members.classifier)

    def pick(self, pool: Pool, disputes: Disputes, count: int) -> Selection:
        scores, ranks, margins = disputes
        rows, exact = pool.candidates, True
        if self.is_diverse:
            rows, exact = diverse_batch(pool, ranks, margins, count, self.shortlist)
        picks = top(pool, rows, ranks[rows], count).indices
        return Selection(picks, scores[picks], pool_scores=scores, ranks=ranks, exact=exact)

    def measured(self, pool: Pool) -> Disputes:
        """By the kind of label, where the members give something else than class probabilities."""
        scores = pool.target.uncertainty(pool, self.disagreement)
        return Disputes(scores, scores, 1 - pool.doubts)

    @property
    def needs(self) -> Offer:
        return self.disagreement

    @property
    @abstractmethod
    def disagreement(self) -> Measure: ...

    @property
    @abstractmethod
    def is_diverse(self) -> bool: ...

    @abstractmethod
    def pick_by_members(self, pool: Pool, members: Members, count: int) -> Selection: ...


class Committee(Disagreement):
    """Query by committee (Seung et al.). The score is the members' disagreement, in nats.

    `vote_entropy` is the entropy of their votes. It takes few values, so rows that tie are ordered by `kl`,
    the members' mean KL divergence from their mean. The paper picks one row; `diverse_batch` spreads a batch
    from it, and `batch="independent"` takes the highest scores.
    Cost: pool x members x classes, after one fit for each bagged member; `diverse` adds shortlist^2.
    """

    name = "committee"
    summary = "Rows on which an ensemble's members disagree most"

    measure: Literal["vote_entropy", "kl"] = Field(
        "vote_entropy", description="The entropy of the members' votes, or their mean KL to the consensus"
    )
    batch: Literal["diverse", "independent"] = Field(
        "diverse", description="Spread the batch over the disputed rows, or take the highest scores"
    )

    @property
    def disagreement(self) -> Measure:
        return "information" if self.measure == "kl" else "vote_entropy"

    @property
    def is_diverse(self) -> bool:
        return self.batch == "diverse"

    def pick_by_members(self, pool: Pool, members: Members, count: int) -> Selection:
        if self.measure == "kl":
            scores, margins = members.measure(information, consensus_margin)
            return self.pick(pool, Disputes(scores, scores, margins), count)
        scores, ties, margins = members.measure(vote_entropy, information, consensus_margin)
        return self.pick(pool, Disputes(scores, scores + TIE_BREAK * ties, margins), count)


class Bald(Disagreement):
    """Bayesian active learning by disagreement (Houlsby et al.): H(mean of the members) - mean of their H.

    The score is the information, in nats, that a row's label gives about which member is right. Batches are
    made as for `committee`. With `batch="joint"` the score is what the label adds to those of the pending and
    picked rows (BatchBALD, Kirsch et al.): summed over their labelings while there are at most 256, and from
    then on over 256 seeded draws.
    Cost: as for `committee`; `joint` adds at most batch x shortlist x 256 x classes.
    """

    name = "bald"
    summary = "Rows whose labels would tell most about which member of an ensemble is right"

    # The default stays unset in the reply, since a client of version 0.1 fails on a choice that it lacks.
    batch: Literal["diverse", "independent", "joint"] | None = Field(
        None,
        description="Spread the batch over the disputed rows (the default), take the highest scores, "
        "or score each row given the picks before it (BatchBALD)",
    )

    @property
    def needs(self) -> Offer:
        return "class_probabilities" if self.batch == "joint" else self.disagreement

    @property
    def disagreement(self) -> Measure:
        return "information"

    @property
    def is_diverse(self) -> bool:
        return self.batch != "independent"

    def pick_by_members(self, pool: Pool, members: Members, count: int) -> Selection:
        scores, margins = members.measure(information, consensus_margin)
        if self.batch != "joint":
            return self.pick(pool, Disputes(scores, scores, margins), count)
        pending = pool.sample(pool.pending, JOINT_PART, "pending")

        def choose(rows: Indices, share: int) -> Ranked:
            return lazy_greedy(pool, rows, scores[rows], _Joint(pool, members, rows, pending), share)

        shortlist = Shortlist(pool, count, self.shortlist, scores=scores, part=JOINT_PART)
        enumerated = pool.class_count ** min(len(pool.pending) + count - 1, LABELINGS) <= LABELINGS
        return Selection(*shortlist.pick(choose), pool_scores=scores, exact=shortlist.exact and enumerated)


def diverse_batch(pool: Pool, scores: Floats, margins: Floats, count: int, size: int) -> tuple[Indices, bool]:
    """The batch, in no order, and whether no shortlist stood in for the pool. `scores` are at least 0.

    The highest scores lie side by side, so that their labels all teach the same thing. Rows are therefore
    drawn by weight (Kirsch et al. 2023), and the batch is the part that covers the draw (Bae et al. 2025).

    A row weighs score * (1 - margin)^3. The batch starts from the highest score, unless rows are pending:
    it then goes on from those. Each further pick has the highest product of its weight and the weighted
    coverage that it adds, among `size` rows drawn by weight. Without features, the draw is the batch.
    """
    weights = scores * (1 - margins) ** DOUBT_POWER
    weights = np.maximum(weights / (weights.max() or 1), LEAST_WEIGHT)
    picked = np.empty(0, np.intp)
    if not len(pool.pending):
        picked = pool.top(scores, 1).indices
    priorities = weights / uniform_draws(pool, "shortlist")
    priorities[picked] = np.inf
    if pool.features is None or len(picked) == count:
        return pool.top(priorities, count).indices, True

    def choose(rows: Indices, share: int) -> Ranked:
        nonlocal picked
        rest = np.setdiff1d(rows, picked)
        gains = _WeightedCover(Cover(pool, Demand(rows, weights[rows], WIDTH), picked), weights)
        more = lazy_greedy(pool, rest, gains.evaluate(rest), gains, share - (len(rows) - len(rest)))
        picked = np.append(picked, more.indices)
        return more

    shortlist = Shortlist(pool, count, size, scores=priorities)
    shortlist.pick(choose)
    return picked, shortlist.exact


class _WeightedCover:
    def __init__(self, cover: Cover, weights: Floats) -> None:
        self._cover = cover
        self._weights = weights

    def evaluate(self, rows: Indices) -> Floats:
        return self._cover.evaluate(rows) * self._weights[rows]

    def commit(self, row: int) -> None:
        self._cover.commit(row)


class _Joint:
    """For each labeling of the picks so far: its chance, and the belief in each member that it leaves."""

    def __init__(self, pool: Pool, members: Members, rows: Indices, pending: Indices) -> None:
        self._run = pool.run
        self._members = members
        self._width = max(LABELINGS, members.count) * pool.class_count
        self._rows = np.union1d(rows, pending)
        fits = len(self._rows) * members.count * pool.class_count <= BLOCK_CELLS
        self._kept = members[self._rows] if fits else None
        self._rng = pool.run.rng("labelings")
        self._chances: Floats = np.ones(1)
        self._beliefs: Floats = np.full((1, members.count), 1 / members.count)
        for row in pending:
            self.commit(int(row))

    def evaluate(self, rows: Indices) -> Floats:
        def gain(span: slice) -> Floats:
            block = self._block(rows[span])
            gains = entropy(self._beliefs @ block) - entropy(block) @ self._beliefs.T
            return np.maximum(gains @ self._chances, 0)

        return map_rows(gain, len(rows), self._width, self._run)

    def commit(self, row: int) -> None:
        members = self._block(np.array([row]))[0]
        likelihoods = self._beliefs @ members  # labelings x classes
        chances = (self._chances[:, None] * likelihoods).ravel()
        if np.count_nonzero(chances) > LABELINGS:  # systematic resampling
            marks = (np.arange(1, LABELINGS + 1) - self._rng.random()) / LABELINGS
            cumulative = np.cumsum(chances)
            drawn = np.searchsorted(cumulative / cumulative[-1], marks)
            chances = np.bincount(drawn, minlength=len(chances)) / LABELINGS
        labelings, labels = np.nonzero(chances.reshape(likelihoods.shape))
        self._chances = chances[chances > 0]
        self._beliefs = self._beliefs[labelings] * members.T[labels] / likelihoods[labelings, labels, None]

    def _block(self, rows: Indices) -> Floats:
        return self._members[rows] if self._kept is None else self._kept[np.searchsorted(self._rows, rows)]
