import json
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from querypick.cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        return [pick["row"] for pick in self.json["picks"]]

    @property
    def error(self):
        """The message of a failed run, which must be one line and all that was printed."""
        assert (self.code, self.out) == (1, "")
        assert self.err.startswith("error: ")
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def select(monkeypatch, capsys):
    """Run `querypick select` through its real entry point. Picks are printed as JSON unless told otherwise."""

    def run(line, *more):
        arguments = ["--format", "json", *line.split(), *more]
        monkeypatch.setattr(sys, "argv", ["querypick", "select", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def orders():
    """Forty orders, of which every fifth is labeled: 1 if it is small, 2 if it is large."""
    rng = np.random.default_rng(7)
    amounts = rng.uniform(5, 9000, 40).round(2)
    words = ["café table", "red lamp", "oak shelf", "wool rug", "desk, small", "wall clock"]
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in range(7, 47)],
            "amount": amounts,
            "items": rng.integers(1, 9, 40),
            "region": rng.choice(["north", "south", "west"], 40),
            "gift": rng.choice([True, False], 40),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 40), "D"),
            "note": [" and ".join(rng.choice(words, 3)) for _ in range(40)],
            "label": pd.array([None if row % 5 else 1 + (amounts[row] > 4500) for row in range(40)], "Int64"),
        }
    )


@pytest.fixture
def orders_csv(orders):
    orders.to_csv("orders.csv", index=False)
    return orders
