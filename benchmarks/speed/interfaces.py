"""Every feature through every interface, each beside its floor, worst first.

python -m benchmarks.speed.interfaces [--parts engine,command] [--sizes small]

The floor of the engine is a scikit-learn script that fits like models and scores the same rows. The floor of
an interface is the engine's call, plus moving or parsing the bytes with a fast library. Interfaces are timed
with logistic regression, which hides least of their cost. A goal's round is its first, after earlier labels.
The connector talks to the tests' Label Studio in this process, whose own time is taken off.
"""

import argparse
import base64
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import dask.array as da
import distributed
import httpx
import numpy as np
import orjson
import psutil
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import querypick.distributed
from benchmarks import table_speed
from benchmarks.markdown import print_table
from benchmarks.server_process import WITH_HTTP, cpu_seconds, serving
from benchmarks.speed.measuring import without_blas_overrides
from benchmarks.speed.workload import gaussians
from querypick import engine
from querypick.client import Client, Complete, Find
from querypick.engine.goals import complete, find
from querypick.strategies.registry import make_strategy
from querypick.strategies.run import Run, single_threaded_blas
from tests.label_studio.fake import FakeLabelStudio
from tests.label_studio.people import Project, label_config, make_items

LEAST_SECONDS = 0.4  # other processes' CPU time is known to 10 ms, so quick work is repeated
BATCH, CLASSES = 25, 6
Seconds = NDArray[np.float64]  # of CPU over all processes, and of the clock
Rows = Iterator[tuple[str, Seconds, Seconds]]  # a name, our time and the floor's


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    labels: int
    reviewed: int
    tasks: int


@dataclass(frozen=True)
class Feature:
    call: str
    command: str
    engine_goal: Any = None
    goal: Complete | Find | None = None
    json_goal: dict[str, Any] | None = None


SIZES = {"small": Size(1500, 24, 90, 300, 300), "large": Size(120_000, 72, 700, 2500, 10_000)}
FEATURES = {
    "select": Feature("select", "select"),
    "Complete": Feature(
        "select", "select --max-error 0.05", complete.Complete(), Complete(0.05), {"complete": {}}
    ),
    "Find": Feature(
        "select", "select --find high", find.Find(wanted="0"), Find("0"), {"find": {"wanted": "0"}}
    ),
    "predict": Feature("predict", "predict --out {folder}/out.csv"),
    "review": Feature("review", "review"),
}
METHODS = {"select": "SelectQueries", "predict": "Predict", "review": "Review"}


def now() -> Seconds:
    return np.array([time.process_time(), time.perf_counter()])


def children_cpu() -> float:
    return sum(os.times()[2:4]) + sum(cpu_seconds(child.pid) for child in psutil.Process().children())


def timed(work: Callable[[], object], *, warm: bool = True) -> Seconds:
    """The mean of some runs, after one that warms up."""
    if warm:
        work()
    others, start, count = children_cpu(), now(), 0
    while (spent := now() - start)[1] < LEAST_SECONDS:
        work()
        count += 1
    return (spent + np.array([children_cpu() - others, 0])) / count


