"""The paths, and what is refused from a request's headers alone. Calls go on to the dispatcher."""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import orjson

from querypick.common.errors import Cancelled
from querypick.server.http import openapi
from querypick.server.http.connection import TIMEOUT_HEADER, HttpConnection, Receive, Send
from querypick.server.http.errors import HttpError, Page, response_to
from querypick.server.http.openapi import CALLS, DESCRIPTION_PATH, HEALTH_PATH
from querypick.server.http.origins import Origins
from querypick.server.runtime.dispatcher import Dispatcher
from querypick.server.runtime.telemetry import CallRecord
from querypick.server.settings import ServerSettings
from querypick.v1.errors import QueryPickError, StatusCode

_PREFLIGHT = {
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": f"authorization, content-type, {TIMEOUT_HEADER}",
    "access-control-max-age": "600",
}


class App:
    """The ASGI application."""

    def __init__(self, settings: ServerSettings, dispatcher: Dispatcher) -> None:
        self._settings, self._dispatcher = settings, dispatcher
        self._origins = Origins(settings, has_tokens=bool(dispatcher.tokens))
        self._description = orjson.dumps(openapi.describe(needs_token=bool(dispatcher.tokens)))
        self._calls: set[asyncio.Task[Any]] = set()
        self.is_draining = False

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        connection = HttpConnection(scope, receive, send, self._settings)
        connection.reply_headers = self._origins.headers_for(connection.headers)
        method = CALLS.get(scope["path"], "unknown")
        try:
            page = self._route(scope["method"], scope["path"], connection)
        except QueryPickError as refusal:
            record = CallRecord(method, connection.peer, connection.door)
            self._dispatcher.telemetry.finish(record, refusal)
            connection.request_id = record.request_id
            page = response_to(refusal, record.request_id)
        page = page or await self._call(method, connection)
        if page:
            with suppress(TimeoutError):
                await asyncio.wait_for(connection.reply(*page), self._settings.stall_timeout)

    def cut_off(self) -> None:
        """Cancel the calls that still run."""
        for call in self._calls:
            call.cancel()

    def _route(self, verb: str, path: str, connection: HttpConnection) -> Page | None:
        """The page at this path, or None if the request is for the dispatcher."""
        self._origins.check(connection.headers)
        if verb == "OPTIONS" and "origin" in connection.headers:
            return HTTPStatus.NO_CONTENT, _PREFLIGHT, b""
        if path == HEALTH_PATH:
            _check_verb(verb, "GET", "HEAD")
            if self.is_draining:
                return HTTPStatus.SERVICE_UNAVAILABLE, {}, b'{"status":"NOT_SERVING"}'
            return HTTPStatus.OK, {}, b'{"status":"SERVING"}'
        if not self._dispatcher.tokens.accept(connection.authorization):
            return None  # it refuses a stranger, who learns nothing else
        if path == DESCRIPTION_PATH:
            _check_verb(verb, "GET", "HEAD")
            return HTTPStatus.OK, {}, self._description
        if path not in CALLS:
            raise QueryPickError(
                StatusCode.UNIMPLEMENTED,
                f"no such path; POST to {', '.join(CALLS)}, or GET {DESCRIPTION_PATH}",
            )
        _check_verb(verb, "POST")
        connection.check()
        _check_encoding(connection)
        return None

    async def _call(self, method: str, connection: HttpConnection) -> Page | None:
        """Have the dispatcher serve a call. Gives the error's page, if one is still to be sent."""
        call = asyncio.create_task(self._dispatcher.dispatch(method, connection))
        self._calls.add(call)
        try:
            await asyncio.wait([call])
        finally:
            self._calls.remove(call)
            connection.close()
        if not call.cancelled():
            connection.request_id, error = call.result()
        else:
            error = QueryPickError.of(Cancelled())
        return response_to(error, connection.request_id) if error and not connection.has_replied else None


def _check_verb(verb: str, *allowed: str) -> None:
    if verb not in allowed:
        message, headers = f"this path takes {allowed[0]}", {"allow": ", ".join(allowed)}
        raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, StatusCode.UNIMPLEMENTED, message, headers)


def _check_encoding(connection: HttpConnection) -> None:
    if connection.headers.get("content-encoding", "identity").lower() != "identity":
        message = "the body must not be compressed: send it with no Content-Encoding"
        headers = {"accept-encoding": "identity"}
        raise HttpError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, StatusCode.INVALID_ARGUMENT, message, headers)
