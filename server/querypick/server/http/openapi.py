"""The OpenAPI description: shapes from the descriptors, and words from the comments of the .proto files."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from querypick.server.http.connection import TIMEOUT_HEADER
from querypick.server.http.descriptors import is_map, is_repeated
from querypick.v1 import service_pb2 as pb

HEALTH_PATH, DESCRIPTION_PATH = "/health", "/openapi.json"
_SERVICE = pb.DESCRIPTOR.services_by_name["QuerySelectionService"]
# Each unary method's name, by its path.
CALLS = {
    f"/{_SERVICE.full_name}/{method.name}": method.name
    for method in _SERVICE.methods
    if not method.client_streaming
}

_Schema = dict[str, Any]

# A comment, an indent, and the name that the line declares.
_DECLARATION = re.compile(
    r"((?:^ *//.*\n)*)^( *)(?:(message|enum|service|rpc) |[\w<>,. ]*?\b(?=\w+ = \d))(\w+)", re.MULTILINE
)
_ERRORS = {
    "400": "Bad input, or an unknown field.",
    "401": "The token is missing or wrong.",
    "403": "The web page's origin is not allowed.",
    "408": "The client stalled.",
    "413": "The request is past a limit. Repeating it will not help.",
    "415": "The body is compressed.",
    "429": "The server is busy. Repeat after the seconds in Retry-After.",
    "500": "A fault in the server.",
    "503": "The server could not finish the call. Repeat it.",
    "504": "The call's deadline has passed.",
}
_ERROR_FIELDS = {
    "code": ("string", "The name of the gRPC status, such as INVALID_ARGUMENT."),
    "message": ("string", "One line that names the cause."),
    "field": ("string", "The field at fault."),
    "row": ("integer", "The row at fault, from 0."),
    "column": (["integer", "string"], "The column at fault: a position in a matrix, or a name in a table."),
    "limit": ("string", "The limit that was reached."),
    "retryAfter": ("number", "Seconds to wait before trying again, if that may help."),
    "requestId": ("string", "The call's name in the server's log."),
}


def describe(*, needs_token: bool) -> _Schema:
    """The OpenAPI 3.1 document."""
    schemas = {"Error": _error_schema()}
    paths = {path: {"post": _operation(name, schemas)} for path, name in CALLS.items()}
    health = {
        "operationId": "Health",
        "description": "Whether the server takes calls.",
        "security": [],
        "responses": {"200": {"description": "It does."}, "503": {"description": "It is draining."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "querypick", "version": "v1", "description": _comment(_SERVICE)},
        "paths": {**paths, HEALTH_PATH: {"get": health}},
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(name: str, schemas: _Schema) -> _Schema:
    method, error = _SERVICE.methods_by_name[name], _json({"$ref": "#/components/schemas/Error"})
    timeout = {
        "name": TIMEOUT_HEADER,
        "in": "header",
        "description": "Seconds after which the server gives the call up. Default: none.",
        "schema": {"type": "number", "exclusiveMinimum": 0},
    }
    return {
        "operationId": name,
        "description": _comment(method),
        "parameters": [timeout],
        "requestBody": _json(_reference(method.input_type, schemas)),
        "responses": {
            "200": {"description": "The reply.", **_json(_reference(method.output_type, schemas))},
            **{status: {"description": meaning, **error} for status, meaning in _ERRORS.items()},
        },
    }


def _json(schema: _Schema) -> _Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _error_schema() -> _Schema:
    fields = {name: {"type": kind, "description": meaning} for name, (kind, meaning) in _ERROR_FIELDS.items()}
    error = {"type": "object", "properties": fields, "required": ["code", "message", "requestId"]}
    return {"type": "object", "properties": {"error": error}, "required": ["error"]}


def _reference(kind: Any, schemas: _Schema) -> _Schema:
    """Point to a message or an enum, and add it to `schemas` with all that it holds."""
    if (name := _name(kind)) not in schemas:
        schemas[name] = _message(kind, schemas) if hasattr(kind, "fields") else _enum(kind)
    return {"$ref": f"#/components/schemas/{name}"}


def _message(message: Any, schemas: _Schema) -> _Schema:
    fields = {
        field.json_name: {**_field(field, schemas), "description": _comment(field)}
        for field in message.fields
    }
    choices = [
        "\n\nSet at most one of " + ", ".join(f"`{field.json_name}`" for field in oneof.fields) + "."
        for oneof in message.oneofs
        if len(oneof.fields) > 1
    ]
    return {"type": "object", "description": _comment(message) + "".join(choices), "properties": fields}


def _enum(enum: Any) -> _Schema:
    names = list(enum.values_by_name)
    meanings = "".join(f"\n- `{name}`: {_comment(enum, name)}" for name in names)
    return {"type": "string", "description": f"{_comment(enum)}\n{meanings}", "enum": names}


def _field(field: Any, schemas: _Schema) -> _Schema:
    if is_map(field):
        value = field.message_type.fields_by_name["value"]
        return {"type": "object", "additionalProperties": _value(value, schemas)}
    value = _value(field, schemas)
    return {"type": "array", "items": value} if is_repeated(field) else value


def _value(field: Any, schemas: _Schema) -> _Schema:
    if field.message_type or field.enum_type:
        return _reference(field.message_type or field.enum_type, schemas)
    if field.type == field.TYPE_BYTES:
        return {"type": "string", "format": "byte", "contentEncoding": "base64"}
    if field.full_name == "querypick.v1.Column.numbers":  # elsewhere, numbers are finite
        return {"anyOf": [{"type": "number", "format": "double"}, {"const": "NaN"}]}
    scalars: dict[int, _Schema] = {
        field.CPPTYPE_BOOL: {"type": "boolean"},
        field.CPPTYPE_DOUBLE: {"type": "number", "format": "double"},
        field.CPPTYPE_FLOAT: {"type": "number", "format": "float"},
        field.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
        field.CPPTYPE_INT64: {"type": ["string", "integer"], "format": "int64"},
        field.CPPTYPE_STRING: {"type": "string"},
        field.CPPTYPE_UINT32: {"type": "integer", "format": "uint32", "minimum": 0},
        field.CPPTYPE_UINT64: {"type": ["string", "integer"], "format": "uint64"},
    }
    return scalars[field.cpp_type]


def _name(descriptor: Any) -> str:
    return str(descriptor.full_name).removeprefix(f"{pb.DESCRIPTOR.package}.")


def _comment(descriptor: Any, member: str = "") -> str:
    return _comments().get(f"{_name(descriptor)}.{member}".rstrip("."), "")


@cache
def _comments() -> dict[str, str]:
    """The comment above each declaration, by its dotted name. The stubs do not keep them."""
    comments = {}
    for file in (pb.DESCRIPTOR, *pb.DESCRIPTOR.dependencies):
        source = files("querypick.v1").joinpath(file.name.rpartition("/")[2]).read_text(encoding="utf-8")
        scopes: dict[str, str] = {}  # by their indents, which `buf format` keeps true
        for comment, indent, keyword, name in _DECLARATION.findall(source):
            scopes = {outer: scope for outer, scope in scopes.items() if outer < indent}
            text = re.sub(r"^ *// ?", "", comment, flags=re.MULTILINE).strip()
            comments[".".join([*scopes.values(), name])] = text
            if keyword:
                scopes[indent] = name
    return comments
