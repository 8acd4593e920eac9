"""The choice of encoder, descriptions and the cache, through the SDK, the wire and the command."""

import json

import grpc
import huggingface_hub
import numpy as np
import pytest
from typer.testing import CliRunner

from querypick.cli.main import app
from querypick.client import Client, QueryPickError
from querypick.features.encoders import sentences, text
from querypick.features.encoders.cache import shared_caches
from querypick.features.encoders.hub import OnFirstUse
from querypick.label_studio.config import parse_config
from querypick.v1.service_pb2 import SelectQueriesRequest
from querypick.v1.service_pb2_grpc import QuerySelectionServiceStub
from tests.features.test_sentence_model import model_files

TEXTS = [f"{word} {word} question number {n}" for word in "ab" for n in range(15)]


@pytest.fixture
def tiny_model(tmp_path):
    for name, content in model_files({}).items():
        (tmp_path / "tiny" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tiny" / name).write_bytes(content)
    return str(tmp_path / "tiny")


@pytest.fixture
def no_hub(tmp_path, monkeypatch):
    """The default model is neither on disk nor to be had. Gives the requests that the hub got."""
    asked = []

    def refuse(name, **_):
        asked.append(name)
        raise ConnectionError("no route to the hub")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "model_info", refuse)
    monkeypatch.setattr(text, "_default_embedder", OnFirstUse(sentences.load_embedder))
    return asked


def test_a_server_without_the_hub_says_so_too(start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with Client(start_server(embedding_model=None).address) as default:
        picks = default.select(TEXTS)
    assert picks.encoder == "tfidf"
    assert "TF-IDF alone" in picks.warnings[0]


def test_without_the_hub_tfidf_serves_and_the_reply_says_so(no_hub, client, monkeypatch):
    monkeypatch.delenv("QUERYPICK_EMBEDDING_MODEL")
    with Client.local() as default:
        assert default.select(np.eye(20)).encoder is None
        assert not no_hub
        first, second = default.select(TEXTS), default.select(TEXTS)
    assert first.encoder == "tfidf"
    assert first.warnings == second.warnings
    assert "TF-IDF alone" in first.warnings[0]
    assert "no route to the hub" in first.warnings[0]
    assert len(no_hub) == 1
    np.testing.assert_array_equal(first.indices, client.select(TEXTS).indices)


def test_tfidf_can_be_asked_for(no_hub, monkeypatch):
    monkeypatch.delenv("QUERYPICK_EMBEDDING_MODEL")
    picks = Client.local("tfidf").select(TEXTS)
    assert (picks.encoder, no_hub) == ("tfidf", [])
    assert "TF-IDF" not in str(picks.warnings)


def test_a_named_model_that_cannot_be_had_is_an_error(no_hub):
    with pytest.raises(QueryPickError, match="no route to the hub"):
        Client.local(sentences.DEFAULT_MODEL.name)


def test_the_reply_names_a_folders_model(tiny_model, start_server, monkeypatch):
    monkeypatch.setenv("QUERYPICK_EMBEDDING_MODEL", tiny_model)
    with Client(start_server(embedding_model=tiny_model).address) as client:
        remote, local = client.select(TEXTS, progress=lambda *_: None), Client.local().select(TEXTS)
    assert remote.encoder == local.encoder == "tiny+tfidf"
    np.testing.assert_array_equal(remote.scores, local.scores)


def test_the_command_keeps_vectors_on_disk_but_no_text(tiny_model, tmp_path, monkeypatch):
    (pool := tmp_path / "pool.csv").write_text("\n".join(["text", *TEXTS]))
    monkeypatch.delenv("QUERYPICK_CACHE_DIR")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda *_, **__: str(tmp_path / "cache"))
    arguments = ["select", str(pool), "--new-label", "y", "--format", "json", "--embedding-model", tiny_model]
    first = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert first["encoder"] == "tiny+tfidf"
    assert not any(b"question" in path.read_bytes() for path in (tmp_path / "cache").iterdir())

    shared_caches.cache_clear()
    seen, embed = [], sentences.SentenceModel.__call__
    monkeypatch.setattr(
        sentences.SentenceModel, "__call__", lambda model, text: seen.append(text) or embed(model, text)
    )
    assert json.loads(CliRunner().invoke(app, arguments).stdout) == first
    assert not set(seen) & set(TEXTS)


@pytest.mark.parametrize("with_model", [True, False])
def test_descriptions_give_predictions_before_any_label(tiny_model, with_model):
    client = Client.local(tiny_model if with_model else "tfidf")
    picks = client.select(TEXTS, descriptions={1: "a", 0: "b"}, signals=True)
    assert picks.predictions.tolist() == [1] * 15 + [0] * 15
    assert client.select(TEXTS, classes=[0, 1], signals=True).predictions is None


def test_a_described_class_needs_no_label(client, address):
    picks = client.select(TEXTS[2:], TEXTS[:2], [10, 10], descriptions={2: "b", "10": "a"})
    assert picks.classes == [2, 10]
    request = SelectQueriesRequest(descriptions={"10": "a", "2": "b"})
    request.unlabeled.table.columns.add(name="text", strings=TEXTS)
    with grpc.insecure_channel(address) as channel:
        assert QuerySelectionServiceStub(channel).SelectQueries(request).classes == ["2", "10"]


@pytest.mark.parametrize(
    ("descriptions", "cause"),
    [
        ({"fes": "charges"}, "'fes' is not one of the classes"),
        ({"fees": 3}, "must hold strings"),
        (["fees"], "must be a dict"),
    ],
)
def test_bad_descriptions_are_named(client, descriptions, cause):
    with pytest.raises(QueryPickError, match=cause) as refusal:
        client.select(TEXTS, classes=["card", "fees"], descriptions=descriptions)
    assert refusal.value.field == "descriptions"


def test_the_command_takes_descriptions(tmp_path):
    (pool := tmp_path / "pool.csv").write_text("\n".join(["text", *TEXTS]))
    arguments = [
        "select",
        str(pool),
        "--new-label",
        "y",
        "--format",
        "json",
        "--describe",
        "x=a",
        "--describe",
    ]
    assert json.loads(CliRunner().invoke(app, [*arguments, "z=b = c"]).stdout)["classes"] == ["x", "z"]
    assert "takes CLASS=TEXT" in str(CliRunner().invoke(app, [*arguments, "z"]).exception)


def test_a_choices_value_and_hint_describe_it():
    choices = '<Choice value="Sports" alias="1"/><Choice value="Fees" hint="charges"/><Choice value="World"/>'
    config = parse_config(
        f'<View><Text name="t" value="$t"/><Choices name="c" toName="t">{choices}</Choices></View>'
    )
    assert {name: text.strip() for name, text in config.descriptions.items()} == {
        "1": "Sports",
        "Fees": "Fees charges",
    }
