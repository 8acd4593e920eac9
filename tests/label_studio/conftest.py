from types import SimpleNamespace

import httpx
import pytest

from tests.label_studio import real
from tests.label_studio.fake import PERSONAL_TOKEN, FakeLabelStudio
from tests.label_studio.people import Project, label_config, make_items


@pytest.fixture
def fake():
    return FakeLabelStudio()


@pytest.fixture
def fake_studio(fake):
    return SimpleNamespace(
        url="http://127.0.0.1:8080",
        transport=httpx.MockTransport(fake),
        personal_token=PERSONAL_TOKEN,
        legacy_token=lambda user: f"legacy-token-of-user-{user + 1}",
    )


@pytest.fixture(scope="session")
def real_studio(tmp_path_factory):
    with real.start(tmp_path_factory.mktemp("label-studio")) as studio:
        yield studio


@pytest.fixture
def studio(request):
    """The fake, unless a test asks for "real" as an indirect parameter."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'fake')}_studio")


@pytest.fixture
def new_project(studio, client):
    def create(items=None, config=None, **settings):
        items = make_items(30) if items is None else items
        return Project(studio, client, items, config or label_config(), settings)

    return create


@pytest.fixture
def project(new_project):
    return new_project()
