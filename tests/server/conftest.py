import json
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from querypick.server.core import job
from tests.server.gate import Gate
from tests.server.helpers import connected


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


@pytest.fixture
def gate(monkeypatch, background, start_server, gated_workers):
    """Depends on the fixtures that must not be torn down before it opens."""
    held = Gate(os.environ["GATE_FOLDER"])
    for mark in held.folder.iterdir():
        mark.unlink(missing_ok=True)
    monkeypatch.setattr(job, "select", partial(held.select, job.select))
    yield held
    held.opened.set()


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "querypick.server")
    return lambda: [
        json.loads(record.message) for record in caplog.records if record.name == "querypick.server"
    ]


@pytest.fixture
def stub(address):
    with connected(address) as connection:
        yield connection
