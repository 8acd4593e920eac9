"""A worker process: it decodes, computes and encodes one call at a time."""

import copy
import importlib
import math
import mmap
import os
import socket
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from querypick.common.errors import Cancelled, InvalidInput, LimitExceeded, Refusal
from querypick.features.encoders import hosting
from querypick.server.core.cost import reply_bytes
from querypick.server.core.handler import Handler
from querypick.server.core.job import Job
from querypick.server.core.reply import Reply
from querypick.server.runtime.methods import METHODS, Method, strategy_of
from querypick.server.runtime.workers import messages
from querypick.server.runtime.workers.heap import Heap, reuse_buffers
from querypick.server.runtime.workers.messages import Channel, Crashed, Done, Need, Part, Progress, Start
from querypick.server.runtime.workers.model_host import Address, HostClient
from querypick.server.settings import ServerSettings, SettingsError
from querypick.strategies.run import single_threaded_blas
from querypick.v1 import fields
from querypick.v1 import service_pb2 as pb
from querypick.v1.sizes import MIB

_PROGRESS_SECONDS = 0.1


def preload() -> None:
    """What every worker would otherwise do in its first call."""
    for module in ("pandas", "pyarrow.compute", "sklearn.tree", "sklearn.feature_extraction.text"):
        importlib.import_module(module)

    with single_threaded_blas():  # finds the libraries
        pass


def main(
    connection: socket.socket,
    lifeline: socket.socket,
    settings: ServerSettings,
    host: Address,
    has_window: bool,
) -> None:
    """Say what the capacity is, or why the settings cannot work, and then serve until the front has gone."""
    channel, stops = Channel(connection, _window(lifeline) if has_window else None), _Stops(lifeline)
    warned = _collect_warnings()
    hosting.use(HostClient(host))
    try:
        handler = Handler(settings)
    except SettingsError as problem:
        channel.send(problem)
        return
    reuse_buffers()
    heap = Heap()
    channel.send(handler.capacity)
    with single_threaded_blas():  # once, and not for each call
        while True:
            call = _Call(handler, channel, stops)
            error, reply = call.serve()
            strategy, facts = call.strategy, call.close()
            channel.send(Done(error, strategy, facts, warned, heap.growth()), reply)
            warned.clear()


