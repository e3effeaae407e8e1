"""A real nginx on loopback, and a certificate, both as the manual shows them."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.helpers import ROOT
from tests.support.servers import HOST, eventually, free_port

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def _manual(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def make_certificate(folder):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = re.search(r"^openssl req (.*\\\n)*.*$", _manual("operations.md"), re.MULTILINE)[0]
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return str(folder / "cert.pem"), str(folder / "key.pem")


def manual_s_server():
    return re.search(r"```nginx\n(.*?)```", _manual("deployment.md"), re.DOTALL)[1]


@contextmanager
def nginx(folder, server, service_url):
    """Runs `server` with only its two addresses changed, and gives the port."""
    port = free_port()
    server = re.sub(r"listen \d+", f"listen {HOST}:{port}", server)
    server = server.replace("http://127.0.0.1:8470", service_url)
    paths = "".join(f"{kind}_temp_path {kind};" for kind in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}\n"
        f"http {{ access_log access.log; {paths}\n{server}}}\n"
    )
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        pytest.skip("needs nginx")
    process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
    try:
        eventually(lambda: process.poll() is not None or _listens(port))
        assert process.poll() is None, (folder / "error.log").read_text()
        yield port
    finally:
        process.terminate()
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
