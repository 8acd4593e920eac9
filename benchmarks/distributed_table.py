"""Selects from and labels a table with text that is several times the size of the workers' memory.

    python -m benchmarks.distributed_table DATA [--gigabytes 3.65] [--characters 50000]

A row has an id, a document, two numbers, a category and a date. A document strings AG News stories together.
Each story is of the row's class with the chance `--on-topic`, and else of any class. The table is written to
a temporary folder and removed. QUERYPICK_EMBEDDING_MODEL chooses the encoder. Needs Linux, for the peaks.
"""

import argparse
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from distributed import Client

from benchmarks.distributed_cluster import loopback_cluster
from benchmarks.distributed_scale import WORKERS, cpu_seconds
from benchmarks.markdown import print_table
from benchmarks.server_process import peak_bytes, reset_peak
from querypick.distributed import predict, select

FILE_BYTES = 40e6
HEADINGS = [
    "Step",
    "Encoder",
    "Cluster CPU s",
    "Caller CPU s",
    "Worker MB",
    "Caller MB",
    "Restarts",
    "Accuracy",
]


def write_table(folder: Path, options: argparse.Namespace) -> tuple[np.ndarray, int]:
    """Returns every row's true class, and the table's size in memory."""
    rng = np.random.default_rng(0)
    news = pd.read_csv(options.data / "text/ag_news.csv").sort_values("label", kind="stable")
    classes, starts, counts = np.unique(news["label"].astype(str), return_index=True, return_counts=True)
    stories = pa.array(news["text"].tolist())
    length = max(1, round(options.characters / news["text"].str.len().mean()))
    files = int(np.ceil(options.gigabytes * 1e9 / FILE_BYTES))
    rows = int(options.gigabytes * 1e9 / files / options.characters)
    truth, size = rng.integers(len(classes), size=files * rows), 0
    is_labeled = rng.permutation(len(truth)) < options.labels
    for ids in np.arange(len(truth)).reshape(files, rows):
        others = rng.integers(len(classes), size=(rows, length))
        topics = np.where(rng.random((rows, length)) < options.on_topic, truth[ids, None], others).ravel()
        drawn = stories.take(starts[topics] + rng.integers(counts[topics]))
        table = pa.table(
            {
                "id": ids,
                "document": pc.binary_join(
                    pa.ListArray.from_arrays(length * np.arange(rows + 1), drawn), " "
                ),
                "views": pa.array(rng.lognormal(5, 1, rows), mask=rng.random(rows) < 0.05),
                "rating": rng.normal(3, 1, rows),
                "region": rng.choice(["north", "south", "east", "west"], rows),
                "published": np.datetime64("2020-01-01") + rng.integers(1500, size=rows),
                "label": pa.array(classes[truth[ids]], mask=~is_labeled[ids]),
            }
        )
        size += table.nbytes
        pq.write_table(table, folder / f"part-{ids[0] // rows}.parquet")
    return classes[truth], size


def call(address: str, step: str, pool: Path, out: Path) -> tuple[str, float, int]:
    """The encoder, the caller's CPU seconds, and its peak memory."""
    with Client(address):
        started, encoder, named = (
            time.process_time(),
            "",
            {"label": "label", "ids": "id", "cache_dir": "none"},
        )
        if step == "select":
            picks = select(pool, batch_size=100, **named)
            if len(set(picks.ids)) != 100:
                raise RuntimeError(f"select returned {len(set(picks.ids))} distinct rows")
            encoder = picks.encoder
        elif step == "predict":
            encoder = predict(pool, out=out, **named).encoder
        else:
            dd.read_parquet(pool).to_parquet(out, write_index=False)
        return encoder, time.process_time() - started, peak_bytes(os.getpid())


def measure(client: Client, step: str, pool: Path, truth: np.ndarray) -> list[str]:
    workers, out = set(client.run(os.getpid).values()), pool.with_name(step)
    for pid in workers:
        reset_peak(pid)
    before = cpu_seconds([*workers, os.getpid()])  # the scheduler runs in this process
    with ProcessPoolExecutor(1, get_context("spawn")) as caller:
        encoder, caller_cpu, caller_peak = caller.submit(
            call, client.scheduler.address, step, pool, out
        ).result()
    if restarts := len(workers - set(client.run(os.getpid).values())):
        return [
            step,
            encoder,
            "",
            f"{caller_cpu:.0f}",
            "over the limit",
            f"{caller_peak / 1e6:.0f}",
            restarts,
            "",
        ]
    times = [f"{seconds:.0f}" for seconds in (cpu_seconds([*workers, os.getpid()]) - before, caller_cpu)]
    peaks = [f"{peak / 1e6:.0f}" for peak in (max(map(peak_bytes, workers)), caller_peak)]
    return [step, encoder, *times, *peaks, restarts, accuracy(out, truth) if step == "predict" else ""]


def measure_steps(pool: Path, truth: np.ndarray, options: argparse.Namespace) -> Iterator[list[str]]:
    for is_floor, steps in groupby(options.steps, "floor".__eq__):
        with loopback_cluster(WORKERS, 0 if is_floor else f"{options.worker_megabytes}MB") as client:
            client.run(repr, dd.read_parquet if is_floor else select)  # imported before the clock starts
            yield from (measure(client, step, pool, truth) for step in steps)


def accuracy(folder: Path, truth: np.ndarray) -> str:
    written = pd.read_parquet(folder)
    if written["id"].tolist() != list(range(len(truth))):
        raise RuntimeError("not every row was written once")
    return f"{(written['label'] == truth)[written['querypick_source'] == 'model'].mean():.1%}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds text/ag_news.csv")
    parser.add_argument("--steps", nargs="+", default=["select", "predict", "floor"])
    parser.add_argument("--gigabytes", type=float, default=3.65, help="of text")
    parser.add_argument("--characters", type=int, default=50_000, help="in a document")
    parser.add_argument("--on-topic", type=float, default=0.5)
    parser.add_argument("--labels", type=int, default=300)
    parser.add_argument("--worker-megabytes", type=int, default=600, help="each worker's memory limit")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    with TemporaryDirectory() as scratch:
        (pool := Path(scratch, "pool")).mkdir()
        truth, size = write_table(pool, options)
        times = size / (WORKERS * options.worker_megabytes * 1e6)
        print_table(
            f"{len(truth):,} rows, {size / 1e9:.2f} GB in memory: {times:.2f} times {WORKERS} workers of "
            f"{options.worker_megabytes} MB. The floor is Dask reading and writing it, with no memory limit.",
            HEADINGS,
            measure_steps(pool, truth, options),
        )


if __name__ == "__main__":
    main()
