"""A Dask cluster of worker processes that listens on loopback alone."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import dask
from distributed import Client, LocalCluster

SETTINGS = {
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    # Dask's setting hands every freed array back to the system, and the page faults double a pass's time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # Dask's watch on itself takes a tenth of a core in each process, which would blur CPU times.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}


@contextmanager
def loopback_cluster(workers: int = 2, memory_limit: str | int = 0) -> Iterator[Client]:
    """Workers never spill to disk, so whatever they finish did fit within `memory_limit`."""
    with (
        TemporaryDirectory() as scratch,
        dask.config.set({**SETTINGS, "temporary-directory": scratch}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=memory_limit,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class InProcess:
    """Stands in for a client, and runs the same graphs in this thread."""

    status = "running"

    def get(self, graph: dict, keys: list, sync: bool) -> list["_Finished"]:
        return [_Finished(*done) for done in zip(keys, dask.get(graph, keys), strict=True)]


class _Finished(Future):
    status = "finished"

    def __init__(self, key: object, value: object) -> None:
        super().__init__()
        self.key = key
        self.set_result(value)

    def release(self) -> None:
        """There is no scheduler to tell."""
