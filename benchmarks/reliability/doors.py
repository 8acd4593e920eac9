"""One way to call either door, so that a run can treat them alike."""

import base64
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import orjson
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode

from benchmarks.reliability.checking import fingerprint
from benchmarks.reliability.work import Arguments
from benchmarks.server_process import ServerProcess
from querypick.client import Client, QueryPickError
from querypick.v1.parameters import encode_strategy

_SELECT = "/querypick.v1.QuerySelectionService/SelectQueries"


@dataclass(frozen=True)
class Json:
    """A request for the HTTP door."""

    body: bytes

    @classmethod
    def of(cls, arguments: Arguments, *, spelled_out: bool = False) -> "Json":
        """From arguments of `Client.select`, with numbers as base64 unless they are to be `spelled_out`."""
        request = dict(arguments, labels=[*map(str, arguments["labels"])])
        for name in ("unlabeled", "labeled"):
            request[name] = _features(request[name], spelled_out)
        strategy = encode_strategy(request.get("strategy", "auto"), request.pop("params", {}))
        request["strategy"] = MessageToDict(strategy)
        request["classifier"] = f"CLASSIFIER_{request.get('classifier', 'auto').upper()}"
        return cls(orjson.dumps(request))


Request = Arguments | Json
Select = Callable[[Request, float], str]


@contextmanager
def calling(server: ServerProcess) -> Iterator[Select]:
    """Gives a function that sends a request once, with a timeout, and gives its reply's fingerprint."""
    with (
        Client(server.address, retry_for=0) as client,
        httpx.Client(base_url=f"http://{server.http_address}", timeout=None, trust_env=False) as http,
    ):

        def select(request: Request, timeout: float) -> str:
            if not isinstance(request, Json):
                return fingerprint(client.select(**request, timeout=max(timeout, 0)))
            headers = {"Content-Type": "application/json", "X-Server-Timeout": str(max(timeout, 0.001))}
            reply = http.post(_SELECT, content=request.body, headers=headers)
            if reply.is_success:
                return hashlib.sha256(reply.content).hexdigest()
            error = reply.json()["error"]
            retry_after = float(reply.headers["retry-after"]) if reply.status_code == 429 else None
            raise QueryPickError(
                StatusCode[error["code"]], error["message"], limit=error.get("limit"), retry_after=retry_after
            )

        yield select


def _features(rows: Any, spelled_out: bool) -> dict[str, Any]:
    if isinstance(rows, list):
        return {"table": {"columns": [{"name": "text", "strings": rows}]}}
    if spelled_out:
        return {"dense": {"shape": rows.shape, "values": rows.ravel().tolist()}}
    data = base64.b64encode(rows.tobytes()).decode()
    return {"dense": {"shape": rows.shape, "dtype": "DTYPE_FLOAT32", "data": data}}
