"""One HTTP request's bytes, in and out."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from querypick.common.errors import Cancelled, InvalidInput, LimitExceeded
from querypick.server.http.codec import JsonCodec
from querypick.server.settings import ServerSettings, join_address
from querypick.v1.errors import REQUEST_ID_KEY, QueryPickError

Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]

TIMEOUT_HEADER = "x-server-timeout"

_PIECE_BYTES = 64 * 1024
_LINGER_SECONDS = 1.0


class HttpConnection:
    """A `Connection` over HTTP."""

    door = "http"
    codec = JsonCodec()

    def __init__(self, scope: Any, receive: Receive, send: Send, settings: ServerSettings) -> None:
        self._receive, self._send, self._settings = receive, send, settings
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self.peer = join_address(*scope["client"]) if scope["client"] else "unknown"
        self.authorization = self.headers.get("authorization", "")
        self.request_id = ""
        self.reply_headers: dict[str, str] = {}
        self.has_replied = False
        is_chunked = "transfer-encoding" in self.headers
        self.declared_bytes = None if is_chunked else int(self.headers.get("content-length", 0))
        self._is_unread = self.declared_bytes != 0
        self._deadline: float | None = None
        self._watch: asyncio.Task[None] | None = None

    def check(self) -> None:
        """Take the deadline and the body's size from the headers, or raise."""
        try:
            self._check_size(self.declared_bytes or 0)
            if TIMEOUT_HEADER in self.headers:
                self._deadline = time.monotonic() + _seconds(self.headers[TIMEOUT_HEADER])
        except (InvalidInput, LimitExceeded) as refusal:
            raise QueryPickError.of(refusal) from None

    def time_remaining(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    async def read(self, moved: Callable[[int], None]) -> bytes | None:
        pieces, size, has_more = [], 0, True
        while has_more:
            event = await self._receive()
            if event["type"] == "http.disconnect":
                raise Cancelled
            pieces.append(event["body"])
            size, has_more = size + len(event["body"]), event["more_body"]
            self._is_unread = has_more
            self._check_size(size)
            moved(len(event["body"]))
        self._watch = asyncio.create_task(self._cancel_on_hang_up(asyncio.current_task()))
        return b"".join(pieces)

    async def write(self, raw: bytes, moved: Callable[[int], None]) -> None:
        await self.reply(HTTPStatus.OK, {}, raw, moved)

    async def reply(
        self,
        status: HTTPStatus,
        headers: dict[str, str],
        body: bytes,
        moved: Callable[[int], None] = lambda _: None,
    ) -> None:
        """Send a whole response, no faster than the client takes it."""
        self.has_replied = True
        headers = self.reply_headers | headers
        if body:
            headers |= {"content-type": "application/json", "content-length": str(len(body))}
        if self.request_id:
            headers[REQUEST_ID_KEY] = self.request_id
        if self._is_unread:
            headers["connection"] = "close"
        lines = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status.value, "headers": lines})
        for start in range(0, len(body), _PIECE_BYTES):
            piece = body[start : start + _PIECE_BYTES]
            await self._send({"type": "http.response.body", "body": piece, "more_body": True})
            moved(len(piece))
        if self._is_unread:
            await self._discard_body()
        self.close()  # since the end of a response looks like a hang-up
        await self._send({"type": "http.response.body"})

    def close(self) -> None:
        """Stop watching for a hang-up."""
        if self._watch:
            self._watch.cancel()

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_message_bytes:
            raise LimitExceeded(
                "max_message_mb",
                f"the body is over {self._settings.max_message_mb} MiB; send a matrix as base64 `data`, "
                "which is smaller than `values`, or stream the request over gRPC",
            )

    async def _cancel_on_hang_up(self, call: asyncio.Task[Any] | None) -> None:
        await self._receive()
        if call:
            call.cancel()

    async def _discard_body(self) -> None:
        """Closing on a client that is still sending resets the connection, and it would miss the reply."""
        with suppress(TimeoutError):
            while (await asyncio.wait_for(self._receive(), _LINGER_SECONDS)).get("more_body"):
                pass


def _seconds(header: str) -> float:
    with suppress(ValueError):
        if 0 < float(header) < math.inf:
            return float(header)
    raise InvalidInput(TIMEOUT_HEADER, "must be a number of seconds above 0, such as 2.5")
