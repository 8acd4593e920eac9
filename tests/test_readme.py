"""The README's examples work as pasted, and every link in the docs leads somewhere."""

import json
import re
from pathlib import Path

import pytest

from tests.server.helpers import connected, request

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def test_the_sdk_example(address):
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1].replace("127.0.0.1:50051", address), names)
    assert len(set(names["picks"].indices)) == 5


def test_the_grpcurl_body_picks_two_rows(address):
    with connected(address) as stub:
        reply = stub.SelectQueries(request(**json.loads(re.search(r"-d '([^']*)'", README)[1])))
    assert len({pick.index for pick in reply.picks}) == 2


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings}
