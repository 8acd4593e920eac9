"""The SDK alone. `.ci/installs.sh` installs and runs it."""

import runpy
import sys
import tomllib
from pathlib import Path

import pytest

from querypick.client import Client, QueryPickError

ROOT = Path(__file__).parents[2]


def test_it_has_the_version_and_the_floors_of_the_whole():
    whole, alone = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client")
    )
    assert (alone["version"], alone["requires-python"]) == (whole["version"], whole["requires-python"])
    assert set(alone["dependencies"]) <= set(whole["dependencies"])


def test_every_package_is_in_it_or_names_the_install():
    packages = {path.parent.name for path in ROOT.glob("[a-z]*/querypick/*/__init__.py")}
    absent = runpy.run_path(str(ROOT / "client/hatch_build.py"))["ABSENT"]
    assert packages - {"client", "common", "v1"} == set(absent)


def test_a_missing_package_is_named_with_its_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "rich.console", None)
    with pytest.raises(QueryPickError, match="pip install rich"):
        Client.local().select([[0.0], [1.0]], progress=True)
