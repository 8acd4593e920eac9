"""A real nginx on the shipped deploy/nginx.conf, with only its ports changed."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

SHIPPED = Path(__file__).parents[2] / "deploy/nginx.conf"
SHIPPED_ADDRESSES = ("127.0.0.1:50051", "127.0.0.1:50061", "127.0.0.1:50062")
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
    log: Path

    def attempts(self) -> list[list[str]]:
        """For each request so far, the replicas that nginx tried, in order."""
        return [line.split(", ") for line in self.log.read_text().splitlines()]


@contextmanager
def proxying(first: str, second: str) -> Iterator[Proxy]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, config = f"127.0.0.1:{port}", SHIPPED.read_text()
    for shipped, ours in zip(SHIPPED_ADDRESSES, (address, first, second), strict=True):
        if config.count(shipped) != 1:
            raise ValueError(f"{SHIPPED} should name {shipped} once")
        config = config.replace(shipped, ours)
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
        yield Proxy(address, folder / "access.log")
