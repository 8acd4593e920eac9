"""A server's processes: started on demand, replaced when they die, and ended when they are not needed."""

import asyncio
import logging
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from querypick.common.errors import LimitExceeded
from querypick.server.core.capacity import Capacity
from querypick.server.runtime.log import log_event
from querypick.server.runtime.workers import messages, model_host, processes
from querypick.server.runtime.workers.link import Link, WorkerEnded
from querypick.server.settings import ServerSettings, SettingsError
from querypick.v1.sizes import MIB

WORKER = "querypick.server.runtime.workers.worker:main"
IDLE_SECONDS = 60.0
MOST_KEPT_BYTES = 192 * MIB  # by a worker between calls

_MODEL_HOST = f"{model_host.__name__}:main"
_RESTART_SECONDS = 0.2


class WorkerPool:
    """Sets no bound on its workers: only a call that holds a job slot takes one."""

    capacity: Capacity

    def __init__(self, settings: ServerSettings, host: model_host.Address) -> None:
        self._settings, self._host = settings, host
        self._all: set[Link] = set()
        self._idle: list[Link] = []  # the last to have worked is the next, since its caches are warm
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_open = False
        self.exits = Counter(dict.fromkeys(("died", "stuck", "retired"), 0))

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: ServerSettings) -> AsyncIterator["WorkerPool"]:
        """A pool with one worker ready. Raises SettingsError if none can start."""
        listener, address = model_host.listen()
        pool = cls(settings, address)
        chores = [asyncio.create_task(pool._keep_host(listener)), asyncio.create_task(pool._retire_idle())]
        try:
            await pool._add()
            pool._is_open = True
            yield pool
        finally:
            pool._is_open = False
            await pool._close(chores)
            listener.close()

    @property
    def size(self) -> int:
        return len(self._all)

    @property
    def kept(self) -> int:
        """Bytes that the idle workers hold."""
        return sum(worker.kept for worker in tuple(self._idle))  # a copy, for the metrics thread

    async def take(self) -> Link:
        """A worker for one call."""
        while not self._idle:
            if not await asyncio.shield(self._in_background(self._try_to_add())):
                raise LimitExceeded("max_jobs", "the server cannot start a worker; try again shortly", 1.0)
        return self._idle.pop()

    def give_back(self, worker: Link) -> None:
        """Take back a worker whose call has ended."""
        if worker.has_ended or worker.killed_as:
            return
        if worker.kept > MOST_KEPT_BYTES:
            worker.kill("retired")
        else:
            worker.idle_since = time.monotonic()
            self._idle.append(worker)

    def fit_in(self, room: int) -> None:
        """End idle workers, the largest first, until they hold at most `room` bytes."""
        while self._idle and self.kept > room:
            self._retire(max(self._idle, key=lambda worker: worker.kept))

    async def _add(self) -> None:
        (ours, theirs), (lifeline, their_lifeline) = socket.socketpair(), socket.socketpair()
        try:
            with theirs, their_lifeline:
                arguments = self._settings, self._host, messages.HAS_WINDOW
                process = await asyncio.to_thread(
                    processes.start, WORKER, [theirs, their_lifeline], *arguments
                )
            worker = Link(process, lifeline, self._ended)
        except OSError as error:
            ours.close()
            lifeline.close()
            raise SettingsError(f"cannot start a worker process: {error}") from None
        await asyncio.get_running_loop().create_connection(lambda: worker, sock=ours)
        self._all.add(worker)
        try:
            ready, _ = await worker.receive()
        except WorkerEnded:
            ready = SettingsError("a worker process ended as it started")
        if isinstance(ready, SettingsError):
            raise ready
        self.capacity = ready
        self.give_back(worker)

    async def _try_to_add(self) -> bool:
        try:
            await self._add()
        except (SettingsError, OSError) as error:
            log_event("no_worker", logging.ERROR, message=str(error))
            return False
        return True

    def _ended(self, worker: Link) -> None:
        self._all.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        cause = worker.killed_as or "died"
        self._in_background(self._reap(worker.process, "worker", cause))
        had_started = worker.idle_since > 0  # else its like would only fail again
        if self._is_open and had_started and (cause != "retired" or not self._all):
            self._in_background(self._try_to_add())

    async def _reap(self, process: processes.Process, role: str, cause: str) -> None:
        status = await asyncio.to_thread(process.wait)
        if self._is_open:
            self.exits[cause] += 1
            if cause != "retired":
                log_event("exit", logging.ERROR, process=role, pid=process.pid, cause=cause, status=status)

    def _retire(self, worker: Link) -> None:
        self._idle.remove(worker)
        worker.kill("retired")

    async def _retire_idle(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 4)
            for worker in self._idle[:-1]:
                if time.monotonic() - worker.idle_since > IDLE_SECONDS:
                    self._retire(worker)

    async def _keep_host(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError):
                await self._run_host(listener)
            await asyncio.sleep(_RESTART_SECONDS)

    async def _run_host(self, listener: socket.socket) -> None:
        lifeline, theirs = socket.socketpair()

        def start() -> processes.Process:
            with theirs:
                return processes.start(_MODEL_HOST, [theirs, listener], self._host.secret)

        async def reap() -> None:
            with suppress(OSError):
                (process := await starting).kill()
                await self._reap(process, "model_host", "died")

        starting = self._in_background(asyncio.to_thread(start))
        try:
            await asyncio.shield(starting)
            lifeline.setblocking(False)
            await asyncio.get_running_loop().sock_recv(lifeline, 1)
        finally:
            lifeline.close()
            self._in_background(reap())

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _close(self, chores: list[asyncio.Task[None]]) -> None:
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)
        while self._all or self._tasks:
            for worker in self._all:
                worker.kill("retired")
            await asyncio.sleep(0.002)
