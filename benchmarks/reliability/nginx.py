"""A real nginx on the shipped deploy/nginx.conf, with only its ports changed."""

import re
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

SHIPPED = Path(__file__).parents[2] / "deploy/nginx.conf"
SHIPPED_PORTS = (50051, 50061, 50062, 50080, 50081, 50082)  # nginx and two replicas, for gRPC and then HTTP
MAIN = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
    log_format replicas '$upstream_addr';
    access_log access.log replicas;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    include querypick.conf;
}
"""


@dataclass(frozen=True)
class Proxy:
    address: str
    http_address: str
    log: Path

    def attempts(self) -> list[list[str]]:
        """For each request so far, the replicas that nginx tried, in order."""
        return [line.split(", ") for line in self.log.read_text().splitlines()]


@contextmanager
def proxying(grpc_replicas: Sequence[str], http_replicas: Sequence[str]) -> Iterator[Proxy]:
    """In front of two replicas, at these addresses."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        address, http_address = (f"127.0.0.1:{free.getsockname()[1]}" for free in (one, other))
    ours = dict(zip(SHIPPED_PORTS, (address, *grpc_replicas, http_address, *http_replicas), strict=True))
    config = re.sub(r"127\.0\.0\.1:(\d+)", lambda shipped: ours.pop(int(shipped[1])), SHIPPED.read_text())
    if ours:
        raise ValueError(f"{SHIPPED} should name the ports {list(ours)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        (folder / "querypick.conf").write_text(config)
        (folder / "nginx.conf").write_text(MAIN)
        command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        process = stack.enter_context(subprocess.Popen(command))
        stack.callback(process.terminate)
        while not (folder / "nginx.pid").exists():  # written once it listens
            if process.poll() is not None:
                raise RuntimeError(f"nginx did not start: {(folder / 'error.log').read_text()}")
            time.sleep(0.02)
        yield Proxy(address, http_address, folder / "access.log")
