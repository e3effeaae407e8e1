"""The client on slow lines, behind gateways and through proxies, all on loopback."""

import os
import re
import time

import numpy as np
import pytest

from holdoutguard import Client, ConfigurationError, HoldoutGuardError, Unavailable
from holdoutguard.http import connections
from holdoutguard.http.transport import Transport
from holdoutguard_core import limits
from holdoutguard_core.tokens import redact
from tests.support.nginx import make_certificate, manual_s_server, nginx
from tests.support.proxy import ForwardProxy, Listener, relay
from tests.support.servers import HOST, free_port


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def port(service):
    return int(service.url.rpartition(":")[2])


@pytest.fixture(scope="module")
def tls(service, tmp_path_factory):
    """nginx's port, and a function from a port to a client that trusts nginx."""
    folder = tmp_path_factory.mktemp("tls")
    cert, _ = make_certificate(folder)

    def connect(port, host=HOST, **options):
        return Client(f"https://{host}:{port}/guard", service.admin_token, ca_certs=cert, **options)

    with nginx(folder, manual_s_server(), service.url) as port:
        yield port, connect


def test_an_upload_may_outlast_the_timeout_while_it_moves():
    size = 32 * limits.MIB

    def read_slowly(client):
        with client.makefile("rb") as stream:
            length = int(re.search(rb"Length: (\d+)", b"".join(iter(stream.readline, b"\r\n")))[1])
            for _ in range(5):
                time.sleep(0.5)
                length -= len(stream.read(size // 8))
            stream.read(length)
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{}")

    with Listener(read_slowly) as line:
        transport = Transport(f"http://{HOST}:{line.port}", "t", 2, patience=0, ca_certs=None)

        assert transport.request("POST", "/holdouts", {"labels": np.full(size // 8, 0.1)}) == {}


def test_sending_waits_for_the_timeout_and_not_just_the_time_to_connect(
    port, service, name, rng, monkeypatch
):
    monkeypatch.setattr(connections, "_CONNECT_SECONDS", 0.2)

    with Listener(lambda client: time.sleep(0.6) or relay(client, port)) as line:
        client = Client(f"http://{HOST}:{line.port}", service.admin_token, patience=0)

        assert client.seal(name, rng.normal(size=1_000_000)).rows == 1_000_000


@pytest.mark.parametrize("reads_hello", [True, False])
def test_a_hang_up_in_the_handshake_is_retried(tls, holdout, reads_hello):
    (port, connect), seen = tls, []

    def hang_up_twice(client):
        seen.append(client)
        if len(seen) > 2:
            relay(client, port)
        elif reads_hello:
            client.recv(1 << 16)

    with Listener(hang_up_twice) as line:
        assert connect(line.port).holdout(holdout.name).id == holdout.id
    assert len(seen) == 3


def answering(*replies):
    """A gateway that gives each of these replies in turn, and then the last again."""
    waiting = list(replies)

    def serve(client):
        client.recv(1 << 16)
        status, media_type, body = waiting.pop(0) if waiting[1:] else waiting[0]
        head = f"HTTP/1.1 {status} X\r\nContent-Type: {media_type}\r\nConnection: close\r\n\r\n"
        client.sendall((head + body).encode())

    return Listener(serve)


@pytest.mark.parametrize(
    "failure",
    [
        (503, "application/problem+json", '{"title": "No upstream", "status": 503}'),
        (502, "application/problem+json", '{"code": "not_found", "detail": "No upstream"}'),
        (504, "application/problem+json", "[]"),
        (502, "application/problem+json; charset=utf-8", "{"),
        (429, "application/json", '{"message": "Slow down"}'),
        (408, "text/html", "<h1>Timeout</h1>"),
    ],
)
def test_a_gateway_s_failure_is_retried_and_its_charset_accepted(failure):
    with answering(
        failure, (200, "Application/JSON; charset=utf-8", '{"holdouts": []}')
    ) as gateway:
        assert Client(f"http://{HOST}:{gateway.port}", "t").holdouts() == []


@pytest.mark.parametrize(
    "reply",
    [
        (403, "application/problem+json", "{}"),
        (200, "application/json", "<"),
        (302, "text/html", ""),
    ],
)
def test_a_reply_that_is_not_ours_points_to_the_proxy(reply):
    with answering(reply) as gateway, pytest.raises(ConfigurationError, match="any proxy"):
        Client(f"http://{HOST}:{gateway.port}", "t").holdouts()


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        (HOST, "", True),
        (HOST, "example.com, 10.0.0.0/8,127.0.0.1:1", True),
        ("localhost", "host", True),
        (HOST, "example.com, 127.0.0.1", False),
        (HOST, "127.0.0.1:{port}", False),
        ("localhost", ".LOCALHOST", False),
        (HOST, "*", False),
    ],
)
def test_https_goes_through_the_proxy_unless_exempt(tls, monkeypatch, host, no_proxy, proxied):
    port, connect = tls
    with ForwardProxy(port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{HOST}:{proxy.port}")
        monkeypatch.setenv("NO_PROXY", no_proxy.format(port=port))

        assert connect(port, host).tokens()

    assert [head.split()[:2] for head in proxy.heads] == [
        [b"CONNECT", f"{host}:{port}".encode()]
    ] * proxied
    assert not any(b"Bearer" in head for head in proxy.heads)


def test_plain_http_goes_through_the_proxy_but_not_to_loopback(service, port, monkeypatch):
    with ForwardProxy(port, "ann:p@ss") as proxy:
        monkeypatch.setenv("http_proxy", f"http://ann:p%40ss@{HOST}:{proxy.port}")

        assert service.client().tokens()
        assert proxy.heads == []
        assert Client("http://holdoutguard.invalid", service.admin_token).tokens()
        assert proxy.heads[0].startswith(b"GET http://holdoutguard.invalid/v1/tokens ")


def test_a_proxy_s_failures_name_the_proxy_and_not_its_password(tls, monkeypatch):
    port, connect = tls

    def through(proxy):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        return connect(port, patience=0).tokens()

    with ForwardProxy(port, "ann:right") as proxy:
        assert through(f"http://ann:right@{HOST}:{proxy.port}")
        for address, kind in (
            (f"http://ann:CANARY@{HOST}:{proxy.port}", ConfigurationError),
            (f"socks5://ann:CANARY@{HOST}:{proxy.port}", ConfigurationError),
            (f"http://ann:CANARY@{HOST}:{free_port()}", Unavailable),
        ):
            with pytest.raises(kind, match="HTTPS_PROXY") as error:
                through(address)
            assert "CANARY" not in str(error.value)


def test_a_token_in_the_wrong_place_reaches_no_url_and_no_error(service, port, holdout):
    admin, own, unknown = service.admin_token, holdout.issue_token("ann"), "5e" * 24
    sent = []

    def record(client):  # one request for each connection
        sent.append(head := client.recv(1 << 16))
        relay(client, port, head.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))

    with Listener(record) as line:
        client = Client(f"http://{HOST}:{line.port}", admin)
        seen = client.holdout(holdout.name)
        for token in (admin, own):
            for mistake in (client.holdout, client.revoke_token, seen.issue_token):
                with pytest.raises(HoldoutGuardError) as error:
                    mistake(token)
                assert token[-48:-32] not in str(error.value)
        with pytest.raises(HoldoutGuardError, match="No token here"):
            client.revoke_token(unknown)
        assert [entry.kind for entry in client.audit(token=admin)] == [
            entry.kind for entry in client.audit(token="admin")
        ]
        assert [each.name for each in seen.revoke_token(own)] == ["ann"]

    urls = b" ".join(head.splitlines()[0] for head in sent).decode()
    assert "DELETE" in urls
    assert not any(secret[-48:] in urls for secret in (admin, own, unknown))


def test_the_service_repeats_no_token_from_a_url(service, holdout, http):
    for token in (service.admin_token, holdout.issue_token("ann")):
        for method, path in ("GET", "/v1/holdouts/"), ("DELETE", "/v1/tokens/"):
            reply = http(method, path + token)
            assert reply.status == 404
            assert token[-48:-40].encode() not in reply.data
    assert redact(f"no holdout '{'5e' * 24}'", "5e" * 24) == "no holdout '[a token]'"
