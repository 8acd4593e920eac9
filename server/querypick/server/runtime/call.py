"""The front's side of one call: it admits the call, and relays between its client and a worker."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.server.core.capacity import Claim
from querypick.server.runtime.admission import Admission, Ticket
from querypick.server.runtime.exchange import Exchange
from querypick.server.runtime.log import log_event
from querypick.server.runtime.methods import METHODS, STRATEGY_NAMES
from querypick.server.runtime.telemetry import CallRecord
from querypick.server.runtime.workers import messages
from querypick.server.runtime.workers.link import Link, WorkerEnded
from querypick.server.runtime.workers.messages import Crashed, Done, Grant, Need, Progress
from querypick.server.runtime.workers.pool import WorkerPool
from querypick.server.settings import ServerSettings
from querypick.v1 import service_pb2 as pb
from querypick.v1.sizes import MIB

GRACE_SECONDS = 1.0  # for a worker to reach the end of its step, before it is killed

_BUFFERED_BYTES = 4 * MIB  # what gRPC takes in for a stream that waits, before flow control stops it
_HEARTBEAT_SECONDS = 5.0  # the last progress is repeated, so that a proxy does not take the call for idle
_CHUNK_BYTES = 2**16  # a message this long is not the upload's last
_SMALL_MESSAGE_BYTES = 4 * MIB
_OBJECT_BYTES = 64
_OPENING_LANE = "opening"  # most streams prove large, and need not wait behind small calls to learn it


class Call:
    """Serves one of `METHODS`, once.

    Only a worker can tell what a call needs, so the call starts as a small one, and the worker asks for more.
    If it then has to wait for another slot, it gives the worker back, and later starts again.
    """

    def __init__(
        self,
        settings: ServerSettings,
        admission: Admission,
        workers: WorkerPool,
        exchange: Exchange,
        ticket: Ticket,
        record: CallRecord,
    ) -> None:
        self._settings, self._admission, self._workers = settings, admission, workers
        self._exchange, self._ticket, self._record = exchange, ticket, record
        self._method = METHODS[record.method]
        self._kept: list[bytes] = []  # the messages so far, while the call may have to start again
        self._kept_bytes = self._relayed = 0
        self._reading: asyncio.Task[bytes | None] | None = None

    async def serve(self) -> None:
        try:
            await self._admit_unread()
            while not isinstance(outcome := await self._attempt(), bytes):
                await self._admit(outcome, self._kept_bytes)
            if not self._method.streams:
                self._kept.clear()
                self._admission.release(self._ticket, keep=len(outcome))
                await self._exchange.write(outcome)
        finally:
            if self._reading and not self._reading.cancel():
                self._reading.exception()  # it is of no interest now
            self._record.queue_seconds = self._ticket.waited
            self._record.facts["request_bytes"] = self._exchange.received or None

    async def _admit_unread(self) -> None:
        """Read the first message, and get a slot and the memory to decode it.

        A heavy message is a large call from the start. Else a few would use up what is kept for small ones.
        """
        capacity, codec = self._workers.capacity, self._exchange.codec
        room = min(2 * self._settings.max_message_bytes, capacity.reserve)  # for a message of any size
        declared = self._exchange.declared_bytes
        if declared is not None and declared > _SMALL_MESSAGE_BYTES:
            await self._admit(Claim(min(2 * declared, capacity.large_memory), True, _OPENING_LANE))
        else:
            await self._admit(Claim(room if declared is None else min(2 * declared, room)))
        if (raw := await self._exchange.read()) is None:
            if self._method.streams:
                raise InvalidInput("start", "must be the first message of the stream")
            raise InvalidInput("request", "the call has no message")
        self._keep(raw)
        if self._method.call:
            named = codec.strategy(raw, self._method.request)
            self._record.strategy = named if named in STRATEGY_NAMES else "auto"
        decoding = codec.memory(raw)
        if (memory := decoding + messages.WORKER_BYTES) > capacity.large_memory:
            raise LimitExceeded(
                "max_memory_mb",
                f"this message needs about {memory // MIB:,} MiB just to be read, but one call may "
                f"use at most {capacity.large_memory // MIB:,}; stream it over gRPC, or raise "
                "QUERYPICK_MAX_MEMORY_MB",
            )
        lane = _OPENING_LANE if self._method.streams else self._record.strategy
        is_large = self._ticket.claim.large or decoding > room
        await self._admit(Claim(max(room, memory), is_large, lane), self._kept_bytes)

    async def _admit(self, claim: Claim, in_use: int = 0) -> None:
        await self._admission.claim(self._ticket, claim, in_use + _BUFFERED_BYTES)

    async def _attempt(self) -> bytes | Claim:
        """The unary reply, or nothing for a stream; or else the claim with which to start again."""
        worker = await self._workers.take()
        try:
            self._relayed = 1
            worker.start(self._record.method, self._exchange.codec, self._grant(), self._kept[0])
            return await self._relay(worker)
        except WorkerEnded:
            if worker.missed_its_call:
                return self._ticket.claim
            raise Crashed({"exception": "WorkerEnded", "pid": worker.process.pid}) from None
        finally:
            await self._release(worker)

    async def _relay(self, worker: Link) -> bytes | Claim:
        progress: Progress | None = None
        while True:
            message, raw = await (_receive_or(progress, worker) if progress else worker.receive())
            if isinstance(message, Done):
                self._note(message)
                if message.error:
                    raise message.error
                return raw
            if isinstance(message, Need):
                claim = replace(message.claim, large=message.claim.large or self._ticket.claim.large)
                is_leaving = claim.lane != self._ticket.claim.lane
                if is_leaving and self._kept and not self._admission.has_room(self._ticket, claim):
                    return claim
                await self._admit(claim, message.in_use)
                worker.send(self._grant())
            elif isinstance(message, messages.Read):
                chunk = await self._next_message()
                worker.send(messages.Incoming(chunk is not None), chunk or b"")
            elif isinstance(message, Progress):
                progress = message
                update = pb.StreamSelectQueriesResponse(progress=pb.Progress(**message._asdict()))
                await self._exchange.write(self._exchange.codec.encode(update))
            else:
                progress = None
                await self._exchange.write(raw)

    async def _next_message(self) -> bytes | None:
        self._relayed += 1
        if self._relayed <= len(self._kept):
            return self._kept[self._relayed - 1]
        raw = await (self._reading or self._exchange.read())
        self._reading = None
        if raw is None:
            return None
        if self._kept:
            self._keep(raw)
        if self._ticket.claim.large or self._kept_bytes > self._settings.max_message_bytes:
            self._kept.clear()
        if len(raw) >= _CHUNK_BYTES:  # the next is read while the worker decodes this one
            self._reading = asyncio.create_task(self._exchange.read())
        return raw

    def _keep(self, raw: bytes) -> None:
        self._kept.append(raw)
        self._kept_bytes += len(raw) + _OBJECT_BYTES

    def _grant(self) -> Grant:
        """Small calls share the cores. Idle workers give up what they hold, if the calls need it."""
        claim, capacity = self._ticket.claim, self._workers.capacity
        self._workers.fit_in(capacity.memory - self._admission.memory)
        sharing = 1 if claim.large else self._admission.running
        return Grant(claim, max(capacity.threads // sharing, 1))

    async def _release(self, worker: Link) -> None:
        """The slot and the memory are free only once the work has stopped."""
        interrupted = False
        if worker.is_working and not worker.has_ended:
            stopping = asyncio.create_task(worker.stop(GRACE_SECONDS))
            while not stopping.done():
                try:
                    await asyncio.shield(stopping)
                except asyncio.CancelledError:  # the deadline and the door may both cancel
                    interrupted = True
            if done := stopping.result():
                self._note(done)
        self._workers.give_back(worker)
        if interrupted:
            raise asyncio.CancelledError

    def _note(self, done: Done) -> None:
        self._record.strategy = done.strategy or self._record.strategy
        self._record.facts.update(done.facts)
        for warning in done.warnings:
            log_event("warning", logging.WARNING, **warning)


async def _receive_or(heartbeat: Progress, worker: Link) -> tuple[object, bytes]:
    with suppress(TimeoutError):
        async with asyncio.timeout(_HEARTBEAT_SECONDS):
            return await worker.receive()
    return heartbeat, b""
