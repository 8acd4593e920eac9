"""Decides which calls run, which wait and which are refused. Used from the event loop's thread only.

Large calls share one lane of job slots, in order of arrival, and must leave some memory free. Small calls
have a lane for each strategy, so that neither large calls nor one slow strategy can starve them.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from querypick.common.errors import LimitExceeded
from querypick.server.core.capacity import LARGE_LANE, Capacity, Claim
from querypick.server.settings import ServerSettings

_RETRY_SECONDS = {True: 1.0, False: 0.1}


@dataclass(eq=False)
class Ticket:
    """What one call holds."""

    claim: Claim = field(default_factory=Claim)
    waited: float = 0.0


@dataclass(eq=False)
class _Waiter:
    ticket: Ticket
    claim: Claim
    granted: asyncio.Future[None]


class Admission:
    """The ledger of job slots and memory."""

    def __init__(self, capacity: Capacity, settings: ServerSettings) -> None:
        self._capacity = capacity
        self._settings = settings
        self._waiters: list[_Waiter] = []
        self._memory: Counter[bool] = Counter()  # by whether the calls are large
        self._slots: Counter[str] = Counter()

    @property
    def memory(self) -> int:
        """Bytes now claimed."""
        return self._memory[True] + self._memory[False]

    @property
    def running(self) -> int:
        """Job slots now taken."""
        return sum(tuple(self._slots.values()))  # a copy, since the metrics thread reads this too

    @property
    def waiting(self) -> int:
        """Calls now in the queue."""
        return len(self._waiters)

    @contextmanager
    def ticket(self) -> Iterator[Ticket]:
        """An empty ticket, whose claim is given back on exit."""
        ticket = Ticket()
        try:
            yield ticket
        finally:
            self.release(ticket)

    def release(self, ticket: Ticket, keep: int = 0) -> None:
        """Give back the ticket's slot, and all but `keep` bytes of its memory."""
        self._assign(ticket, Claim(min(keep, ticket.claim.memory), ticket.claim.large))
        self._wake()

    def has_room(self, ticket: Ticket, claim: Claim) -> bool:
        """Whether `claim` would be granted with no wait."""
        behind_others = claim.large and not _keeps_slot(ticket, claim) and self._large_waiters() > 0
        return not behind_others and self._fits(ticket, claim)

    async def claim(self, ticket: Ticket, claim: Claim, in_use: int = 0) -> None:
        """Replace the ticket's claim, waiting briefly for room. Meanwhile the call holds `in_use` bytes."""
        if self.has_room(ticket, claim):
            self._assign(ticket, claim)
            self._wake()
            return
        keeps_slot = _keeps_slot(ticket, claim)
        meanwhile = ticket.claim if keeps_slot else Claim(in_use, claim.large)
        if self._queue_is_full(claim) or not self._fits(ticket, meanwhile):
            raise self._refusal(ticket, claim)
        self._assign(ticket, meanwhile)
        await self._wait(ticket, claim, first=keeps_slot)

    async def _wait(self, ticket: Ticket, claim: Claim, *, first: bool) -> None:
        loop = asyncio.get_running_loop()
        waiter, since = _Waiter(ticket, claim, loop.create_future()), loop.time()
        self._waiters.insert(0 if first else len(self._waiters), waiter)
        self._wake()
        try:
            await asyncio.wait([waiter.granted], timeout=self._settings.queue_timeout)
            if not waiter.granted.done():
                raise self._refusal(ticket, claim)
        finally:
            ticket.waited += loop.time() - since
            if not waiter.granted.done():
                self._waiters.remove(waiter)

    def _wake(self) -> None:
        large_blocked = False
        for waiter in tuple(self._waiters):
            if not (waiter.claim.large and large_blocked) and self._fits(waiter.ticket, waiter.claim):
                self._waiters.remove(waiter)
                self._assign(waiter.ticket, waiter.claim)
                waiter.granted.set_result(None)
            elif waiter.claim.large:
                large_blocked = True

    def _assign(self, ticket: Ticket, claim: Claim) -> None:
        for sign, counted in ((-1, ticket.claim), (1, claim)):
            self._memory[counted.large] += sign * counted.memory
            if counted.lane:
                self._slots[counted.lane] += sign
        ticket.claim = claim

    def _fits(self, ticket: Ticket, claim: Claim) -> bool:
        return self._has_slot(ticket, claim) and self._has_memory(ticket, claim)

    def _has_slot(self, ticket: Ticket, claim: Claim) -> bool:
        if claim.lane is None or claim.lane == ticket.claim.lane:
            return True
        small_jobs = self.running - self._slots[LARGE_LANE]
        return self._slots[claim.lane] < self._capacity.jobs and (
            claim.large or small_jobs < 2 * self._capacity.jobs
        )

    def _has_memory(self, ticket: Ticket, claim: Claim) -> bool:
        held = ticket.claim
        large_memory = self._memory[True] - held.memory * held.large + claim.memory * claim.large
        total = self.memory - held.memory + claim.memory
        return total <= self._capacity.memory and large_memory <= self._capacity.large_memory

    def _large_waiters(self) -> int:
        return sum(waiter.claim.large for waiter in self._waiters)

    def _queue_is_full(self, claim: Claim) -> bool:
        places = self._settings.max_queue
        return self.waiting >= places or (claim.large and 2 * self._large_waiters() >= places)

    def _refusal(self, ticket: Ticket, claim: Claim) -> LimitExceeded:
        limit = "max_memory_mb" if self._has_slot(ticket, claim) else "max_jobs"
        return LimitExceeded(limit, "the server is busy; try again shortly", _RETRY_SECONDS[claim.large])


def _keeps_slot(ticket: Ticket, claim: Claim) -> bool:
    return claim.lane is not None and claim.lane == ticket.claim.lane
