"""No client holds up another. Stalls here outlast every timeout, so none of this hangs on speed."""

import resource
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest

from holdoutguard import Client
from holdoutguard.demo.child_service import ChildService
from holdoutguard_core import limits
from holdoutguard_service.server import web
from tests.support.helpers import Http
from tests.support.nginx import make_certificate
from tests.support.servers import HOST, eventually
from tests.support.stalling import HANDSHAKE, STALLS, connect, stalled

PATIENCE = 10  # the service ends a stall only after 60 seconds
TINY_SERVICE = """
import sys, threading
from flask import Flask, request
from holdoutguard_service.http import bodies, monitoring, problems
from holdoutguard_service.server import web

def build():
    app = Flask("tiny")
    monitoring.start_log()
    problems.install(app)
    app.get("/threads")(lambda: str(threading.active_count()))

    @app.post("/v1/holdouts")
    def upload():
        with bodies.received(request):
            return ""

    return app

web.READY_THREADS = 2
descriptor, stall, *pem = sys.argv[1:]
web.STALL_SECONDS = web._THREAD_LIFE_SECONDS = float(stall)
tls = web.tls_settings(*pem) if pem else {}
web.WebServer(build, bind=f"fd://{descriptor}", workers=1, **tls).run()
"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module", params=["plain", "tls"])
def site(request, certificate, tmp_path_factory):
    cert, key = certificate if request.param == "tls" else (None, None)
    options = ("--workers", "1", *(("--tls-cert", cert, "--tls-key", key) if cert else ()))
    with ChildService(tmp_path_factory.mktemp("stalls"), *options) as service:
        yield SimpleNamespace(url=service.url, token=service.admin_token, cert=cert)


@contextmanager
def tiny_service(stall_seconds, *pem, files=None):
    def limit_files():
        if files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))

    with web.listen(HOST, 0) as listener:
        descriptor = listener.fileno()
        command = [sys.executable, "-c", TINY_SERVICE, str(descriptor), str(stall_seconds), *pem]
        with subprocess.Popen(command, pass_fds=[descriptor], preexec_fn=limit_files) as process:
            try:
                yield web.url_of(listener, secure=bool(pem))
            finally:
                process.terminate()


def test_others_are_served_beside_hundreds_of_stalled_clients_of_every_kind(site, name, rng):
    kinds, labels = [*STALLS, *([HANDSHAKE] if site.cert else [])], rng.integers(0, 2, 10_000)
    with ExitStack() as stack:
        for kind in kinds:
            stack.enter_context(stalled(kind, 30, site.url, site.token, site.cert))
        client = Client(site.url, site.token, timeout=PATIENCE, patience=0, ca_certs=site.cert)
        run = client.seal(name, labels).start_run()

        assert [run.query(labels, 0.0).value for _ in range(5)] == [pytest.approx(0, abs=0.05)] * 5
        assert client.seal(f"{name}-large", rng.normal(size=700_000)).rows == 700_000
        with connect(site.url, site.cert) as probe:
            probe.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
            assert probe.recv(12) == b"HTTP/1.1 200"


def is_closed_soon(connection):
    connection.settimeout(PATIENCE)
    with suppress(ConnectionError):
        while connection.recv(1 << 16):
            pass
    return True


@pytest.mark.parametrize("secure", [False, True])
def test_a_stalled_request_is_closed(certificate, secure, capfd):
    kinds = ["stop in the headers", "stop in a small upload", "stop in a large upload"]
    with tiny_service(0.3, *certificate * secure) as url, ExitStack() as stack:
        cert = certificate[0] if secure else None
        connections = [
            stack.enter_context(stalled(kind, 1, url, "token", cert))[0]
            for kind in kinds + [HANDSHAKE] * secure
        ]

        assert all(map(is_closed_soon, connections))
    assert "Closed a connection that had stalled" in capfd.readouterr().err


def test_the_threads_of_a_burst_end_after_it():
    with tiny_service(1) as url:
        http = Http(url, None)
        with stalled("stop in the headers", 50, url, ""):
            eventually(lambda: int(http("GET", "/threads").data) > 20)

        eventually(lambda: int(http("GET", "/threads").data) < 10)


def test_idle_connections_make_way_when_open_files_run_short():
    with tiny_service(60, files=128) as url, stalled("send nothing", 200, url, "") as idle:
        assert Http(url, None)("GET", "/threads", timeout=PATIENCE).status == 200
        assert is_closed_soon(idle[0])


def test_a_small_chunked_body_does_not_queue_behind_large_ones(site):
    with (
        stalled("stop in a large upload", 1, site.url, site.token, site.cert) as [upload],
        connect(site.url, site.cert) as other,
    ):
        upload.sendall(bytes(40 * limits.MIB))
        other.sendall(
            f"POST /v1/holdouts HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {site.token}\r\n"
            "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n".encode()
        )
        other.settimeout(PATIENCE)

        assert other.recv(12) == b"HTTP/1.1 422"
