"""The Compose file's services accept their settings, and keep their ports and tokens to this machine."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from typer.main import get_command

from querypick.cli.main import app

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "deploy/label-studio/compose.yaml").read_text())[
    "services"
]


def test_the_connector_allows_plain_text_within_its_network(monkeypatch):
    for name, value in (SERVICES["connector"]["environment"] | {"QUERYPICK_PROJECT": "1"}).items():
        monkeypatch.setenv(name, value)
    group, name, *options = SERVICES["connector"]["command"]
    given = get_command(app).commands[group].commands[name].make_context(name, options).params
    assert given["allow_plaintext_token"]
    assert {urlsplit(given["url"]).hostname, given["server"].partition(":")[0]} <= SERVICES.keys()


def test_the_image_exposes_both_doors_and_compose_publishes_them_on_loopback(monkeypatch):
    dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
    for variables in (re.findall(r"(QUERYPICK_\w+)=(\S+)", dockerfile), SERVICES["querypick"]["environment"]):
        for name, value in dict(variables).items():
            monkeypatch.setenv(name, value)
        given = get_command(app).commands["serve"].make_context("serve", []).params
        doors = given["port"], given["http_port"]
        assert "\nEXPOSE {} {}\n".format(*doors) in dockerfile
        assert SERVICES["querypick"]["ports"] == [f"127.0.0.1:{port}:{port}" for port in doors]
