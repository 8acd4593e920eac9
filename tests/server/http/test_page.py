"""The examples in docs/http.md run as they are written, but for the port."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.server.http.helpers import BEARER, TOKEN, post

PAGE = (Path(__file__).parents[3] / "docs/http.md").read_text()


def block(section, language):
    return re.search(rf"\n## {section}\n.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def run(server, command, script, token=TOKEN):
    environment = {"PATH": os.environ["PATH"], "QUERYPICK_TOKEN": token}
    script = script.replace(":50080", f":{server.ports.http}")
    return subprocess.run(command, input=script, env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl(server, guarded):
    shown = json.loads(block("With curl", "json"))
    for done in (
        run(guarded, ["sh"], block("With curl", "sh")),
        run(server, ["sh"], block("With curl", "sh"), ""),
    ):
        reply = json.loads(done.stdout)
        assert reply["fellBack"] is shown["fellBack"]
        for pick, shown_pick in zip(reply["picks"], shown["picks"], strict=True):
            assert pick.items() >= shown_pick.items()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_fetch(guarded):
    node, script = ["node", "--input-type=module"], block("With fetch", "js")
    texts = run(guarded, node, script).stdout.splitlines()
    assert len(set(texts)) == 2
    assert all(f'"{text}"' in script for text in texts)
    assert "the token is missing or wrong" in run(guarded, node, script, "wrong").stderr


def test_the_error(guarded):
    error = post(guarded, {"probabilities": {"shape": [2, 2], "values": [1, 0, None, 1]}}, BEARER).error
    assert json.loads(block("Errors", "json"))["error"] | {"requestId": error["requestId"]} == error
