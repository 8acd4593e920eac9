"""Images through the SDK and a real channel."""

import grpc
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from querypick.client import Client, Complete, QueryPickError
from querypick.features.encoders import images
from querypick.features.encoders.dinov2 import Dinov2
from querypick.v1 import service_pb2 as pb
from querypick.v1.service_pb2_grpc import QuerySelectionServiceStub
from tests.images import colour_of, encoded, picture, png_header, save_pictures

LABELS = [colour_of(number) for number in range(30)]


@pytest.fixture
def server(start_server, tiny_image_model):
    return start_server(image_model=tiny_image_model)


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def paths(tmp_path):
    return save_pictures(tmp_path, range(30))


def types_of(picks):
    return {column.name: column.type for column in picks.columns}


FORMS = {
    "paths": lambda paths: paths,
    "pil": lambda paths: [Image.open(path) for path in paths],
    "bytes": lambda paths: [path.read_bytes() for path in paths],
    "array": lambda paths: np.array(paths, object),
    "series": lambda paths: pd.Series(paths, range(5, 5 + len(paths))),
    "column": lambda paths: pd.DataFrame({"photo": paths}),
    "named column": lambda paths: pd.DataFrame({"image": list(map(str, paths))}),
    "stored": lambda paths: pd.DataFrame({"x": [{"bytes": p.read_bytes(), "path": None} for p in paths]}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_reply(client, paths, form):
    picks = client.select(form(paths[6:]), form(paths[:6]), LABELS[:6], batch_size=4, signals=True)
    assert picks.encoder == "tiny"
    assert list(picks.predictions) == LABELS[6:]
    expected = client.select(paths[6:], paths[:6], LABELS[:6], batch_size=4, signals=True)
    np.testing.assert_array_equal(picks.scores, expected.scores)


def test_images_stand_beside_other_columns_and_may_be_missing(client, paths):
    notes = [f"the {word} one of them" for word in LABELS]
    table = pd.DataFrame(
        {"file": [None] * 3 + list(map(str, paths[3:])), "size": np.sin(range(30)), "n": notes}
    )
    before = table.copy()
    picks = client.select(table[3:], table[:3], LABELS[:3], column_types={"file": "image", "n": "text"})
    assert types_of(picks) == {"file": "image", "size": "number", "n": "text"}
    assert "3 empty" in picks.columns[0].note
    assert picks.encoder == "tfidf+tiny"
    pd.testing.assert_frame_equal(table, before)


def test_paths_without_files_stay_an_identifier(client, paths, tmp_path):
    table = pd.DataFrame({"image": [tmp_path / "gone" / path.name for path in paths], "x": np.sin(range(30))})
    assert types_of(client.select(table))["image"] == "ignored"
    table.loc[1:, "image"] = paths[1:]
    with pytest.warns(UserWarning, match="000.png does not exist"):
        assert types_of(client.select(table))["image"] == "ignored"


def test_a_job_embeds_each_image_once_and_its_receipts_hold(image_model, tmp_path, monkeypatch):
    client = Client.local()
    paths = np.array(save_pictures(tmp_path, range(300, 330)), object)
    client.select([picture(998), picture(999)])  # loads the model
    seen, embed = [], Dinov2.__call__
    monkeypatch.setattr(Dinov2, "__call__", lambda model, file: seen.append(file) or embed(model, file))
    known, receipts = [], []
    for _ in range(3):
        pool = np.delete(np.arange(30), known)
        labels = [LABELS[row] for row in known]
        picks = client.select(
            paths[pool], paths[known], labels, goal=Complete(0.05), receipts=receipts, batch_size=6
        )
        known, receipts = known + pool[picks.indices].tolist(), receipts + list(picks.receipts)
    assert len(seen) == len(set(seen)) == 30
    assert not any("receipt" in warning for warning in picks.warnings)


def test_a_large_upload_streams(client):
    pictures = [picture(number, (224, 224)) for number in range(60)]
    picks = client.select(pictures[3:] + pictures[3:], pictures[:3], LABELS[:3], signals=True)
    assert list(picks.predictions) == 2 * [colour_of(number) for number in range(3, 60)]


@pytest.mark.parametrize(
    ("content", "problem", "code"),
    [
        (None, "does not exist", "INVALID_ARGUMENT"),
        (b"words", "is not a JPEG", "INVALID_ARGUMENT"),
        (png_header(9_000, 9_000), "9,000 x 9,000 pixels", "RESOURCE_EXHAUSTED"),
    ],
    ids=["absent", "text", "huge"],
)
def test_a_bad_file_is_named(client, paths, content, problem, code):
    paths[4].write_bytes(content) if content else paths[4].unlink()
    with pytest.raises(QueryPickError, match=rf"004\.png.*{problem}") as caught:
        client.select(paths[6:], paths[:6], LABELS[:6])
    assert (caught.value.field, caught.value.row, caught.value.code.name) == ("labeled", 4, code)


@pytest.mark.parametrize(
    ("column", "problem"),
    [
        ({"images": [encoded(picture(0)), b"", b"words"]}, "row 2.*is not a JPEG"),
        ({"images": [encoded(picture(0)), b"", encoded(picture(1))[:500]]}, "row 2.*damaged"),
        ({"images": [encoded(picture(0)), b"", png_header(9_000, 9_000)]}, "image_pixels.*row 2"),
        ({"strings": ["", "", "photo.png"]}, "row 2.*no path is opened"),
    ],
)
def test_the_server_checks_what_other_clients_send(server, column, problem):
    request = pb.SelectQueriesRequest(
        unlabeled={"table": {"columns": [{"name": "photo", **column}]}},
        column_types=[{"name": "photo", "type": "COLUMN_TYPE_IMAGE"}],
    )
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError, match=problem):
        QuerySelectionServiceStub(channel).SelectQueries(request)


@pytest.mark.parametrize(("lack", "fix"), [("extra", r"\.\[images\]"), ("model", "QUERYPICK_IMAGE_MODEL")])
def test_a_missing_extra_or_model_names_the_fix(paths, tmp_path, monkeypatch, lack, fix):
    monkeypatch.setenv("QUERYPICK_IMAGE_MODEL", str(tmp_path / "nowhere"))
    monkeypatch.setattr(images, "has_extra", lambda: lack != "extra")
    client, table = Client.local(), pd.DataFrame({"photo": paths, "x": np.sin(range(30))})
    for samples, types in [(paths, None), (table, {"photo": "image"})]:
        with pytest.raises(QueryPickError, match=fix):
            client.select(samples, column_types=types)
    picks = client.select(table)
    assert types_of(picks) == {"photo": "ignored", "x": "number"}
    assert pd.Series(picks.warnings).str.contains(fix).any()
