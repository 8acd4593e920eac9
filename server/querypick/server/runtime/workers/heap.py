"""What a process keeps of the memory that it has freed."""

import ctypes
import gc
import sys
import time

import psutil

from querypick.v1.sizes import MIB

_WEIGHING_SECONDS = 0.05
_UNTRIMMED_BYTES = 64 * MIB  # freed memory up to this is kept, since the next call would ask for it again


def reuse_buffers() -> None:
    """Until it has freed a block this large, glibc maps each chunk's buffers afresh, at twice the cost."""
    bytes(30 * MIB)


class Heap:
    """Weighs this process between calls, and gives back what a large one has freed."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._at_start, self._grown, self._weighed = self._resident(), 0, time.monotonic()

    def growth(self) -> int:
        if time.monotonic() - self._weighed > _WEIGHING_SECONDS:
            if self._resident() - self._at_start > _UNTRIMMED_BYTES:
                gc.collect()
                if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
                    trim(0)
            self._grown, self._weighed = max(self._resident() - self._at_start, 0), time.monotonic()
        return self._grown

    def _resident(self) -> int:
        memory = self._process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
