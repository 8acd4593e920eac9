"""A command loads only the libraries that it uses, since start-up is much of its time."""

import subprocess
import sys

from tests.files.samples import make_orders

SCRIPT = """
import atexit, sys
from querypick.cli.main import main
atexit.register(lambda: print(*sys.modules))
main()
"""
SLOW = {
    "sklearn",
    "scipy.stats",
    "cvxpy",
    "matplotlib",
    "jinja2",
    "onnxruntime",
    "httpx",
    "xlsxwriter",
    "dask",
}


def modules(*arguments):
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True, check=True
    )
    return set(run.stdout.splitlines()[-1].split())


def test_help_loads_nothing_that_computes():
    assert not modules("--help") & {"numpy", "pandas", "pyarrow", "scipy", "grpc", "pydantic", *SLOW}


def test_a_table_without_text_needs_no_slow_library():
    make_orders().select_dtypes("number").assign(
        kind="a", y=lambda table: table.index[:10].to_series() % 2
    ).to_csv("a.csv")
    loaded = modules("select", "a.csv", "--label", "y", "--classifier", "logistic", "--ranked", "b.csv")
    assert "pandas" in loaded
    assert not loaded & SLOW
