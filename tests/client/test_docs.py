"""The examples in the API and SDK pages work as written."""

import json
import re
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

from querypick.v1 import service_pb2 as pb
from tests.server.helpers import connected, request

DOCS = Path(__file__).parents[2] / "docs"
API = (DOCS / "api.md").read_text()


def bodies(method):
    return re.findall(rf"-d '([^']*)' \S+ querypick.v1.QuerySelectionService/{method}\n", API)


@pytest.fixture
def stub(address):
    with connected(address) as connection:
        yield connection


def test_the_sdk_page_runs_from_top_to_bottom(capsys):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "sdk.md").read_text(), re.DOTALL)), names)
    assert names["labeled"].sum() == 50
    assert capsys.readouterr().out.endswith("INVALID_ARGUMENT unlabeled\n")


def test_the_unary_calls_give_the_reply_shown(stub):
    first, second = (stub.SelectQueries(request(**json.loads(body))) for body in bodies("SelectQueries"))
    assert MessageToDict(first) == json.loads(re.search(r"```json\n(.*?)```", API, re.DOTALL)[1])
    assert {pick.index for pick in second.picks} == {1, 3}


def test_the_streamed_call_picks_one_row_of_each_pair(stub):
    (body,) = bodies("StreamSelectQueries")
    parts = (
        ParseDict(json.loads(line), pb.StreamSelectQueriesRequest()) for line in body.strip().splitlines()
    )
    replies = stub.StreamSelectQueries(parts)
    assert sorted(pick.index // 2 for reply in replies for pick in reply.result.picks) == [0, 1]


def test_every_form_of_features_is_taken(stub):
    forms = re.findall(r'\| `(\{"(?:dense|sparse|table)".*)` \|', API)
    assert len(forms) == 5
    for form in forms:
        assert stub.SelectQueries(request(unlabeled=json.loads(form))).picks
