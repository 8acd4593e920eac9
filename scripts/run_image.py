"""Runs an unpacked image as an engine would: its own user, variables and commands, on a read-only root.

check_image.sh starts this in mount and network namespaces of its own, so the image's ports are free.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
from PIL.Image import linear_gradient
from sklearn.datasets import load_wine

from querypick.client import Client, QueryPickError

TOKEN = "image-check"
ADDRESS = "127.0.0.1:50051"
HTTP_PORT = 50080
STRATEGIES = ("auto", "usbf", "bhattacharyya")


class Image:
    def __init__(self, root: Path, description: Path) -> None:
        self.root = root
        self.config = json.loads(description.read_text())["Docker"]["config"]
        self.user, self.group = self.config["User"].split(":")

    def mount(self) -> None:
        """As `docker run --read-only --tmpfs /tmp`."""
        mount("--bind", self.root, self.root)
        mount("-o", "remount,bind,ro", self.root)
        mount("-t", "proc", "proc", self.root / "proc")
        mount("-t", "tmpfs", "tmpfs", self.root / "tmp")
        mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", self.root / "dev")
        mount("--mkdir", "-t", "tmpfs", "tmpfs", self.root / "dev/shm")
        for device in ("dev/null", "dev/urandom"):
            (self.root / device).touch()
            mount("--bind", f"/{device}", self.root / device)

    def start(self, command: list[str], **variables: str) -> subprocess.Popen[str]:
        enter = [
            f"--root={self.root}",
            f"--wd={self.config['WorkingDir']}",
            "-S",
            self.user,
            "-G",
            self.group,
        ]
        environment = dict(entry.split("=", 1) for entry in self.config["Env"]) | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(["unshare", *enter, *command], env=environment, text=True, **pipes)

    def run(self, command: list[str], **variables: str) -> subprocess.CompletedProcess[str]:
        with self.start(command, **variables) as process:
            try:
                output, errors = process.communicate(timeout=180)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def is_healthy(self) -> bool:
        return self.run(self.config["Healthcheck"]["Test"][1:]).returncode == 0


def mount(*arguments: str | Path) -> None:
    subprocess.run(["mount", *arguments], check=True)


def expect(claim: str, holds: bool, evidence: str = "") -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}\n{evidence}")
    print(f"ok: {claim}")


def check_sdk() -> None:
    features, labels = load_wine(return_X_y=True)
    data = features[1::2], features[::2], labels[::2]
    with Client(ADDRESS, TOKEN) as client, Client.local() as local, Client(ADDRESS, token="") as stranger:
        for name in STRATEGIES:
            theirs, ours = (each.select(*data, strategy=name).ids for each in (client, local))
            expect(f"{name} picks what it picks outside the image", theirs == ours)
        batches = [client.select(*data, strategy=strategy.name) for strategy in client.strategies()]
        batches.append(client.select(*data, strategy="bhattacharyya", params={"solver": "convex"}))
        expect("every strategy and the convex solver run", all(len(batch) == 10 for batch in batches))
        pictures = [linear_gradient("L").rotate(angle) for angle in range(0, 360, 30)]
        if "images" in os.environ.get("EXTRAS", "images"):
            expect("it reads images with no network", client.select(pictures).encoder == "dinov2-small")
        code = "OK"
        try:
            stranger.select(*data)
        except QueryPickError as error:
            code = error.code.name
        expect("a call without the token is refused", code == "UNAUTHENTICATED", code)


def check_http() -> None:
    features, _ = load_wine(return_X_y=True)
    request = {"unlabeled": {"dense": {"shape": features.shape, "values": features.ravel().tolist()}}}
    select, bearer = "/querypick.v1.QuerySelectionService/SelectQueries", {"Authorization": f"Bearer {TOKEN}"}
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{HTTP_PORT}", timeout=120, trust_env=False) as http,
        Client(ADDRESS, TOKEN) as client,
    ):
        expect("health answers over HTTP", http.get("/health").status_code == 200)
        reply = http.post(select, json=request, headers=bearer)
        picked = [pick["index"] for pick in reply.json().get("picks", [])]
        expect("HTTP picks what gRPC picks", picked == list(client.select(features).indices), reply.text)
        expect("HTTP refuses a call without the token", http.post(select, json=request).status_code == 401)
        description = http.get("/openapi.json", headers=bearer).json()
        expect("the OpenAPI description has the proto's comments", bool(description["info"]["description"]))


def check_command(image: Image) -> None:
    wine = load_wine(as_frame=True).frame
    wine["target"] = wine["target"].where(wine.index % 10 == 0).astype("Int64")
    wine.to_csv(image.root / "tmp/wine.csv", index=False)
    arguments = f"select /tmp/wine.csv --label target --server {ADDRESS} --format json --report /tmp/map.html"
    done = image.run([*image.config["Entrypoint"], *arguments.split()], QUERYPICK_TOKEN=TOKEN)
    expect("`select` runs in the image, with a report", done.returncode == 0, done.stderr)
    rows = {pick["row"] for pick in json.loads(done.stdout)["picks"]}
    expect("it picks ten unlabeled rows", len(rows) == 10 and all(row % 10 for row in rows))


def main() -> None:
    image = Image(Path(sys.argv[1]), Path(sys.argv[2]))
    image.mount()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    serve = image.config["Entrypoint"] + image.config["Cmd"]

    refusal = image.run(serve)
    refused = refusal.returncode == 1 and "--allow-anonymous" in refusal.stderr
    expect("without a token, the server refuses to start", refused, refusal.stderr)
    expect("the health check fails while no server runs", not image.is_healthy())
    with image.start(serve, QUERYPICK_HOST="127.0.0.1", QUERYPICK_TOKEN=TOKEN) as server:
        try:
            first_line = server.stderr.readline()
            expect("with a token, it starts", '"listening"' in first_line, first_line)
            expect("it does not run as root", 0 not in psutil.Process(server.pid).uids())
            expect("the health check passes", image.is_healthy())
            expect("it exposes the HTTP port", f"{HTTP_PORT}/tcp" in image.config["ExposedPorts"])
            check_sdk()
            check_http()
            check_command(image)
            server.terminate()
            expect("SIGTERM ends it cleanly", server.wait(60) == 0)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
