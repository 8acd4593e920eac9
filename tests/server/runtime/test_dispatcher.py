"""The dispatcher serves a door that is not gRPC."""

import asyncio
import time
from functools import cached_property

from querypick.server.grpc.codec import ProtobufCodec
from querypick.server.runtime.access import Tokens
from querypick.server.runtime.dispatcher import Dispatcher
from querypick.server.runtime.workers.pool import WorkerPool
from querypick.server.settings import ServerSettings
from querypick.v1.errors import StatusCode
from querypick.v1.service_pb2 import SelectQueriesResponse
from tests.server.helpers import margin_request


class Door:
    peer, door, codec, declared_bytes = "here", "test", ProtobufCodec(), None

    def __init__(self, message, token="sesame", seconds=60):
        self.unread, self.written, self.authorization = [message], [], f"Bearer {token}"
        self._seconds = seconds

    @cached_property
    def _deadline(self):
        return time.monotonic() + self._seconds

    def time_remaining(self):
        return self._deadline - time.monotonic()

    async def read(self, moved):
        return self.unread.pop().SerializeToString()

    async def write(self, raw, moved):
        self.written.append(SelectQueriesResponse.FromString(raw))


def error_of(door):
    async def dispatch():
        settings = ServerSettings(token="sesame")
        async with WorkerPool.open(settings) as workers:
            return (await Dispatcher(settings, Tokens(settings), workers).dispatch("SelectQueries", door))[1]

    return asyncio.run(dispatch())


def test_a_call_gets_its_reply():
    door = Door(margin_request())
    assert error_of(door) is None
    assert [pick.index for pick in door.written[0].picks] == [1, 2, 0]


def test_a_wrong_token_is_refused_before_the_body_is_read():
    door = Door(margin_request(), token="wrong")
    assert error_of(door).code is StatusCode.UNAUTHENTICATED
    assert door.unread


def test_the_deadline_stops_the_worker(gate):
    assert error_of(Door(margin_request(seed=gate.HELD), seconds=0.3)).code is StatusCode.DEADLINE_EXCEEDED
    assert not gate.inside
