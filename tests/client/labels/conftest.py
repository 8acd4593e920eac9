"""The SDK and the server's core, with a stand-in for the engine that keeps each query."""

import pytest

from querypick.client import Client
from querypick.engine import Answer
from querypick.server.core import job


class Engine:
    def __init__(self):
        self.client, self.answer, self.query = Client.local(), Answer(), None

    def __call__(self, query, run, prepare):
        self.query = query
        return self.answer

    def receives(self, *arguments, **options):
        self.client.select(*arguments, **options)
        return self.query


@pytest.fixture
def engine(monkeypatch):
    engine = Engine()
    for call in ("select", "predict", "review"):
        monkeypatch.setattr(job, call, engine)
    return engine
