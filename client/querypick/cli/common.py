"""Options and helpers that several commands share."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from querypick.client import Client


class UserError(Exception):
    """A fault that the user can fix. The command prints it as one line and exits with status 1."""


def _connection_option(name: str, help: str) -> typer.models.OptionInfo:
    variable = "QUERYPICK_" + name.upper().replace("-", "_")
    option: typer.models.OptionInfo = typer.Option(
        f"--{name}", envvar=variable, help=help, rich_help_panel="Connection"
    )
    return option


ServerOption = Annotated[
    str | None,
    _connection_option("server", "A querypick server, as HOST:PORT. Default: run in this process."),
]
TokenOption = Annotated[str | None, _connection_option("token", "The server's bearer token.")]
TokenFileOption = Annotated[
    Path | None, _connection_option("token-file", "A file whose first line is the token.")
]
TlsOption = Annotated[bool, _connection_option("tls", "Connect over TLS. Any --tls-* option implies it.")]
TlsCaOption = Annotated[
    Path | None, _connection_option("tls-ca", "PEM authorities to trust. Default: the public ones.")
]
TlsClientCertOption = Annotated[
    Path | None, _connection_option("tls-client-cert", "This client's PEM certificate, for mutual TLS.")
]
TlsClientKeyOption = Annotated[
    Path | None, _connection_option("tls-client-key", "The PEM private key of --tls-client-cert.")
]
EmbeddingModelOption = Annotated[
    str | None,
    _connection_option(
        "embedding-model",
        "Without --server: a sentence model (hub name or folder) for text. Default: TF-IDF.",
    ),
]


def connect(
    server: str | None = None,
    *,
    token: str | None = None,
    token_file: Path | None = None,
    tls: bool = False,
    tls_ca: Path | None = None,
    tls_client_cert: Path | None = None,
    tls_client_key: Path | None = None,
    embedding_model: str | None = None,
) -> Client:
    """Return a client of `server`, or one that works in this process if there is none."""
    from querypick.client import Client, Tls

    if not server:
        return Client.local(embedding_model=embedding_model)
    if embedding_model:
        raise UserError("--embedding-model cannot go with --server: give it to `querypick serve` instead")
    secure = tls or tls_ca or tls_client_cert or tls_client_key
    files = Tls(ca=tls_ca, cert=tls_client_cert, key=tls_client_key)
    return Client(server, token=token, token_file=token_file, tls=files if secure else False)


def parse_params(pairs: Iterable[str] | None) -> dict[str, object]:
    """Read repeated `--param NAME=VALUE` options. Numbers, true and false get their types."""
    params: dict[str, object] = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text:
            raise UserError(f"--param takes NAME=VALUE, not {pair!r}")
        if name in params:
            raise UserError(f"--param {name} is given twice")
        params[name] = _parse_value(text)
    return params


def _parse_value(text: str) -> object:
    for parse in (int, float, json.loads):
        try:
            return parse(text.lower())
        except ValueError:
            continue
    return text
