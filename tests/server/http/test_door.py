"""Who may call over HTTP, and what becomes of large, slow, late and abandoned requests."""

import base64
import http.client
import json
import logging
import signal
import socket
import ssl
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import numpy as np
import pytest
import trustme

from querypick.server.settings import SettingsError
from querypick.v1.sizes import MIB
from tests.server.helpers import connected, margin_request, metric, server_process, wait_until
from tests.server.http.helpers import BEARER, MARGIN, PAGE, SERVICE, TOKEN, answer, begun, fetch, post

BODY = json.dumps(MARGIN).encode()


def logged(caplog):
    return [json.loads(record.message) for record in caplog.records if record.name == "querypick.server"]


def many_rows(rows):
    data = base64.b64encode(np.tile(np.array([0.25, 0.75], "<f2"), rows).tobytes()).decode()
    return MARGIN | {"probabilities": {"shape": [rows, 2], "dtype": "DTYPE_FLOAT16", "data": data}}


def test_it_is_off_unless_asked_for(start_server):
    assert start_server().ports.http is None


def test_zeros_are_written_out(server):
    reply = post(server).json
    assert [pick["index"] for pick in reply["picks"]] == [1, 2, 0]
    assert (reply["fellBack"], reply["columns"], reply["encoder"]) == (False, [], "")


def test_other_paths_verbs_and_bodies_are_told_what_to_send(server):
    assert "SelectQueries" in post(server, method="StreamSelectQueries").error["message"]
    assert fetch(server, "GET", "/").status == 404
    refused = fetch(server, "GET", f"{SERVICE}/Predict")
    assert (refused.status, refused.headers["allow"]) == (405, "POST")
    assert post(server, headers={"Content-Encoding": "gzip"}).status == 415
    assert fetch(server, "POST", f"{SERVICE}/ListStrategies").json["strategies"]


def test_a_body_is_json_however_it_is_marked(server):
    curl, plain_fetch = "application/x-www-form-urlencoded", "text/plain;charset=UTF-8"
    for headers in ({}, {"Content-Type": curl}, {"Content-Type": plain_fetch}):
        assert fetch(server, "POST", f"{SERVICE}/SelectQueries", BODY, headers).json == post(server).json


def test_a_reply_may_pass_the_limit_of_grpc_clients_if_its_memory_is_there(server, start_server):
    rows = 600_000
    asked = many_rows(rows)
    assert len(post(server, asked | {"scorePool": True}).json["pool"]["scores"]) == rows
    tight = start_server(http_port=0, max_memory_mb=170)
    assert post(tight, asked).status == 200
    refused = post(tight, asked | {"scorePool": True})
    assert (refused.status, refused.error["limit"]) == (413, "max_memory_mb")


def test_only_health_needs_no_token(guarded):
    assert fetch(guarded, "GET", "/health").json == {"status": "SERVING"}
    for path in ("/openapi.json", "/nothing", f"{SERVICE}/ListStrategies"):
        refused = fetch(guarded, "GET", path, headers={"Authorization": "Bearer é"})
        assert (refused.status, refused.headers["www-authenticate"]) == (401, "Bearer")
    assert post(guarded, headers=BEARER).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Length": 10}, 401),
        ({"Content-Length": 10**12}, 401),
        ({"Transfer-Encoding": "chunked"}, 401),
        ({"Content-Length": 4 * MIB + 1, **BEARER}, 413),
    ],
)
@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_a_refusal_comes_before_the_body(guarded, headers, status, expect):
    with begun(guarded, headers | expect) as connection:
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 %d" % status
        assert answer(connection).headers["connection"] == "close"


def test_a_client_that_sends_its_whole_body_first_still_hears_the_refusal(guarded):
    assert post(guarded, b" " * (30 * MIB), {"Connection": "close"}).status == 401
    assert post(guarded, b" " * (30 * MIB), BEARER).error["limit"] == "max_message_mb"


def test_a_chunked_body_is_read_up_to_the_limit(guarded):
    assert post(guarded, iter([b" " * (4 * MIB - len(BODY)), BODY]), BEARER).status == 200
    endless = b"%x\r\n" % (100 * MIB) + b" " * (4 * MIB + 1)
    with begun(guarded, {"Transfer-Encoding": "chunked", **BEARER}, endless) as connection:
        assert answer(connection).status == 413


def test_a_client_that_asks_is_told_to_go_on(server):
    with begun(server, {"Content-Length": len(BODY), "Expect": "100-continue"}) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(BODY)
        assert answer(connection).status == 200


def test_a_body_too_costly_to_parse_is_refused_unparsed(start_server):
    refused = post(start_server(http_port=0, max_memory_mb=64), b"[" + b"{}," * 1_000_000)
    assert (refused.status, refused.error["limit"]) == (413, "max_memory_mb")


