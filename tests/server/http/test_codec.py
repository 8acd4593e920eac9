"""The codec reads and writes what protobuf's own `json_format` does, and refuses the rest clearly."""

import json
import math

import pytest
from google.protobuf.json_format import MessageToDict, MessageToJson
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from querypick.common.errors import InvalidInput
from querypick.server.http.codec import JsonCodec
from querypick.v1 import service_pb2 as pb
from tests.server import fuzzing

CODEC = JsonCodec()
SEEDED = settings(
    max_examples=80, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def decode(body):
    return CODEC.decode(body.encode() if isinstance(body, str) else body, pb.SelectQueriesRequest)


def column(cells):
    return f'{{"unlabeled": {{"table": {{"columns": [{{"name": "age", {cells}}}]}}}}}}'


@SEEDED
@given(fuzzing.requests(), st.booleans(), st.booleans(), st.booleans())
def test_it_reads_what_json_format_writes(request, proto_names, zeros, enum_numbers):
    options = {
        "preserving_proto_field_name": proto_names,
        "always_print_fields_with_no_presence": zeros,
        "use_integers_for_enums": enum_numbers,
    }
    # As text, in which NaN equals itself.
    assert MessageToJson(decode(MessageToJson(request, **options)), sort_keys=True) == MessageToJson(
        request, sort_keys=True
    )


@SEEDED
@given(st.data())
def test_it_writes_what_json_format_writes(data):
    reply = pb.SelectQueriesResponse(picks=[{"index": 0}], pool={"scores": [0.1, math.inf]})
    for _ in range(12):
        fuzzing.damage(data.draw, reply)
    assert json.loads(CODEC.encode(reply)) == MessageToDict(reply, always_print_fields_with_no_presence=True)


@pytest.mark.parametrize(
    ("body", "fields"),
    [
        (b"", {}),
        (b'\xef\xbb\xbf{"batch_size": 0}', {"batch_size": 0}),
        ('{"batchSize": "3", "seed": 18446744073709551615}', {"batch_size": 3, "seed": 2**64 - 1}),
        ('{"exclude": [1, 2.0, "3", 4e0], "goal": null, "ids": null}', {"exclude": [1, 2, 3, 4]}),
        ('{"costs": [1, "2.5", "Infinity"]}', {"costs": [1, 2.5, math.inf]}),
        ('{"probabilities": {"data": "-_8"}}', {"probabilities": {"data": b"\xfb\xff"}}),
        (r'{"ids": ["\\", "\"", "\\\"", "\u0022"]}', {"ids": ["\\", '"', '\\"', '"']}),
        ('{"strategy": {"margin": {}, "usbf": null}}', {"strategy": {"margin": {}}}),
    ],
)
def test_it_reads_every_spelling_that_the_mapping_allows(body, fields):
    assert decode(body) == pb.SelectQueriesRequest(**fields)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"batchsize": 1}', 'request: has no field "batchsize"; did you mean `batchSize`?'),
        ('{"strategy": {"usbf": {"zzz": null}}}', 'strategy.usbf: has no field "zzz"; its fields are: alpha'),
        ('{"classifier": "logistic"}', "classifier: must be one of CLASSIFIER_UNSPECIFIED, CLASSIFIER_LOG"),
        ('{"seed": 1, "seed": 2}', 'has the key "seed" twice'),
        (r'{"descriptions": {"a": "\"", "\u0061": ""}}', 'has the key "a" twice'),
        ('{"seed": ' + "[" * 1020 + "]" * 1020 + ', "seed": 2}', "twice in one object"),
        ('{"batch_size": 1, "batchSize": 1}', "has both `batch_size` and `batchSize`"),
        ('{"strategy": {"margin": {}, "usbf": {}}}', "strategy: has both `margin` and `usbf`"),
        ('{"strategy": "margin"}', 'strategy: must be an object, not "margin"'),
        ('{"unlabeled": [[1, 2]]}', "not a list; its fields are: dense, sparse, table"),
        ("[]", "request: must be an object, not a list"),
        ("null", "request: must be an object, not null"),
        ("[" * 100_000, "request: is not JSON"),
        ('{"goal":' * 5_000 + "{}" + "}" * 5_000, "request: is not JSON"),
        ("{} {}", "request: is not JSON"),
        ('{"ids": ["é"], "budget": NaN}', 'write it in quotes, as "NaN"'),
        ('{"budget": -Infinity}', "write it in quotes"),
        ('{"budget": 1e999}', "request: is not JSON"),
        (r'{"ids": ["\ud800"]}', "request: is not JSON"),
        (b'{"ids": ["\xe9"]}', "request: is not UTF-8, at byte 10"),
        ('{"batchSize": -1}', "batch_size: must be a whole number from 0 to 4294967295, not -1"),
        ('{"batchSize": 1.5}', "not 1.5"),
        ('{"batchSize": true}', "not true"),
        ('{"seed": 18446744073709551616}', "seed: must be a whole number"),
        ('{"signals": "true"}', "signals: must be true or false"),
        ('{"exclude": [0, 4294967296]}', "exclude: row 1: must be a whole number"),
        ('{"labels": ["a", 1]}', "labels: row 1: must be a string, not 1"),
        ('{"labels": "a"}', "labels: must be a list"),
        ('{"costs": [1, true]}', "costs: row 1: must be a number, not true"),
        ('{"costs": ["1_0"]}', "costs: row 0: must be a number"),
        ('{"labelTags": [["a"]]}', "label_tags[0]: must be an object, not a list"),
        ('{"descriptions": {"a": 1}}', "descriptions: must be an object whose values are strings"),
        ('{"probabilities": {"data": "AAAA!AAAA"}}', "probabilities.data: must be base64"),
        ('{"probabilities": {"values": [[1, 0]]}}', "one flat list of numbers, row after row"),
        ('{"probabilities": {"values": [1, 0, null], "shape": [2, 2]}}', "row 1, column 0: must be a number"),
        ('{"probabilities": {"values": [null], "shape": [2, 0]}}', "probabilities.values[0]: must be"),
        (column('"numbers": [1, "NaN", null]'), "row 2, column 'age': must be a number, or \"NaN\" for a"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_it_refuses_the_rest_and_says_where(body, message):
    with pytest.raises(InvalidInput) as caught:
        decode(body)
    assert message in str(caught.value)


def test_it_guesses_the_strategy_in_either_spelling():
    for spelling, name in {"leastConfidence": "least_confidence", "usbf": "usbf", "none": ""}.items():
        assert (
            CODEC.strategy(json.dumps({"strategy": {spelling: {}}}).encode(), pb.SelectQueriesRequest) == name
        )
