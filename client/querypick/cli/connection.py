"""The options that say which server a command asks, and how."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from querypick.cli.parsing import Displaces, UserError, option, option_names

if TYPE_CHECKING:
    from querypick.client import Client, Tls


CLUSTER = "Pools larger than one machine"


def cache_dir() -> str:
    """Where a command keeps vectors for the next round, which is another process."""
    from platformdirs import user_cache_dir

    return os.environ.get("QUERYPICK_CACHE_DIR") or user_cache_dir("querypick", appauthor=False)


def connection_option(name: str, help: str) -> Any:
    return option("Connection", name, None, help, show_envvar=True)


AllowPlaintextOption = Annotated[
    bool,
    connection_option("allow-plaintext-token", "Send a token to another machine without TLS, in clear text."),
]
EmbeddingModelOption = Annotated[
    str | None,
    connection_option(
        "embedding-model",
        "Without --server: a sentence model (hub name or folder) for text, or tfidf for none.",
    ),
    Displaces("server", "embeddings"),
]


@dataclass(frozen=True, kw_only=True)
class TlsOptions:
    """Whether to use TLS, and with which files."""

    tls: Annotated[bool, connection_option("tls", "Connect over TLS. Any --tls-* option implies it.")] = False
    tls_ca: Annotated[
        Path | None, connection_option("tls-ca", "PEM authorities to trust. Default: the public ones.")
    ] = None
    tls_client_cert: Annotated[
        Path | None, connection_option("tls-client-cert", "This client's PEM certificate, for mutual TLS.")
    ] = None
    tls_client_key: Annotated[
        Path | None, connection_option("tls-client-key", "The PEM private key of --tls-client-cert.")
    ] = None

    def for_client(self, server_name: str | None = None) -> bool | Tls:
        """The `tls` argument of a client."""
        from querypick.client import Tls

        files = Tls(
            ca=self.tls_ca, cert=self.tls_client_cert, key=self.tls_client_key, server_name=server_name
        )
        return files if self.tls or files != Tls() else False


@dataclass(frozen=True, kw_only=True)
class Connection:
    """Which server a command asks, if any."""

    # A machine that also runs a server may have that server's model and tokens in its environment.
    server: Annotated[
        str | None,
        connection_option("server", "A querypick server, as HOST:PORT. Default: run in this process."),
        Displaces("scheduler"),
        Displaces("embedding_model", even_as_variable=True),
    ] = None
    token: Annotated[
        str | None, connection_option("token", "The server's bearer token."), Displaces("token_file")
    ] = None
    token_file: Annotated[
        Path | None,
        connection_option("token-file", "A file whose first line is the token."),
        Displaces("token", even_as_variable=True),
    ] = None
    security: TlsOptions
    allow_plaintext_token: AllowPlaintextOption = False

    def open(self, embedding_model: str | None = None) -> Client:
        """Return a client of the server, or one that works in this process if there is none."""
        from querypick.client import Client

        if not self.server:
            # Empty rather than None, since the option has already dealt with its variable.
            return Client.local(embedding_model or "", cache_dir=cache_dir())
        if embedding_model:
            raise UserError("--embedding-model cannot go with --server: give it to `querypick serve` instead")
        return Client(
            self.server,
            self.token,
            token_file=self.token_file,
            tls=self.security.for_client(),
            allow_plaintext_token=self.allow_plaintext_token,
        )


SchedulerOption = Annotated[
    str | None,
    option(CLUSTER, "scheduler", "ADDRESS", "Run on this Dask cluster; FILE is a folder of Parquet files."),
    Displaces(*option_names(Connection), even_as_variable=True),
]