def test_heavy_bodies_wait_as_large_calls_and_leave_small_ones_their_room(start_server):
    server = start_server(http_port=0, metrics_port=0, max_memory_mb=256, max_jobs=2, queue_timeout=0)
    with ExitStack() as stack, connected(server.address) as stub:
        uploads = [stack.enter_context(begun(server, {"Content-Length": 15 * MIB})) for _ in range(8)]
        wait_until(lambda: metric(server, "querypick_refusals_total") >= 1)
        assert post(server).status == 200
        assert stub.SelectQueries(margin_request()).picks
        assert answer(uploads[-1]).status == 429
        costly = post(server, b"[" + b"0," * 1_000_000)
        assert (costly.status, costly.error["limit"]) == (429, "max_jobs")


def test_small_bodies_on_their_way_claim_only_their_size(start_server):
    server = start_server(http_port=0, max_memory_mb=128, queue_timeout=0)
    with ExitStack() as stack:
        uploads = [stack.enter_context(begun(server, {"Content-Length": len(BODY)})) for _ in range(20)]
        for upload in uploads:
            upload.sendall(BODY)
            assert answer(upload).status == 200


def test_a_stalled_body_times_out(guarded):
    with begun(guarded, {"Content-Length": 100, **BEARER}, b"{") as connection:
        refused = answer(connection)
    assert (refused.status, refused.error["limit"]) == (408, "stall_timeout")


