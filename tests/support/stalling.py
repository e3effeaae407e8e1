"""Clients that hold a connection to our own service open, each in its own way."""

import socket
import ssl
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from holdoutguard_core import limits, wire


def _upload(token, size, sent):
    return (
        f"POST /v1/holdouts HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: {wire.MEDIA_TYPE}\r\nContent-Length: {size}\r\n\r\n"
    ).encode() + bytes(sent)


# What each sends before it falls silent. None of them reads.
STALLS = {
    "send nothing": lambda token: b"",
    "idle after a request": lambda token: b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
    "stop in the headers": lambda token: b"GET /healthz HTTP/1.1\r\nHo",
    "stop in a small upload": lambda token: _upload(token, 1000, 10),
    "stop in a large upload": lambda token: _upload(token, 48 * limits.MIB, 300_000),
    "stop in a refused upload": lambda token: _upload("wrong", limits.MIB, 10),
    "never hang up": lambda token: b"GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n",
    "read no reply": lambda token: (
        b"GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: x\r\n\r\n" * 4
    ),
}
HANDSHAKE = "stop in the TLS handshake"


def connect(url, cert=None):
    address, plain = urlsplit(url), socket.socket()
    plain.settimeout(30)
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    plain.connect((address.hostname, address.port))
    if cert is None:
        return plain
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cert)
    return context.wrap_socket(plain, server_hostname=address.hostname)


@contextmanager
def stalled(kind, count, url, token, cert=None):
    with ExitStack() as stack:
        connections = []
        for _ in range(count):
            connection = stack.enter_context(connect(url, None if kind == HANDSHAKE else cert))
            connection.sendall(b"\x16\x03\x01\x02" if kind == HANDSHAKE else STALLS[kind](token))
            connections.append(connection)
        yield connections
