"""The proto, the SDK's signature, the engine's query and the docs state the same fields."""

import dataclasses
import inspect

import pytest

from querypick.client import Client
from querypick.engine import Query
from querypick.v1 import service_pb2 as pb
from querypick.v1.fields import FIELDS, Form
from scripts import field_tables

ARGUMENTS = dict(list(inspect.signature(Client.select).parameters.items())[1:])
QUERY = {field.name: field.default for field in dataclasses.fields(Query)}


def test_the_sdk_takes_every_field_and_describes_every_argument():
    derived = {"label_values", "label_tags", "item_counts", "label_votes"}  # the last is `review`'s
    assert ARGUMENTS.keys() - {"params", "timeout", "progress"} == FIELDS.keys() - derived
    assert {name for name, *_ in field_tables.sdk_rows()} == ARGUMENTS.keys()


def test_the_engine_takes_every_field_that_the_server_does_not_use_up():
    used_up = {"column_types", "descriptions", "ids", "seed", "label_values", "label_tags"}
    assert FIELDS.keys() - QUERY.keys() == used_up


def test_an_option_has_one_default():
    options = {name for name, field in FIELDS.items() if field.form is Form.OPTION} & QUERY.keys() - {
        "strategy",
        "classes",
    }
    assert {name: ARGUMENTS[name].default for name in options} == {name: QUERY[name] for name in options}


def test_a_chunk_has_the_requests_own_fields():
    for field in pb.Chunk.DESCRIPTOR.fields:
        same = FIELDS[field.name].descriptor
        assert (field.number, field.type, field.message_type) == (same.number, same.type, same.message_type)


def test_every_field_has_its_help():
    assert {name for name, _, text in field_tables.api_rows() if text} == FIELDS.keys()


@pytest.mark.parametrize("page", field_tables.TABLES)
def test_the_docs_tables_are_current(page):
    assert (field_tables.ROOT / page).read_text() == field_tables.rewritten(page), (
        "run scripts/field_tables.py"
    )
