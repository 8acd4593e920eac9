"""The best rows of the whole pool by some score, with copies across partitions counted once.

Of a set of copies, the engine lets one row stand for all, and no partition can know which. So one pass
finds the best fingerprints, and a second fetches their rows from wherever they lie.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from querypick.distributed.selection.pool import Context, PartitionedPool, Rows, Subpool, join
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices
from querypick.strategies.numerics.greedy import top
from querypick.strategies.space.copies import among

# The rows of a subpool that compete, and a score for each.
Ranking: TypeAlias = Callable[[Subpool], tuple[Indices, Floats]]
# A score and a negated ticket: of two rows, the one with the greater key wins.
SortKey: TypeAlias = tuple[float, int]

LOWEST_KEY: SortKey = (-np.inf, -(2**64))
ROUND_ROWS = 16_384
NO_FINGERPRINTS: Hashes = np.empty(0, np.uint64)


class TopK(NamedTuple):
    """Distinct fingerprints, best first."""

    fingerprints: Hashes
    scores: Floats
    tickets: Hashes

    @classmethod
    def merged(cls, parts: Sequence["TopK"], count: int) -> "TopK":
        prints, scores, tickets = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((tickets, -scores))
        order = order[np.sort(np.unique(prints[order], return_index=True)[1])[:count]]
        return cls(prints[order], scores[order], tickets[order])

    def key(self, place: int) -> SortKey:
        """No row beyond the first `place` fingerprints has a greater key."""
        if place >= len(self.scores):
            return LOWEST_KEY
        return float(self.scores[place]), -int(self.tickets[place])


def sort_keys(part: Subpool, rows: Indices, scores: Floats) -> list[SortKey]:
    return list(zip(scores.tolist(), (-ticket for ticket in part.tickets(rows).tolist()), strict=True))


def draw(rows_of: Callable[[Subpool], Indices], purpose: str) -> Ranking:
    """A ranking whose best rows are those of `Pool.sample`."""
    return lambda part: (rows := rows_of(part), -part.tickets(rows, purpose).astype(np.float64))


def distinct(part: Subpool) -> Indices:
    """What samples are drawn from, since no partition knows how many copies a row has in the others."""
    return part.one_of_each(np.ones(part.size, bool))


def top_k(
    pool: PartitionedPool, rankings: Sequence[tuple[Ranking, int]], seen: Hashes = NO_FINGERPRINTS
) -> list[TopK]:
    """In one pass, that many of the best fingerprints by each ranking, apart from those already `seen`."""

    def of_block(context: Context, block: Rows) -> list[TopK]:
        part, found = context.subpool(block), []
        new = ~among(part.fingerprints, seen)
        for ranking, count in rankings:
            rows, scores = ranking(part)
            rows, scores = top(part, rows[new[rows]], scores[new[rows]], count)
            found.append(TopK(part.fingerprints[rows], scores, part.tickets(rows)))
        return found

    def merge(parts: Sequence[list[TopK]]) -> list[TopK]:
        return [TopK.merged([part[at] for part in parts], count) for at, (_, count) in enumerate(rankings)]

    return pool.reduce("scoring rows", of_block, merge)


def fetch(pool: PartitionedPool, fingerprints: Hashes) -> Rows:
    """Enough rows with these fingerprints to tell which of them stands for its copies, and if it has any."""
    if not len(fingerprints):
        return pool.preview[:0]
    context = pool.context.for_workers()
    return pool.reduce(
        "fetching candidates",
        lambda _, rows: _fewer_copies(context, context.subpool(rows).matching(fingerprints)),
        lambda parts: _fewer_copies(context, join(parts)),
        only=fingerprints,
    )


def gather(pool: PartitionedPool) -> Rows:
    """Every row of a pool that is small enough to hold."""
    return pool.reduce("gathering rows", lambda _, rows: rows, join)


def best_rows(pool: PartitionedPool, ranking: Ranking, count: int) -> Rows:
    """Rows among which the ranking finds the same best `count` as in the whole pool.

    One round is enough unless copies score differently, as they may with the caller's probabilities.
    """
    kept, seen, size = pool.preview[:0], NO_FINGERPRINTS, 2 * count + 64
    while True:
        (found,) = top_k(pool, [(ranking, size + 1)], seen)
        if not len(found.scores):
            return kept
        part = pool.context.subpool(kept, fetch(pool, found.fingerprints[:size]))
        (rows, scores), unseen = top(part, *ranking(part), count), found.key(size)
        kept = part.matching(part.fingerprints[rows])
        if unseen == LOWEST_KEY or (len(rows) == count and sort_keys(part, rows, scores)[-1] > unseen):
            return kept
        seen = np.concatenate([seen, found.fingerprints[:size]])
        size = max(size, min(8 * size, ROUND_ROWS))


def final_pool(pool: PartitionedPool, count: int, *parts: Rows) -> Subpool:
    """The pool to pick from: these rows, and copies too if the distinct ones cannot fill a batch."""
    final, context = pool.context.subpool(*parts), pool.context.for_workers()
    if final.features is None or (final.size and len(final.candidates) >= count):
        return final

    def copies(_: Context, rows: Rows) -> Rows:
        """One more of each set than `count` needs, since the distinct picks take one."""
        return (part := context.subpool(rows)).rows[part.evenly_from_copies(count, 1)] if len(rows) else rows

    spare = pool.reduce(
        "finding copies to fill the batch", copies, lambda found: copies(context, join(found))
    )
    return pool.context.subpool(parts[0], spare, *parts[1:])


def _fewer_copies(context: Context, rows: Rows) -> Rows:
    """Keeps at most three of each set of copies: its first, its second, and its first that is eligible."""
    if not len(rows) or not (part := context.subpool(rows)).has_copy.any():
        return rows
    kept = np.zeros(part.size, bool)
    for _ in range(2):
        kept[part.one_of_each(~kept)] = True
    kept[part.candidates] = True
    return part.rows[kept]
