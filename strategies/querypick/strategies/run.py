"""What one selection carries along: its seed, threads, cancellation and progress."""

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from querypick.common.errors import Cancelled
from querypick.strategies.machine import cpu_limit
from querypick.strategies.numerics.arrays import Hashes, Indices

Item = TypeVar("Item")
Output = TypeVar("Output")

_permitted_cores: Callable[[], int] = cache(cpu_limit)


class Run:
    def __init__(
        self,
        seed: int = 0,
        *,
        cancel: threading.Event | None = None,
        on_progress: Callable[[str, int, int], None] | None = None,
        threads: int | None = None,
    ) -> None:
        self.seed = seed
        self.threads = threads or _permitted_cores()
        self._cancel = cancel
        self._on_progress = on_progress

    @property
    def cancelled(self) -> bool:
        return self._cancel is not None and self._cancel.is_set()

    def check(self) -> None:
        """Raises `Cancelled` once the caller has gone. Every loop that can be long calls it."""
        if self.cancelled:
            raise Cancelled

    def report(self, stage: str, done: int, total: int) -> None:
        self.check()
        if self._on_progress is not None:
            self._on_progress(stage, done, total)

    def rng(self, purpose: str) -> np.random.Generator:
        """A fresh generator for each purpose, so that one draw never shifts another."""
        return np.random.default_rng(_entropy(self.seed, purpose))

    def lottery(self, numbers: Indices | Hashes, purpose: str) -> Hashes:
        """A distinct pseudo-random ticket for each number (SplitMix64); the lowest wins.

        A ticket depends on nothing but the seed and the number, so partitions of a pool agree on it.
        """
        tickets = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + _start(self.seed, purpose)
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            tickets ^= tickets >> np.uint64(shift)
            tickets *= np.uint64(multiplier)
        return np.asarray(tickets ^ (tickets >> np.uint64(31)))

    def map(
        self, work: Callable[[Item], Output], items: Sequence[Item], stage: str | None = None
    ) -> list[Output]:
        """`work` on every item, on all threads, with the outputs in order."""
        if len(items) == 1 and stage is None:  # most of a small call's maps
            self.check()
            return [work(items[0])]

        def checked(item: Item) -> Output:
            self.check()
            return work(item)

        outputs: list[Output] = []
        with ExitStack() as stack:
            results: Iterator[Output] = map(checked, items)
            if min(self.threads, len(items)) > 1:
                executor = ThreadPoolExecutor(self.threads, "querypick-block")
                stack.callback(executor.shutdown, cancel_futures=True)
                results = executor.map(checked, items)
            for output in results:
                outputs.append(output)
                if stage is not None:
                    self.report(stage, len(outputs), len(items))
        return outputs


def _entropy(seed: int, purpose: str) -> np.random.SeedSequence:
    return np.random.SeedSequence([seed % 2**64, zlib.crc32(purpose.encode())])


@lru_cache(64)
def _start(seed: int, purpose: str) -> np.uint64:
    return np.uint64(_entropy(seed, purpose).generate_state(1, np.uint64)[0])


class _BlasLimit:
    """Holds BLAS at one thread while any selection runs, and then gives the setting back.

    `Run.map` spreads whole blocks over the cores instead. That also parallelises the reductions, and
    makes a reply the same to the last bit on machines with different core counts.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()
        self._controller = cache(ThreadpoolController)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(self._controller().limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


single_threaded_blas = _BlasLimit()
