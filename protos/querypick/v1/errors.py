"""The one error that a call can end in, and its form as a gRPC status."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2 as details
from google.rpc import status_pb2

REQUEST_ID_KEY = "x-request-id"
_STATUS_KEY = "grpc-status-details-bin"
_MESSAGE_BYTES = (
    400  # escaped and sent twice, this stays under the 2 kB that every client and proxy passes on
)


@dataclass(eq=False)
class QueryPickError(Exception):
    """A call failed. `str(error)` is one line that names the cause."""

    code: grpc.StatusCode
    message: str
    field: str | None = None
    """With INVALID_ARGUMENT: the argument at fault."""
    limit: str | None = None
    """With RESOURCE_EXHAUSTED: the limit that was reached."""
    retry_after: float | None = None
    """Seconds to wait before trying again. None if the server does not expect that to help."""
    request_id: str | None = None
    """The call's name in the server's log."""

    def __post_init__(self) -> None:
        super().__init__(self.code, self.message)  # lets the error be pickled

    def __str__(self) -> str:
        return self.message

    def trailers(self) -> list[tuple[str, str | bytes]]:
        """The metadata that carries this error's details, in the standard google.rpc form."""
        status = status_pb2.Status(code=self.code.value[0], message=self.message)
        metadata: list[tuple[str, str | bytes]] = []
        if self.field:
            status.details.add().Pack(details.BadRequest(field_violations=[{"field": self.field}]))
        if self.limit:
            status.details.add().Pack(details.QuotaFailure(violations=[{"subject": self.limit}]))
        if self.retry_after is not None:
            status.details.add().Pack(details.RetryInfo(retry_delay=timedelta(seconds=self.retry_after)))
        if self.request_id:
            metadata.append((REQUEST_ID_KEY, self.request_id))
        return [*metadata, (_STATUS_KEY, status.SerializeToString())]

    @classmethod
    def from_rpc(cls, failure: Any) -> QueryPickError:
        """Read a failed call of either a blocking or an asyncio channel."""
        metadata = dict(tuple(failure.trailing_metadata() or ()))
        error = cls(failure.code(), failure.details() or failure.code().name)
        error.request_id = metadata.get(REQUEST_ID_KEY)
        try:
            for detail in status_pb2.Status.FromString(metadata.get(_STATUS_KEY, b"")).details:
                error._read_detail(detail)
        except DecodeError:
            pass  # the code and the message still stand
        return error

    def _read_detail(self, detail: Any) -> None:
        if detail.Unpack(bad := details.BadRequest()):
            self.field = next((violation.field for violation in bad.field_violations), None)
        elif detail.Unpack(quota := details.QuotaFailure()):
            self.limit = next((violation.subject for violation in quota.violations), None)
        elif detail.Unpack(retry := details.RetryInfo()):
            self.retry_after = retry.retry_delay.ToMilliseconds() / 1000


def one_line(text: str) -> str:
    """Make text that may quote a user's data short and printable."""
    raw = "".join(char if char.isprintable() else " " for char in text[: _MESSAGE_BYTES + 1]).encode()
    return raw[:_MESSAGE_BYTES].decode(errors="ignore") + "..." * (len(raw) > _MESSAGE_BYTES)


def invalid(field: str, problem: str) -> QueryPickError:
    """The error for bad input."""
    return QueryPickError(grpc.StatusCode.INVALID_ARGUMENT, one_line(f"{field}: {problem}"), field=field[:80])


def exhausted(limit: str, problem: str, retry_after: float | None = None) -> QueryPickError:
    """The error for work past a limit."""
    message = one_line(f"{limit}: {problem}")
    return QueryPickError(grpc.StatusCode.RESOURCE_EXHAUSTED, message, limit=limit, retry_after=retry_after)
