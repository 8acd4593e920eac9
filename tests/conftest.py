"""Real servers on loopback. Each one's front runs in a background thread of the test process."""

import asyncio
import os
import threading
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass

import pytest

# No test needs the hub unless it asks for a model, and none writes to the user's cache.
os.environ.update(QUERYPICK_EMBEDDING_MODEL="tfidf", QUERYPICK_CACHE_DIR="none")


@dataclass
class Server:
    address: str
    ports: object
    stop: object


@pytest.fixture(scope="session")
def gated_workers(tmp_path_factory):
    """Puts `tests.server.gate` in every worker, which a test's own patches do not reach."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GATE_FOLDER", str(tmp_path_factory.mktemp("gate")))
        patch.setattr("querypick.server.runtime.workers.pool.WORKER", "tests.server.gate:gated_worker")
        yield


@pytest.fixture(scope="session")
def server_loop(gated_workers):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()


@contextmanager
def running_server(loop, **settings):
    from querypick.server.lifecycle import running
    from querypick.server.settings import ServerSettings

    def wait_for(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(60)

    stack = AsyncExitStack()
    ports = wait_for(
        stack.enter_async_context(
            running(ServerSettings(**{"port": 0, "embedding_model": "tfidf", **settings}))
        )
    )
    try:
        yield Server(f"127.0.0.1:{ports.grpc}", ports, stop=lambda: wait_for(stack.aclose()))
    finally:
        wait_for(stack.aclose())


@pytest.fixture(scope="session")
def address(server_loop):
    """The address of a server with default settings."""
    with running_server(server_loop) as server:
        yield server.address


@pytest.fixture(scope="session")
def client(address):
    """A client of that server."""
    from querypick.client import Client

    with Client(address) as connected:
        yield connected


@pytest.fixture
def start_server(server_loop):
    """Starts a server of the test's own, with the given settings."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running_server(server_loop, **settings))


@pytest.fixture(scope="session")
def tiny_image_model(tmp_path_factory):
    from tests.images import save_tiny_model

    return str(save_tiny_model(tmp_path_factory.mktemp("models") / "tiny"))


@pytest.fixture
def image_model(tiny_image_model, monkeypatch):
    """The folder of a tiny model, which local clients and the command then use."""
    monkeypatch.setenv("QUERYPICK_IMAGE_MODEL", tiny_image_model)
    return tiny_image_model
