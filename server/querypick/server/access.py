"""Who may call: TLS credentials and bearer tokens."""

import hmac
import ssl
from collections.abc import Iterable

import grpc

from querypick.server.settings import Settings, SettingsError


class Tokens:
    """The accepted bearer tokens. With none configured, every call passes."""

    def __init__(self, settings: Settings) -> None:
        tokens = [] if settings.token is None else [settings.token.strip()]
        if settings.token_file:
            lines = settings.token_file.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
            if not lines:
                raise SettingsError(f"--token-file {settings.token_file} holds no token")
            tokens += [line.strip() for line in lines if line.strip()]
        if not all(token and token.isascii() and token.isprintable() for token in tokens):
            raise SettingsError("a token must be printable ASCII, and not empty")
        self._tokens = [token.encode() for token in tokens]

    def __bool__(self) -> bool:
        return bool(self._tokens)

    def accept(self, metadata: Iterable[tuple[str, str | bytes]]) -> bool:
        """Whether the call's `authorization` header holds one of the tokens."""
        header = next((str(value) for key, value in metadata if key == "authorization"), "")
        scheme, _, token = header.partition(" ")
        offered = token.strip().encode(errors="replace")
        return scheme.lower() == "bearer" and any(
            hmac.compare_digest(offered, known) for known in self._tokens
        )


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    """The TLS credentials, or None for plain text."""
    if not (settings.tls_cert and settings.tls_key):
        return None
    key, chain = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
    authorities = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
    # gRPC reports a bad file only as a failure to bind, so try the files with the standard library first.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except ssl.SSLError:
        raise SettingsError(
            "--tls-cert and --tls-key must be a PEM certificate and its unencrypted key"
        ) from None
    if settings.tls_client_ca:
        try:
            context.load_verify_locations(settings.tls_client_ca)
        except ssl.SSLError:
            raise SettingsError("--tls-client-ca holds no PEM certificate") from None
    return grpc.ssl_server_credentials([(key, chain)], authorities, require_client_auth=bool(authorities))
