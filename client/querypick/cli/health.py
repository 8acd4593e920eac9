"""`querypick health`, for container health checks. It reads the same variables as `querypick serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from querypick.cli import common
from querypick.server.settings import Settings, join_address

if TYPE_CHECKING:
    from querypick.client import Tls

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1", "[::]": "::1"}


def health(
    server: Annotated[
        str | None,
        typer.Option(
            envvar="QUERYPICK_SERVER", help="HOST:PORT. Default: the one that the next options describe."
        ),
    ] = None,
    host: Annotated[str, typer.Option(envvar="QUERYPICK_HOST", help="As for `serve`.")] = Settings.host,
    port: Annotated[int, typer.Option(envvar="QUERYPICK_PORT", help="As for `serve`.")] = Settings.port,
    health_port: Annotated[
        int | None,
        typer.Option(envvar="QUERYPICK_HEALTH_PORT", help="As for `serve`. If set, TLS is not needed."),
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for the answer.")] = 3.0,
    tls: common.TlsOption = False,
    tls_ca: common.TlsCaOption = None,
    tls_client_cert: common.TlsClientCertOption = None,
    tls_client_key: common.TlsClientKeyOption = None,
    tls_server_name: Annotated[
        str | None,
        typer.Option(
            envvar="QUERYPICK_TLS_SERVER_NAME",
            help="The name on the server's certificate, if it is not the host.",
            rich_help_panel="Connection",
        ),
    ] = None,
) -> None:
    """Exit with status 0 if the server is serving, and 1 if it is draining or out of reach."""
    from querypick.client import Tls

    address = server or join_address(_LOOPBACK_FOR.get(host, host), health_port or port)
    files = Tls(ca=tls_ca, cert=tls_client_cert, key=tls_client_key, server_name=tls_server_name)
    secure = (tls or files != Tls()) and (server or not health_port)
    _check(address, files if secure else False, timeout)
    print("SERVING")


def _check(address: str, tls: "bool | Tls", timeout: float) -> None:
    import grpc
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    from querypick.client.connection import open_channel

    with open_channel(address, tls) as channel:
        try:
            reply = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(), timeout=timeout
            )
        except grpc.RpcError as failure:
            raise common.UserError(
                f"no answer from {address} ({failure.code().name}); "
                "for a server with TLS, set QUERYPICK_HEALTH_PORT on both sides, or pass --tls-ca"
            ) from None
    if reply.status != reply.SERVING:
        raise common.UserError(f"{address} is {reply.ServingStatus.Name(reply.status)}")
