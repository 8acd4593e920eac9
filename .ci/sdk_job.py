"""Runs the SDK, installed alone, against the server whose command is the argument."""

import json
import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from querypick.client import Client, Complete, QueryPickError

assert not any(map(find_spec, ("pandas", "pyarrow", "scipy", "sklearn"))), "this is not the SDK alone"
rows = np.random.default_rng(0).normal(size=(400, 4))
pool, labeled = rows[40:], rows[:40]
texts = [f"{colour} {fruit}" for colour in ("red", "green", "ripe") for fruit in ("apple", "pear", "plum")]


def refusal(call):
    try:
        call()
    except (QueryPickError, ImportError) as error:
        return str(error)
    raise AssertionError("it was not refused")


serve = [sys.argv[1], "serve", "--port", "0"]
environment = {**os.environ, "QUERYPICK_EMBEDDING_MODEL": "tfidf"}
with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, env=environment) as server:
    try:
        with Client(json.loads(server.stderr.readline())["address"]) as client:
            assert len(client.select(pool, labeled, labeled[:, 0] > 0, goal=Complete()).receipts) == 10
            assert len(client.select(texts[2:], texts[:2], ["apple", "pear"], batch_size=3)) == 3
            assert len(client.predict(pool, labeled, labeled[:, 0], task="regression")) == len(pool)
            tags = [[name for name, value in zip("abcd", row, strict=True) if value > 0] for row in labeled]
            assert len(client.review(labeled, tags, task="multilabel", count=5)) == 5
            items = [[[0.5, 0.5]] * count for count in range(5)]
            assert client.select(item_probabilities=items, costs=range(5), budget=4).cost <= 4
            assert "pip install rich" in refusal(lambda: client.select(pool, progress=True))
    finally:
        server.terminate()

assert "pip install ." in refusal(Client.local)
assert "pip install ." in refusal(lambda: import_module("querypick.simulation.comparison"))
