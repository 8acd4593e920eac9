"""Runs an installed querypick as a user would: the command, a server, and the SDK."""

import json
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_wine

import querypick.client
from querypick.client import Client

assert Path(querypick.client.__file__).is_relative_to(sys.prefix), "this is not the installed copy"
command = Path(sys.executable).with_name("querypick")

wine = load_wine(as_frame=True).frame
wine["target"] = wine["target"].where(wine.index % 10 == 0).astype("Int64")
wine.to_csv("wine.csv", index=False)


def picked_rows(*options: str) -> list[int]:
    arguments = [command, "select", "wine.csv", "--label", "target", "--format", "json", *options]
    return [pick["row"] for pick in json.loads(subprocess.check_output(arguments))["picks"]]


with subprocess.Popen([command, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
    try:
        address = json.loads(server.stderr.readline())["address"]
        for strategy in ("usbf", "bhattacharyya"):
            rows = picked_rows("--strategy", strategy, "--server", address)
            assert len(set(rows)) == 10
            assert all(row % 10 for row in rows)
        assert picked_rows("--strategy", "bhattacharyya", "--report", "report.html") == rows
        Path("report.html").unlink()
        with Client(address) as client:
            features, labels = load_wine(return_X_y=True)
            for strategy in client.strategies():  # some need files that the package must ship
                assert (
                    len(client.select(features[1::2], features[::2], labels[::2], strategy=strategy.name))
                    == 10
                )
    finally:
        server.terminate()