@dataclass(frozen=True)
class Case:
    feature: Feature
    matrices: dict[str, NDArray[np.float32]]
    labels: list[str]

    def in_engine(self, classifier: Any = "logistic") -> object:
        query = engine.Query(
            **self.matrices,
            labels=np.array(self.labels, np.intp),
            classes=[str(code) for code in range(CLASSES)],
            strategy=make_strategy("auto"),
            goal=self.feature.engine_goal,
            classifier=classifier,
            batch_size=BATCH,
        )
        return getattr(engine, self.feature.call)(query, Run())

    def in_scikit_learn(self, classifier: str) -> object:
        """Takes the least sure rows. For the default model, it has each kind of member but the graph."""
        labeled, codes = self.matrices["labeled"], np.array(self.labels, np.intp)
        models = [(LogisticRegression(), codes, "predict_proba")]
        if classifier == "auto":
            models += [
                (KernelRidge(kernel="rbf"), np.eye(CLASSES, dtype=np.float32)[codes], "predict"),
                (ExtraTreesClassifier(40), codes, "predict_proba"),
            ]
        with single_threaded_blas():  # more threads would add to the floor's CPU time
            scores = sum(
                cross_val_predict(model, labeled, targets, method=method)
                if self.feature.call == "review"
                else getattr(model.fit(labeled, targets), method)(self.matrices["unlabeled"])
                for model, targets, method in models
            )
        return np.argsort(np.max(scores, axis=1))[:BATCH]

    def through(self, client: Client) -> object:
        more = {"batch_size": BATCH, "goal": self.feature.goal} if self.feature.call == "select" else {}
        call = getattr(client, self.feature.call)
        return call(**self.matrices, labels=self.labels, classifier="logistic", **more)

    def body(self) -> bytes:
        request = {
            name: {
                "dense": {
                    "shape": rows.shape,
                    "dtype": "DTYPE_FLOAT32",
                    "data": base64.b64encode(rows).decode(),
                }
            }
            for name, rows in self.matrices.items()
        }
        more = {"batchSize": BATCH, "goal": self.feature.json_goal} if self.feature.call == "select" else {}
        return orjson.dumps(request | more | {"labels": self.labels, "classifier": "CLASSIFIER_LOGISTIC"})


def cases(size: Size) -> dict[str, Case]:
    pool = gaussians(size.rows, size.columns, CLASSES, size.reviewed)
    labels = pool.labels.astype(str).tolist()
    some = {"unlabeled": pool.unlabeled, "labeled": pool.labeled[: size.labels]}
    return {
        name: Case(feature, {"labeled": pool.labeled}, labels)
        if feature.call == "review"
        else Case(feature, some, labels[: size.labels])
        for name, feature in FEATURES.items()
    }


def in_engine(size: Size) -> Rows:
    for name, case in cases(size).items():
        for classifier, model in (("logistic", "logistic"), ("auto", "default model")):
            if (name, classifier) != ("Find", "auto"):  # it has one model of its own
                ours, floor = (partial(work, classifier) for work in (case.in_engine, case.in_scikit_learn))
                yield f"{name}, {model}", timed(ours), timed(floor)


def in_process(size: Size) -> Rows:
    with Client.local() as client:
        for name, case in cases(size).items():
            copying = timed(lambda case=case: [rows.copy() for rows in case.matrices.values()])
            yield name, timed(partial(case.through, client)), timed(case.in_engine) + copying


@contextmanager
def bare_socket() -> Iterator[Callable[[bytes], object]]:
    """Sends bytes to another thread over loopback, and waits for its word."""

    def answer() -> None:
        with listener.accept()[0] as caller:
            while length := int.from_bytes(caller.recv(8, socket.MSG_WAITALL)):
                caller.recv(length, socket.MSG_WAITALL)
                caller.sendall(b".")

    def send(data: bytes) -> None:
        link.sendall(len(data).to_bytes(8))
        link.sendall(data)
        link.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        with socket.create_connection(listener.getsockname()) as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield send


def over_grpc(size: Size) -> Rows:
    with bare_socket() as send, serving() as server, Client(server.address) as client:
        for name, case in cases(size).items():
            moving = timed(partial(send, b"".join(case.matrices.values())))
            yield name, timed(partial(case.through, client)), timed(case.in_engine) + moving


def over_http(size: Size) -> Rows:
    def post(case: Case) -> Any:
        reply = client.post(METHODS[case.feature.call], content=case.body())
        return orjson.loads(reply.raise_for_status().content)

    def move(case: Case, reply: Any) -> None:
        send(body := case.body())
        request = orjson.loads(body)
        for name in case.matrices:
            base64.b64decode(request[name]["dense"]["data"])
        orjson.loads(orjson.dumps(reply))

    with bare_socket() as send, serving(*WITH_HTTP, "--max-message-mb", "64") as server:
        url = f"http://{server.http_address}/querypick.v1.QuerySelectionService/"
        headers = {"Content-Type": "application/json"}
        with httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client:
            for name, case in cases(size).items():
                moving = timed(partial(move, case, post(case)))
                yield name, timed(partial(post, case), warm=False), timed(case.in_engine) + moving