def test_a_body_that_keeps_moving_may_outlast_the_stall_timeout(guarded):
    with begun(guarded, {"Content-Length": MIB + len(BODY), **BEARER}) as connection:
        for _ in range(16):
            connection.sendall(b" " * (MIB // 16))
            time.sleep(0.1)
        connection.sendall(BODY)
        assert answer(connection).status == 200


def test_a_reply_that_keeps_moving_may_outlast_the_stall_timeout(guarded):
    body = json.dumps(many_rows(700_000) | {"strategy": {"entropy": {}}, "scorePool": True}).encode()
    with begun(guarded, {"Content-Length": len(body), **BEARER}, body) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**17)
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            pieces = []
            while piece := response.read(MIB // 2):
                pieces.append(piece)
                time.sleep(0.08)
    assert len(json.loads(b"".join(pieces))["pool"]["scores"]) == 700_000


def test_a_connection_that_trickles_its_headers_is_dropped(guarded):
    def trickle(connection):
        for _ in range(300):
            connection.sendall(b"G")
            time.sleep(0.1)

    with (
        socket.create_connection(("127.0.0.1", guarded.ports.http)) as connection,
        pytest.raises(ConnectionError),
    ):
        trickle(connection)


@pytest.mark.parametrize(
    "origin", ["https://evil.example", "null", "http://127.0.0.1", PAGE + ".evil.example"]
)
def test_a_page_of_another_origin_is_refused(server, guarded, origin):
    for each in (server, guarded):
        headers = {"Origin": origin, **BEARER}
        for refused in (
            post(each, headers=headers),
            post(each, headers=headers | {"Content-Type": "text/plain"}),
            fetch(each, "OPTIONS", f"{SERVICE}/SelectQueries", headers=headers),
        ):
            assert refused.status == 403
            assert "access-control-allow-origin" not in refused.headers


def test_a_page_whose_name_is_rebound_to_this_machine_is_refused_but_not_a_proxy(server, guarded):
    for each in (server, guarded):
        headers = {"Host": "picks.example:80", **BEARER}
        assert post(each, headers=headers | {"Origin": "http://picks.example:80"}).status == 403
        assert post(each, headers=headers).status == 200


def test_an_allowed_page_can_ask_call_and_read_errors(guarded):
    asked = fetch(guarded, "OPTIONS", f"{SERVICE}/SelectQueries", headers={"Origin": PAGE})
    assert "authorization, content-type" in asked.headers["access-control-allow-headers"]
    replies = [
        asked,
        post(guarded, headers={"Origin": PAGE, **BEARER}),
        post(guarded, headers={"Origin": PAGE}),
    ]
    assert [reply.status for reply in replies] == [204, 200, 401]
    assert {reply.headers["access-control-allow-origin"] for reply in replies} == {PAGE}


def test_bad_settings_stop_the_start_and_leave_no_port_open(start_server, server):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for settings, problem in [
        ({"http_port": server.ports.http, "port": port}, "cannot serve HTTP on 127.0.0.1"),
        ({"http_port": port, "port": server.ports.grpc}, "the port is taken"),
        ({"http_allow_origins": "*"}, "set a token"),
        ({"http_allow_origins": "null"}, "takes origins such as"),
        ({"http_allow_origins": f"{PAGE}/app"}, "takes origins such as"),
    ]:
        with pytest.raises(SettingsError, match=problem):
            start_server(**{"http_port": 0, **settings})
    socket.create_server(("127.0.0.1", port)).close()


def test_tls_and_client_certificates(start_server, tmp_path):
    authority, pem, ca = trustme.CA(), tmp_path / "server.pem", tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)

    def is_served(server, issuer=None):
        context = ssl.create_default_context(cafile=ca)
        if issuer:
            issuer.issue_cert("client.example").configure_cert(context)
        with suppress(OSError):
            return post(server, b"", method="ListStrategies", tls=context).status == 200
        return False

    tls = {"http_port": 0, "tls_cert": pem, "tls_key": pem}
    plain, mutual = start_server(**tls), start_server(**tls, tls_client_ca=ca)
    assert is_served(plain)
    assert [is_served(mutual, issuer) for issuer in (authority, trustme.CA(), None)] == [True, False, False]
    with pytest.raises(ConnectionError):
        post(plain)
    with pytest.raises(SettingsError, match="must be a PEM certificate and its unencrypted key"):
        start_server(**tls | {"tls_key": ca})


def test_the_log_tells_the_doors_apart_and_holds_no_data(server, guarded, caplog):
    caplog.set_level(logging.INFO)
    series = 'querypick_calls_total{code="OK",door="http"'
    before = metric(server, series)
    replies = [
        post(server, MARGIN | {"ids": ["secret-a", "secret-b", "secret-c"]}),
        post(server, {"secret-key": 1}),
        post(server, {"costs": ["secret-cell"]}),
        post(server, method="secret-path?secret-query"),
        post(server, headers={"Origin": "https://secret.example"}),
        post(guarded, headers={"Authorization": "Bearer secret-token"}),
    ]
    with connected(server.address) as stub:
        stub.SelectQueries(margin_request())
    wait_until(lambda: len(logged(caplog)) == 7)
    doors = {line["request_id"]: line["door"] for line in logged(caplog)}
    assert [doors.pop(reply.headers["x-request-id"]) for reply in replies] == ["http"] * 6
    assert [*doors.values()] == ["grpc"]
    assert "secret" not in caplog.text
    assert metric(server, series) == before + 1


def test_a_deadline_and_a_hang_up_stop_the_work(gate, start_server, caplog):
    caplog.set_level(logging.INFO, "querypick.server")
    server, held = start_server(http_port=0), json.dumps(MARGIN | {"seed": gate.HELD}).encode()
    for header in ("soon", "0", "nan", "inf"):
        assert post(server, headers={"X-Server-Timeout": header}).error["field"] == "x-server-timeout"
    with begun(server, {"Content-Length": len(held)}, held):
        wait_until(lambda: gate.inside)
    wait_until(lambda: not gate.inside and logged(caplog)[-1]["code"] == "CANCELLED")
    late = post(server, held, {"X-Server-Timeout": "0.3"})
    assert (late.status, late.error["code"]) == (504, "DEADLINE_EXCEEDED")
    assert not gate.inside


def test_a_call_over_grpc_makes_the_server_busy_for_http(gate, start_server):
    server = start_server(http_port=0, max_jobs=1, queue_timeout=0.05)
    with connected(server.address) as stub:
        held = stub.SelectQueries.future(margin_request(seed=gate.HELD))
        wait_until(lambda: gate.inside)
        busy = post(server)
        assert (busy.status, busy.headers["retry-after"], busy.error["retryAfter"]) == (429, "1", 0.1)
        gate.opened.set()
        held.result()


@pytest.mark.parametrize(("drain_timeout", "status"), [(30, 200), (0.1, 503)])
def test_a_drain_lets_a_call_finish_or_cuts_it_off(gate, start_server, background, drain_timeout, status):
    server = start_server(http_port=0, drain_delay=1, drain_timeout=drain_timeout)
    call = background(post, server, MARGIN | {"seed": gate.HELD})
    wait_until(lambda: gate.inside)
    stopping = background(server.stop)
    wait_until(lambda: fetch(server, "GET", "/health").status == 503)

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.ports.http))

    wait_until(is_closed)
    if status == 200:
        gate.opened.set()
    assert call.result().status == status
    stopping.result()


def test_the_command_logs_only_json_and_stops_on_sigterm(tmp_path):
    (tokens := tmp_path / "tokens").write_text(f"old\n{TOKEN}\n")
    with server_process("--http-port", "0", "--token-file", tokens) as (process, listening):
        server = SimpleNamespace(ports=SimpleNamespace(http=listening["http_port"]))
        with begun(server, {"Content-Length": "many"}) as connection:
            assert connection.recv(12) == b"HTTP/1.1 400"
        with begun(server, {"Content-Length": len(BODY), **BEARER}, BODY) as kept_open:
            assert answer(kept_open).status == 200
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 0
        assert [json.loads(line)["event"] for line in process.stderr] == ["call", "draining", "stopped"]
