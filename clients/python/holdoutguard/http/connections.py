"""Opens connections to the service, directly or through a proxy, and explains their failures."""

import ipaddress
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions
from urllib3.connection import HTTPConnection, HTTPSConnection

from holdoutguard_core.errors import ConfigurationError, HoldoutGuardError, Unavailable

_CONNECT_SECONDS = 5
_CONNECTIONS = 64
_PROXY_LOGIN = (
    "The proxy wants a login. Put it in HTTPS_PROXY or HTTP_PROXY, as in "
    "http://user:password@proxy:3128, or add the service to NO_PROXY."
)


class _PlainConnection(HTTPConnection):
    def connect(self) -> None:
        """urllib3 also sends the body under its connect timeout, so ours is shortened only here."""
        timeout: Any = self.timeout
        self.timeout = min(_CONNECT_SECONDS, timeout)
        try:
            super().connect()
        finally:
            self.timeout = timeout
        self.sock.settimeout(timeout)

    def _tunnel(self) -> None:
        try:
            super()._tunnel()
        except OSError as error:
            if str(error).startswith("Tunnel connection failed: 407"):
                raise ConfigurationError(_PROXY_LOGIN) from None
            raise


class _SecureConnection(_PlainConnection, HTTPSConnection):
    pass


def open_pool(url: str, timeout: float, ca_certs: str | None) -> urllib3.HTTPConnectionPool:
    options: dict[str, Any] = {"maxsize": _CONNECTIONS, "timeout": timeout, "ca_certs": ca_certs}
    proxy = _proxy_for(urlsplit(url))
    if proxy is None:
        manager = urllib3.PoolManager(**options)
    else:
        login = proxy.username and unquote(f"{proxy.username}:{proxy.password or ''}")
        manager = urllib3.ProxyManager(
            f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}",
            proxy_headers=urllib3.make_headers(proxy_basic_auth=login),
            **options,
        )
    pool = manager.connection_from_url(url)
    pool.ConnectionCls = _SecureConnection if pool.scheme == "https" else _PlainConnection
    return pool


def _proxy_for(service: SplitResult) -> SplitResult | None:
    given, host = getproxies().get(service.scheme), service.hostname or ""
    # A proxy would read the token of a plain request, and has a loopback of its own.
    if not given or proxy_bypass(service.netloc) or (service.scheme == "http" and _is_local(host)):
        return None
    with suppress(ValueError):
        proxy = urlsplit(given if "://" in given else f"http://{given}")
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            return proxy
    # It is not quoted: it may hold a password.
    raise ConfigurationError(
        f"{service.scheme.upper()}_PROXY must look like http://proxy:3128. Correct it, or add "
        f"{host} to NO_PROXY."
    )


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def send(
    pool: urllib3.HTTPConnectionPool,
    url: str,
    method: str,
    target: str,
    body: Any,
    headers: dict[str, str],
) -> urllib3.BaseHTTPResponse:
    if pool.proxy and url.lower().startswith("http:"):  # https goes through a tunnel
        target = f"http://{urlsplit(url).netloc}{target}"
    try:
        response = pool.urlopen(
            method, target, body, headers, retries=False, redirect=False, assert_same_host=False
        )
    except exceptions.HTTPError as error:
        raise _explain(error, url, proxied=bool(pool.proxy)) from None
    if response.status == 407:
        raise ConfigurationError(_PROXY_LOGIN)
    return response


def _explain(error: exceptions.HTTPError, url: str, *, proxied: bool) -> HoldoutGuardError:
    """Unavailable if a retry may help, as after a hang-up in the TLS handshake."""
    failure = error.original_error if isinstance(error, exceptions.ProxyError) else error
    hang_ups = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
    if isinstance(failure, exceptions.SSLError) and not isinstance(failure.args[0], hang_ups):
        return ConfigurationError(
            f"TLS with {url} failed: {failure}. Check `ca_certs`, and that it speaks https."
        )
    remedy = ", and the proxy: see HTTPS_PROXY, HTTP_PROXY and NO_PROXY" if proxied else ""
    return Unavailable(
        f"No answer from {url} ({type(error).__name__}). Check that the service runs{remedy}."
    )
