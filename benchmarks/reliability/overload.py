"""16 clients, half at each door, send more heavy work than fits, and then deadlines cut each kind short.

The server gets the memory budget that it would choose in a container of 2 GiB, and must peak below that.
"""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from grpc import StatusCode

from benchmarks.reliability import work
from benchmarks.reliability.checking import Finding, conclude
from benchmarks.reliability.doors import Json, Request, Select, calling
from benchmarks.reliability.watching import probing, seconds_until_idle
from benchmarks.server_process import WITH_HTTP, ServerProcess, serving
from querypick.client import QueryPickError
from querypick.server.core.capacity import default_budget
from querypick.v1.sizes import MIB

CAP = 2048 * MIB
CLIENTS = 16
LONGEST_FLOOD = 300
SHARED_DEADLINE = 8
DEADLINES = (1.5, 4.0)
RIGHT, LATE = "right reply", "deadline"
BUSY = ("max_jobs", "max_memory_mb")  # with a retry hint

Case = tuple[Request, str]  # a request, and the fingerprint of its right reply


def heavy_work() -> dict[str, work.Arguments]:
    return {
        "large pool": work.numbers(400_000, 256, 200, batch_size=50),
        "usbf": work.numbers(25_000, 128, 1_000, 10, strategy="usbf", score_pool=True),
        "forest": work.numbers(20_000, 32, 2_000, strategy="entropy", classifier="forest"),
        "svm": work.numbers(20_000, 256, 20_000, 20, strategy="margin", classifier="svm"),
        "convex solver": work.numbers(20_000, 64, 200, strategy="bhattacharyya", params={"solver": "convex"}),
        "text": work.texts(2_000, 30, 100),
    }


def heavy_json() -> dict[str, Json]:
    """The first two bodies are near the limit on their size."""
    grpc = heavy_work()
    return {
        "long list": Json.of(work.numbers(12_000, 64, 200, batch_size=50), spelled_out=True),
        "usbf": Json.of(work.numbers(22_000, 128, 1_000, 10, strategy="usbf", score_pool=True)),
        "forest": Json.of(grpc["forest"], spelled_out=True),
        "text": Json.of(grpc["text"]),
    }


def endless_work() -> dict[str, Request]:
    """Each takes far longer than its deadline."""
    refits = {"solver": "convex", "references": 4096, "model": "kernel_least_squares"}
    convex = work.numbers(2_000, 16, 100, strategy="bhattacharyya", params=refits, batch_size=50)
    return {
        "usbf": work.numbers(
            200_000, 128, 1_000, 10, strategy="usbf", params={"exact": True}, score_pool=True
        ),
        "forest": work.numbers(1_000, 512, 10_000, 10, strategy="entropy", classifier="forest"),
        "svm": work.numbers(1_000, 128, 60_000, 500, strategy="margin", classifier="svm"),
        "convex solver": convex,
        "text": work.texts(60_000, 60, 100),
        "convex solver over HTTP": Json.of(convex),
        "text over HTTP": Json.of(work.texts(35_000, 60, 100)),
    }


def attempt(select: Select, request: Request, expected: str | None, deadline: float) -> str:
    try:
        reply = select(request, deadline - time.monotonic())
    except QueryPickError as error:
        if error.retry_after is not None:
            time.sleep(error.retry_after)
            return str(error.limit)
        return LATE if error.code is StatusCode.DEADLINE_EXCEEDED and not error.limit else str(error)
    return RIGHT if reply == expected else "unexpected reply"


def persist(server: ServerProcess, case: Case, deadline: float, until: tuple[str, ...]) -> Counter[str]:
    """Repeats a call until it ends in one of `until`. The SDK's retries are off, so each refusal is seen."""
    ends: Counter[str] = Counter()
    with calling(server) as select:
        while not any(ends[end] for end in until) and time.monotonic() < deadline:
            ends[attempt(select, *case, deadline)] += 1
    return ends