class _Call:
    """The worker's side of one call."""

    def __init__(self, handler: Handler, channel: Channel, stops: "_Stops") -> None:
        self._handler, self._channel, self._stops = handler, channel, stops
        start: Start
        start, self._first = channel.receive()
        self._method, self._codec, self._grant = METHODS[start.method], start.codec, start.grant
        stops.earlier = start.earlier_stops
        self._job: Job | None = None
        self._reported = ("", -math.inf)
        self.strategy: str | None = None

    def serve(self) -> tuple[Exception | None, bytes]:
        """The error, or else the reply if that is unary."""
        try:
            return None, self._serve(self._method)
        except (Refusal, Cancelled) as error:
            return copy.copy(error), b""  # without the frames, which hold the call's arrays
        except MemoryError:
            return LimitExceeded("max_memory_mb", "the server ran out of memory during this call"), b""
        except Exception as error:
            return Crashed.of(error), b""

    def close(self) -> dict[str, object]:
        """Let go of the call's data, and give its size for the log."""
        job, self._job = self._job, None
        if job is None:
            return {}
        facts: dict[str, object] = {
            "rows": job.upload.rows,
            "labeled_rows": job.upload.labeled_rows,
            "classes": job.upload.class_count,
            "batch_size": job.query.batch_size,
            "estimated_mb": round(job.claim.memory / MIB),
        }
        job.upload.clear()
        return facts

    def _serve(self, method: Method) -> bytes:
        if method.call is None:
            self._decode_first()
            return self._encode(self._handler.strategies)
        job = self._open(method.call)
        if method.streams:
            self._admit(job)
            while self._read_chunk(job):
                self._admit(job)
            job.finish()
            self._report("starting", 0, 1)
            for part in self._compute(job).parts():
                if self._stops.is_set():
                    raise Cancelled
                self._channel.send(Part(), self._encode(part))
            return b""
        job.finish()
        self._check_unary_size(reply_bytes(job.upload, job.query), method.call)
        self._admit(job)
        response = self._compute(job).whole()
        self._check_unary_size(response.ByteSize(), method.call)
        return self._encode(response)

    def _check_unary_size(self, size: int, kind: fields.Call) -> None:
        if size > (most := self._codec.most_reply_bytes):
            raise LimitExceeded(
                "unary_reply_size",
                f"the reply would be about {size / MIB:.1f} MiB, and clients refuse more than {most // MIB}; "
                f"call Stream{fields.METHOD_NAMES[kind]} over gRPC",
            )

    def _decode_first(self) -> Any:
        raw, self._first = self._first, b""
        return self._codec.decode(raw, self._method.request)

    def _encode(self, message: Message) -> bytes:
        raw: bytes = self._codec.encode(message)
        return raw

    def _open(self, kind: fields.Call) -> Job:
        request = self._decode_first()
        if self._method.streams:
            if not request.HasField("start"):
                raise InvalidInput("start", "must be the first message of the stream")
            request = request.start
        self.strategy = strategy_of(request) or "auto"
        self._job = self._handler.open(request, messages.WORKER_BYTES, kind, self._codec.reply_copies)
        self._job.add(request)
        return self._job

    def _read_chunk(self, job: Job) -> bool:
        incoming, raw = self._ask(messages.Read())
        if not incoming.exists:
            raise InvalidInput("end", "the upload stopped before its `end` message, so data may be missing")
        message = self._codec.decode(raw, pb.StreamSelectQueriesRequest)
        if message.HasField("chunk"):
            job.add(message.chunk)
        elif not message.HasField("end"):
            raise InvalidInput("chunk", "only `chunk` and `end` may follow `start`")
        return bool(message.HasField("chunk"))

    def _admit(self, job: Job) -> None:
        """Most small calls fit in what they came with, and so need no word from the front."""
        held, claim = self._grant.claim, job.claim
        if claim.memory > held.memory or not (held.large or claim.lane == held.lane):
            self._grant = self._ask(Need(claim, job.upload.memory_in_use + messages.WORKER_BYTES))[0]

    def _compute(self, job: Job) -> Reply:
        def make_room() -> None:  # a call that is running stays in its lane
            claim = replace(self._grant.claim, memory=job.claim.memory)
            self._grant = self._ask(Need(claim, self._grant.claim.memory))[0]

        on_progress = self._report if self._method.streams else None
        return self._handler.run(job, self._stops, on_progress, make_room, self._grant.threads)

    def _report(self, stage: str, done: int, total: int) -> None:
        now, (last_stage, last_time) = time.monotonic(), self._reported
        if stage != last_stage or done == total or now - last_time >= _PROGRESS_SECONDS:
            self._reported = stage, now
            self._channel.send(Progress(stage, int(done), int(total)))

    def _ask(self, question: object) -> tuple[Any, bytes]:
        self._channel.send(question)
        answer = self._channel.receive()
        if isinstance(answer[0], messages.Stop):
            raise Cancelled
        return answer


class _Stops(threading.Event):
    """Set once the front has stopped the current call, by a byte on the lifeline, whose end is the process's.

    The bytes are counted, since one may come only after the call that it was meant for has ended.
    """

    def __init__(self, lifeline: socket.socket) -> None:
        super().__init__()
        self.earlier = self._received = 0
        threading.Thread(target=self._listen, args=(lifeline,), daemon=True).start()

    def is_set(self) -> bool:
        return self._received > self.earlier

    def _listen(self, lifeline: socket.socket) -> None:
        with suppress(OSError):
            while lifeline.recv(1):
                self._received += 1
        os._exit(0)


def _window(lifeline: socket.socket) -> mmap.mmap:
    descriptor = socket.recv_fds(lifeline, 1, 1)[1][0]
    with os.fdopen(descriptor, "rb"):
        return mmap.mmap(descriptor, messages.WINDOW_BYTES, access=mmap.ACCESS_READ)


def _collect_warnings() -> list[dict[str, object]]:
    """The libraries' warnings from now on, without their text, which may quote a caller's data."""
    warned: list[dict[str, object]] = []

    def note(_text: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        warned.append({"category": category.__name__, "source": f"{filename}:{lineno}"})

    warnings.showwarning = note  # type: ignore[assignment]
    return warned
