"""The description is valid OpenAPI, has the proto's words, and fits what the server takes and gives."""

import jsonschema
import openapi_spec_validator
import pytest

from tests.server.http.helpers import BEARER, MARGIN, SERVICE, fetch, post


@pytest.fixture(scope="module")
def description(guarded):
    return fetch(guarded, "GET", "/openapi.json", headers=BEARER).json


def test_it_is_valid_and_has_every_unary_method(description, server):
    openapi_spec_validator.validate(description)
    methods = ("SelectQueries", "Predict", "Review", "ListStrategies")
    assert set(description["paths"]) == {"/health", *(f"{SERVICE}/{method}" for method in methods)}
    assert description["security"] == [{"token": []}]
    assert fetch(server, "GET", "/openapi.json").json["security"] == []


def test_everything_has_its_comment(description):
    schemas = dict(description["components"]["schemas"])
    del schemas["Error"]
    for name, schema in schemas.items():
        for part in (schema, *schema.get("properties", {}).values()):
            assert part["description"], name
            assert not any(line.endswith("`: ") for line in part["description"].split("\n")), name
    assert all(
        operation["description"] for path in description["paths"].values() for operation in path.values()
    )
    assert "OBJECTIVE_PUBLISHED`: The paper's" in schemas["Bhattacharyya.Objective"]["description"]
    assert schemas["Pick"]["properties"]["index"]["description"].startswith("Its row in the unlabeled pool")
    assert schemas["SelectQueriesRequest"]["properties"]["descriptions"]["description"].startswith(
        "What classes"
    )


def test_requests_replies_and_errors_fit_it(description, server):
    def check(instance, part):
        jsonschema.validate(instance, {**description, **part["content"]["application/json"]["schema"]})

    column = {"name": "x", "numbers": [1, "NaN", 3.5]}
    request = MARGIN | {"unlabeled": {"table": {"columns": [column]}}, "scorePool": True, "seed": "7"}
    for method, body, status in [
        ("SelectQueries", request, 200),
        ("SelectQueries", request | {"exclude": [9]}, 400),
        ("ListStrategies", {}, 200),
    ]:
        operation, reply = (
            description["paths"][f"{SERVICE}/{method}"]["post"],
            post(server, body, method=method),
        )
        assert reply.status == status
        check(body, operation["requestBody"])
        check(reply.json, operation["responses"][str(status)])
    with pytest.raises(jsonschema.ValidationError):
        check({"strategies": [{"name": 1}]}, operation["responses"]["200"])
