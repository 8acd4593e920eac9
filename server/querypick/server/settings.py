"""Every setting and limit, with its default and help. `querypick serve` makes its options from this class."""

# ruff: noqa: RUF009  # `_setting` is `dataclasses.field`

import ipaddress
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from querypick.v1.sizes import MIB

_LAST_PORT = 65535
_LAST_INT32 = 2**31 - 1


class SettingsError(ValueError):
    """The server cannot start as configured."""


def _setting(
    group: str, default: Any, help: str, least: float | None = None, most: float = _LAST_INT32
) -> Any:
    metadata = {"group": group, "help": help, "least": least, "most": most}
    return field(default=default, metadata=metadata, repr=group != "Access")


def option_name(setting: str) -> str:
    """How a setting is spelled on the command line."""
    return "--" + setting.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """Each field is an option of `querypick serve`, and the variable QUERYPICK_<NAME>."""

    host: str = _setting("Listening", "127.0.0.1", "The address to listen on; 0.0.0.0 or :: for all.")
    port: int = _setting("Listening", 50051, "The gRPC port; 0 picks a free one.", 0, _LAST_PORT)
    http_port: int | None = _setting(
        "Listening", None, "A port for JSON over HTTP, with gRPC's token, TLS and limits.", 0, _LAST_PORT
    )
    health_port: int | None = _setting(
        "Listening", None, "A second port with only the health service and no TLS, for probes.", 0, _LAST_PORT
    )
    metrics_port: int | None = _setting(
        "Listening", None, "An HTTP port for Prometheus metrics. It asks for no token.", 0, _LAST_PORT
    )

    token: str | None = _setting(
        "Access", None, "The bearer token that calls must carry. Prefer the variable."
    )
    token_file: Path | None = _setting("Access", None, "A file of accepted tokens, one a line.")
    tls_cert: Path | None = _setting("Access", None, "The server's PEM certificate chain. Turns on TLS.")
    tls_key: Path | None = _setting("Access", None, "The PEM private key of --tls-cert.")
    tls_client_ca: Path | None = _setting(
        "Access", None, "PEM authorities that must have signed each client's certificate (mutual TLS)."
    )
    allow_anonymous: bool = _setting(
        "Access", False, "Listen beyond loopback with neither a token nor client certificates."
    )
    http_allow_origins: str | None = _setting(
        "Access",
        None,
        "Origins whose web pages may call --http-port, such as https://a.example,https://b.example.",
    )

    max_memory_mb: int | None = _setting(
        "Load", None, "MiB that all calls may use together. Default: 80% of the memory limit, less 300.", 64
    )
    max_jobs: int | None = _setting(
        "Load", None, "Large calls that run at once; twice as many small ones may. Default: the CPU limit.", 1
    )
    threads: int | None = _setting("Load", None, "Threads that one call may use. Default: the CPU limit.", 1)
    max_queue: int = _setting("Load", 64, "Calls that may wait for room; at most half may be large.", 0)
    queue_timeout: float = _setting(
        "Load", 5.0, "Seconds that a call waits for room before it is refused.", 0
    )
    stall_timeout: float = _setting(
        "Load",
        30.0,
        "Seconds that a client may stall, or lag behind 64 KiB/s, as it sends or receives.",
        0.01,
    )
    max_connection_age: float | None = _setting(
        "Load", None, "Seconds after which a client must connect anew, and so finds new replicas.", 1, 10**6
    )
    drain_delay: float = _setting(
        "Load", 0.0, "Seconds to go on taking calls after SIGTERM, while health says NOT_SERVING.", 0
    )
    drain_timeout: float = _setting("Load", 25.0, "Seconds that running calls then get to finish.", 0)

    max_message_mb: int = _setting("Limits", 16, "MiB in a gRPC message or an HTTP body.", 4, 2047)
    max_rows: int = _setting("Limits", 20_000_000, "Unlabeled rows in a call.", 1)
    max_labeled_rows: int = _setting("Limits", 1_000_000, "Labeled rows in a call.", 1)
    max_columns: int = _setting("Limits", 100_000, "Columns in a dense matrix. A table may have 10,000.", 1)
    max_sparse_columns: int = _setting("Limits", 2**24, "Columns in a sparse matrix.", 1)
    max_classes: int = _setting("Limits", 10_000, "Classes in a call.", 2)
    max_members: int = _setting("Limits", 1_000, "Members in member_probabilities.", 2)
    max_batch_size: int = _setting("Limits", 100_000, "Picks in a reply.", 1)
    max_name_length: int = _setting("Limits", 4_096, "Characters in a label, a class or an id.", 1)

    embedding_model: str | None = _setting(
        "Models", None, "A sentence model (hub name or folder), or tfidf for none. Default: all-MiniLM-L6-v2."
    )
    image_model: str | None = _setting(
        "Models", None, "A DINOv2 model (hub name or folder) for images. Default: facebook/dinov2-small."
    )
    cache_dir: str | None = _setting("Models", None, "A folder that keeps vectors. Default: none, so memory.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, least, most = (
                getattr(self, setting.name),
                setting.metadata["least"],
                setting.metadata["most"],
            )
            if value is not None and least is not None and not least <= value <= most:
                raise SettingsError(
                    f"{option_name(setting.name)} must be from {least} to {most}, not {value}"
                )
        if bool(self.tls_cert) != bool(self.tls_key):
            raise SettingsError("--tls-cert and --tls-key go together")
        if self.tls_client_ca and not self.tls_cert:
            raise SettingsError("--tls-client-ca needs --tls-cert and --tls-key")
        guarded = self.token is not None or self.token_file or self.tls_client_ca
        if not (self.is_loopback or guarded or self.allow_anonymous):
            raise SettingsError(
                f"listening on {self.host!r} would let anyone in: set QUERYPICK_TOKEN, --token-file or "
                "--tls-client-ca, or pass --allow-anonymous"
            )

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can reach the server."""
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def max_message_bytes(self) -> int:
        """The largest message that the server reads."""
        return self.max_message_mb * MIB


def limits_in_environment() -> dict[str, Any]:
    """The settings that bound one call, from their variables. The others concern a server alone."""
    limits = {}
    for setting in fields(ServerSettings):
        variable = f"QUERYPICK_{setting.name.upper()}"
        least, most = setting.metadata["least"], setting.metadata["most"]
        bounds_a_call = setting.metadata["group"] == "Limits" or setting.name in ("max_memory_mb", "threads")
        if bounds_a_call and (text := os.environ.get(variable, "").strip()):
            if not (text.isdecimal() and least <= int(text) <= most):
                raise SettingsError(f"{variable} must be a whole number from {least} to {most}, not {text!r}")
            limits[setting.name] = int(text)
    return limits


def join_address(host: str, port: int) -> str:
    """HOST:PORT, with brackets around an IPv6 address."""
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"
