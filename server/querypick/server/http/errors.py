"""An error's HTTP status, headers and body."""

import math
from http import HTTPStatus

import orjson

from querypick.v1.errors import QueryPickError, StatusCode

Page = tuple[HTTPStatus, dict[str, str], bytes]  # a response's status, headers and body

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.UNIMPLEMENTED: HTTPStatus.NOT_FOUND,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    StatusCode.CANCELLED: HTTPStatus.SERVICE_UNAVAILABLE,  # only a caller that a drain cut off hears this
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    StatusCode.DEADLINE_EXCEEDED: HTTPStatus.GATEWAY_TIMEOUT,
}


class HttpError(QueryPickError):
    """An error that only this door has, and so names its own status."""

    def __init__(
        self, status: HTTPStatus, code: StatusCode, message: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(code, message)
        self.status, self.headers = status, headers or {}


def response_to(error: QueryPickError, request_id: str) -> Page:
    """The response that tells a caller of this error."""
    status, headers = _STATUSES.get(error.code, HTTPStatus.INTERNAL_SERVER_ERROR), {}
    if isinstance(error, HttpError):
        status, headers = error.status, dict(error.headers)
    elif error.limit == "stall_timeout":
        status = HTTPStatus.REQUEST_TIMEOUT
    elif error.code is StatusCode.UNAUTHENTICATED:
        headers["www-authenticate"] = "Bearer"
    if error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
        if error.code is StatusCode.RESOURCE_EXHAUSTED:
            status = HTTPStatus.TOO_MANY_REQUESTS
    facts = {
        "code": error.code.name,
        "message": error.message,
        "field": error.field,
        "row": error.row,
        "column": error.column,
        "limit": error.limit,
        "retryAfter": error.retry_after,
        "requestId": request_id,
    }
    return status, headers, orjson.dumps({"error": {k: v for k, v in facts.items() if v is not None}})
