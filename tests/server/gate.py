"""Makes a selection wait, hang, fail or die, by its seed, in this process or in a server's worker."""

import ctypes
import os
import resource
import signal
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from querypick.server.core import job
from querypick.server.runtime.workers import worker


class Gate:
    """A folder, which processes can share. A selection that waits there has a file named for its process."""

    HELD = 777  # until the gate is opened or the call is cancelled
    STUCK = 778  # in C, with the GIL, for ever
    BROKEN = 779
    SEGFAULT = 780
    WARNING = 781
    LEAK = 782

    def __init__(self, folder):
        self.folder = Path(folder)

    @property
    def inside(self):
        """The process of each selection that waits."""
        return [int(path.stem) for path in self.folder.glob("*.inside")]

    @property
    def threads(self):
        """What each selection that came to wait was allowed."""
        return sorted(int(path.suffix[1:]) for path in self.folder.glob("threads-*"))

    @property
    def opened(self):
        return self

    def set(self):
        (self.folder / "opened").touch()

    def select(self, select, query, run, prepare):
        if run.seed == self.HELD:
            with self._entered(run):
                while not (self.folder / "opened").exists():
                    run.check()
                    time.sleep(0.005)
        elif run.seed == self.STUCK:
            with self._entered(run):
                ctypes.PyDLL(None).sleep(600)
        elif run.seed == self.BROKEN:
            raise KeyError("private")
        elif run.seed == self.SEGFAULT:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.raise_signal(signal.SIGSEGV)
        elif run.seed == self.WARNING:
            warnings.warn("private", RuntimeWarning, stacklevel=1)
        elif run.seed == self.LEAK:
            self.leaked = b"x" * 200 * 2**20
        return select(query, run, prepare)

    @contextmanager
    def _entered(self, run):
        (self.folder / f"threads-{os.getpid()}.{run.threads}").touch()
        (mark := self.folder / f"{os.getpid()}.inside").touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)


def gated_worker(*arguments):
    job.select = partial(Gate(os.environ["GATE_FOLDER"]).select, job.select)
    worker.main(*arguments)