def flood(server: ServerProcess, heavy: list[Case], small: list[Case]) -> list[Finding]:
    """Every client calls until it is served, while a bystander sends small calls to each door."""
    deadline, bystander = time.monotonic() + LONGEST_FLOOD, Counter[str]()
    with ThreadPoolExecutor(CLIENTS) as threads, calling(server) as select:
        calls = [threads.submit(persist, server, case, deadline, (RIGHT,)) for case in heavy]
        while wait(calls, timeout=0.5).not_done:
            bystander.update(attempt(select, *case, deadline) for case in small)
    ends = sum((call.result() for call in calls), Counter[str]())
    served, refused = ends.pop(RIGHT, 0), sum(ends.pop(limit, 0) for limit in BUSY)
    over_http = sum(
        call.result()[limit]
        for call, (request, _) in zip(calls, heavy, strict=True)
        if isinstance(request, Json)
        for limit in BUSY
    )
    return [
        Finding("Clients that got a quiet server's reply", f"{served} of {CLIENTS}", served == CLIENTS),
        Finding("Refusals on the way, each with a retry hint", refused, refused > 0),
        Finding("Of those, over HTTP", over_http),
        Finding("Calls that ended otherwise", dict(ends) or 0, not ends),
        Finding(
            "A bystander's small calls that were served",
            f"{bystander[RIGHT]} of {bystander.total()}",
            set(bystander) == {RIGHT},
        ),
        Finding("How its others ended", {end: n for end, n in bystander.items() if end != RIGHT} or "none"),
        Finding("Time until all were served", f"{time.monotonic() - deadline + LONGEST_FLOOD:.0f} s"),
    ]


def flood_until_deadline(server: ServerProcess, heavy: list[Case]) -> list[Finding]:
    """All clients share one deadline, which finds calls running, uploading and waiting."""
    deadline = time.monotonic() + SHARED_DEADLINE
    with ThreadPoolExecutor(CLIENTS) as threads:
        calls = [threads.submit(persist, server, case, deadline, (LATE,)) for case in heavy]
        idle = seconds_until_idle(server.process.pid, deadline)
    ends = sum((call.result() for call in calls), Counter[str]())
    faults = {end: count for end, count in ends.items() if end not in (RIGHT, *BUSY, LATE)}
    return [
        Finding("Calls cut by a shared deadline", faults or ends[LATE], ends[LATE] > 0 and not faults),
        Finding("Idle after that deadline", f"{idle:.2f} s", idle <= 1),
    ]


def cut_short(server: ServerProcess, name: str, request: Request, seconds: float) -> Finding:
    with calling(server) as select, ThreadPoolExecutor(1) as thread:
        deadline = time.monotonic() + seconds
        end = thread.submit(attempt, select, request, None, deadline)
        idle = seconds_until_idle(server.process.pid, deadline)
    what = f"Idle after {name} is cut at {seconds} s"
    if end.result() != LATE:
        return Finding(what, f"not cut: {end.result()}", False)
    return Finding(what, f"{idle:.2f} s", idle <= 1)


def main() -> None:
    little = work.numbers(1_000, 20, 50)
    with serving(*WITH_HTTP) as quiet, calling(quiet) as select:
        over_grpc, over_http, small = (
            [(request, select(request, LONGEST_FLOOD)) for request in requests]
            for requests in (heavy_work().values(), heavy_json().values(), [little, Json.of(little)])
        )
    pairs = zip(itertools.cycle(over_grpc), itertools.cycle(over_http))
    heavy = [case for pair in itertools.islice(pairs, CLIENTS // 2) for case in pair]

    with serving(*WITH_HTTP, "--max-memory-mb", str(default_budget(CAP) // MIB)) as server:
        with probing(server) as samples:
            findings = flood(server, heavy, small) + flood_until_deadline(server, heavy)
            for (name, request), seconds in itertools.product(endless_work().items(), DEADLINES):
                findings.append(cut_short(server, name, request, seconds))
        alive = server.process.poll() is None

    peak = int(max(samples.pop("memory")))
    for door, health in samples.items():
        latency = f"{1000 * np.median(health):.0f} ms, {1000 * max(health):.0f} ms"
        what = f"Median and slowest of {len(health)} health checks over {door}"
        findings.append(Finding(what, latency, max(health) <= 1))
    findings += [
        Finding("Most memory seen, workers included", f"{peak // MIB:,} of {CAP // MIB:,} MiB", peak <= CAP),
        Finding("The server still runs", alive, alive),
    ]
    conclude("Overload", findings)


if __name__ == "__main__":
    main()