def by_command(size: Size) -> Rows:
    """Beside a script in which pandas only reads and writes the file. Both start afresh."""

    def run(*arguments: str) -> Seconds:
        return timed(partial(table_speed.cpu_seconds, arguments), warm=False)

    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table.csv"
        table_speed.mixed(size.rows, 4, (5, 19)).to_csv(path, index=False)
        floor = run(
            "-c", f"import pandas as pd; pd.read_csv({path!r}).to_csv({path + '.copy'!r}, index=False)"
        )
        commands = {name: feature.command for name, feature in FEATURES.items()}
        for name, command in (commands | {"select --ranked": "select --ranked {folder}/ranked.csv"}).items():
            sheets = (
                []
                if FEATURES.get(name, FEATURES["select"]).goal is None
                else ["--filled", f"{folder}/{name}"]
            )
            options = [path, "--label", "label", "--id", "id", "--classifier", "logistic", "--quiet", *sheets]
            yield name, run(*table_speed.START, *command.format(folder=folder).split(), *options), floor


def by_connector(size: Size) -> Rows:
    """A first round on short texts, beside the SDK's call and orjson on all that was exchanged."""
    items, known = make_items(size.tasks), size.tasks // 20
    texts, labels = [item["text"] for item in items], [item["answer"] for item in items[:known]]
    fake, bodies, own = FakeLabelStudio(), [], np.zeros(2)
    fake.page_cap = size.tasks

    def answer(request: httpx.Request) -> httpx.Response:
        start, response = now(), fake(request)
        bodies.extend(filter(None, [request.content, response.content]))
        own[:] += now() - start
        return response

    studio = SimpleNamespace(
        url="http://127.0.0.1:8080",
        transport=httpx.MockTransport(answer),
        legacy_token=lambda _: "legacy-token-of-user-1",
    )
    with Client.local(embedding_model="tfidf") as client:
        project = Project(studio, client, items, label_config(), {})
        for task in list(project.items)[:known]:
            project.annotate(task)
        selecting = timed(partial(client.select, texts[known:], texts[:known], labels, batch_size=BATCH))
        bodies.clear()
        start = now() - own
        project.sync(queue_size=BATCH)
        yield "select", now() - own - start, selecting + timed(lambda: list(map(orjson.loads, bodies)))


def on_dask(size: Size) -> Rows:
    """Two workers that hold the pool already, beside the engine and one empty pass over the chunks."""
    case = cases(size)["select"]
    cluster = distributed.LocalCluster(2, 1, processes=True, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        pool = client.persist(da.from_array(case.matrices["unlabeled"], (-(-size.rows // 4), -1)))
        select = partial(querypick.distributed.select, pool, case.matrices["labeled"], case.labels)
        ours = timed(partial(select, client=client, batch_size=BATCH, classifier="logistic"))
        passing = timed(pool[:, 0].sum().compute)
    yield "select", ours, timed(case.in_engine) + passing


PARTS = {
    "engine": in_engine,
    "local": in_process,
    "gRPC": over_grpc,
    "HTTP": over_http,
    "command": by_command,
    "connector": by_connector,
    "Dask": on_dask,
}


def main() -> None:
    without_blas_overrides()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--sizes", default=",".join(SIZES))
    given = parser.parse_args()
    rows = [
        (ours / floor, [part, name, size, *(f"{1000 * time:,.0f}" for time in (*ours, *floor))])
        for part in given.parts.split(",")
        for size in given.sizes.split(",")
        for name, ours, floor in PARTS[part](SIZES[size])
    ]
    rows.sort(key=lambda row: -row[0][0])
    print_table(
        "Milliseconds, and ratios to the floor",
        [
            "Interface",
            "Feature",
            "Input",
            "CPU",
            "Wall",
            "Floor, CPU",
            "Floor, wall",
            "Ratio, CPU",
            "Ratio, wall",
        ],
        ([*cells, *(f"{ratio:.1f}" for ratio in ratios)] for ratios, cells in rows),
    )


if __name__ == "__main__":
    main()
