import pytest

from tests.conftest import running_server
from tests.server.http.helpers import PAGE, TOKEN


@pytest.fixture(scope="session")
def server(server_loop):
    """Open to this machine, as `querypick serve --http-port` is."""
    with running_server(server_loop, http_port=0, metrics_port=0) as running:
        yield running


@pytest.fixture(scope="session")
def guarded(server_loop):
    """With a token, one allowed page, and tight limits."""
    settings = {"token": TOKEN, "http_allow_origins": f"{PAGE.upper()}:443/, http://localhost:3000"}
    with running_server(server_loop, http_port=0, max_message_mb=4, stall_timeout=1, **settings) as running:
        yield running
