import http.client
import json
import socket
from contextlib import closing, contextmanager
from types import SimpleNamespace

from tests.server.helpers import THREE_ROWS

SERVICE = "/querypick.v1.QuerySelectionService"
TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PAGE = "https://label.example"
MARGIN = {"probabilities": THREE_ROWS, "strategy": {"margin": {}}}


def read(response):
    body = response.read()
    reply = json.loads(body) if body else {}
    return SimpleNamespace(
        status=response.status, headers=response.headers, json=reply, error=reply.get("error")
    )


def fetch(server, verb, path, body=None, headers=(), tls=None):
    """With the standard library's client, which sends its whole body before it reads."""
    place = {"host": "127.0.0.1", "port": server.ports.http, "timeout": 60}
    connection = (
        http.client.HTTPSConnection(**place, context=tls) if tls else http.client.HTTPConnection(**place)
    )
    with closing(connection):
        connection.request(verb, path, body, dict(headers))
        return read(connection.getresponse())


def post(server, body=MARGIN, headers=(), method="SelectQueries", tls=None):
    body = json.dumps(body) if isinstance(body, dict) else body
    headers = {"Content-Type": "application/json", **dict(headers)}
    return fetch(server, "POST", f"{SERVICE}/{method}", body, headers, tls)


@contextmanager
def begun(server, headers, body=b""):
    """A socket on which a call's headers have been sent, and as much of its body as is given."""
    headers = {"Host": "localhost", "Content-Type": "application/json", **headers}
    lines = [
        f"POST {SERVICE}/SelectQueries HTTP/1.1",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    with socket.create_connection(("127.0.0.1", server.ports.http), timeout=30) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        yield connection


def answer(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return read(response)
