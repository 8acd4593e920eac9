"""The manifests agree with the server's settings, with each other and with the API's schemas."""

import subprocess
from pathlib import Path

import pytest
import typer.main
import yaml

from querypick.cli.main import app
from querypick.server.settings import ServerSettings

FILES = sorted((Path(__file__).parents[2] / "deploy/kubernetes").glob("*.yaml"))
MANIFESTS = {manifest["kind"]: manifest for manifest in (yaml.safe_load(file.read_text()) for file in FILES)}
TEMPLATE = MANIFESTS["Deployment"]["spec"]["template"]
POD = TEMPLATE["spec"]
(CONTAINER,) = POD["containers"]


@pytest.fixture
def settings(monkeypatch):
    """What `querypick serve` makes of the pod's variables."""
    serve = typer.main.get_command(app).commands["serve"]
    for variable in CONTAINER["env"]:
        assert variable["name"] in {option.envvar for option in serve.params}
        monkeypatch.setenv(variable["name"], variable["value"])
    return ServerSettings(**serve.make_context("serve", []).params)


def test_ports_and_probes_are_where_the_server_listens(settings):
    ports = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}
    doors = {"grpc": settings.port, "http": settings.http_port}
    assert ports == {**doors, "health": settings.health_port, "metrics": settings.metrics_port}
    assert {port["targetPort"]: port["port"] for port in MANIFESTS["Service"]["spec"]["ports"]} == doors
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert CONTAINER[probe]["grpc"]["port"] == settings.health_port
    assert TEMPLATE["metadata"]["annotations"]["prometheus.io/port"] == str(settings.metrics_port)
    assert not settings.is_loopback
    assert POD["enableServiceLinks"] is False


def test_the_pod_outlives_its_drain(settings):
    assert POD["terminationGracePeriodSeconds"] > settings.drain_delay + settings.drain_timeout


def test_the_tokens_come_from_the_secret(settings):
    (secret,) = (volume["name"] for volume in POD["volumes"] if "secret" in volume)
    mounts = {mount["name"]: mount["mountPath"] for mount in CONTAINER["volumeMounts"]}
    assert Path(settings.token_file).parent == Path(mounts[secret])


def test_tmp_has_room_on_disk_for_any_model_that_fits_in_memory():
    (tmp,) = (mount["name"] for mount in CONTAINER["volumeMounts"] if mount["mountPath"] == "/tmp")
    (volume,) = (volume["emptyDir"] for volume in POD["volumes"] if volume["name"] == tmp)
    resources = CONTAINER["resources"]
    memory, room, reserved = (
        int(size.removesuffix("Gi"))
        for size in (
            resources["limits"]["memory"],
            volume["sizeLimit"],
            resources["requests"]["ephemeral-storage"],
        )
    )
    assert 2 * memory <= room <= reserved  # twice, for a download's partial files
    assert "medium" not in volume


def test_everything_selects_the_pods():
    labels, deployment = TEMPLATE["metadata"]["labels"], MANIFESTS["Deployment"]
    assert MANIFESTS["Service"]["spec"]["selector"] == labels
    assert MANIFESTS["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert deployment["spec"]["selector"]["matchLabels"] == labels
    target = MANIFESTS["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert target["name"] == deployment["metadata"]["name"]


def validate(*files):
    return subprocess.run(["kubernetes-validate", "--strict", *files], capture_output=True, text=True)


@pytest.mark.external
def test_the_schemas_accept_the_manifests_and_refuse_a_misspelling(tmp_path):
    done = validate(*FILES)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("passed for resource") == len(FILES)
    misspelt = tmp_path / "deployment.yaml"
    misspelt.write_text(yaml.safe_dump(MANIFESTS["Deployment"]).replace("livenessProbe", "lifenessProbe"))
    assert validate(misspelt).returncode != 0
