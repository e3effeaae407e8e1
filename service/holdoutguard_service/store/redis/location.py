"""Where Redis is, and how to reach it: one URL for a server, a Sentinel group or a Cluster."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.connection import parse_url

from holdoutguard_core.errors import ConfigurationError

Address = tuple[str, int]
"""A host and a port, or a socket's path and 0."""

_PORTS = {"": 6379, "cluster": 6379, "sentinel": 26379}
_OWN_OPTIONS = ("min_replicas", "sentinel_username", "sentinel_password")
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_check_hostname")
_PLAIN_OPTIONS = ("db", "username", "password", "socket_timeout", "socket_connect_timeout")
_FORMS = (
    "redis://HOST:PORT, unix://PATH, redis+sentinel://HOST:PORT,HOST:PORT/GROUP or "
    "redis+cluster://HOST:PORT,HOST:PORT, with rediss for TLS"
)


@dataclass(frozen=True, repr=False)
class Location:
    """`kind` is "", "sentinel" or "cluster". `options` are redis-py's, for a node that holds data,
    and `seed_options` for the `seeds`, which say where the data is."""

    kind: str
    seeds: list[Address]
    group: str
    options: dict[str, Any]
    seed_options: dict[str, Any]
    min_replicas: int | None

    @classmethod
    def parse(cls, url: str) -> "Location":
        try:
            return cls._parse(url.strip())
        except ValueError:
            # Neither the URL nor the parser's message is quoted: they may hold the password.
            raise ConfigurationError(f"The Redis URL is invalid. Use {_FORMS}.") from None

    @classmethod
    def _parse(cls, url: str) -> "Location":
        parts = urlsplit(url)
        scheme, _, kind = parts.scheme.partition("+")
        login, _, hosts = parts.netloc.rpartition("@")
        group, _, path = parts.path[1:].partition("/") if kind == "sentinel" else ("", "", "")
        if kind not in _PORTS or (kind == "sentinel" and not group) or (not kind and "," in hosts):
            raise ValueError
        path = f"/{path}" if group else parts.path
        options: dict[str, Any] = parse_url(f"{scheme}://{login}@{path}?{parts.query}")  # type: ignore[no-untyped-call]
        if scheme == "unix":
            seeds = [(options.pop("path", ""), 0)]
        else:
            seeds = [_address(host, _PORTS[kind]) for host in hosts.split(",")]
        if not all(host for host, _ in seeds):
            raise ValueError
        _require_known(options, scheme)
        least, username, password = (options.pop(name, None) for name in _OWN_OPTIONS)
        if least is not None and int(least) < 0:
            raise ValueError
        sentinel_login = {"username": username, "password": password, "db": 0} if group else {}
        least = least and int(least)
        return cls(kind, seeds, unquote(group), options, options | sentinel_login, least)


def name_of(address: Address) -> str:
    host, port = address
    return f"{host}:{port}" if port else host


def _address(host: str, default_port: int) -> Address:
    parts = urlsplit(f"//{host}")
    return parts.hostname or "", parts.port or default_port


def _require_known(options: dict[str, Any], scheme: str) -> None:
    known = (*_OWN_OPTIONS, *_PLAIN_OPTIONS, *(_TLS_OPTIONS if scheme == "rediss" else ()))
    for name in options.keys() - {*known, "connection_class"}:
        raise ConfigurationError(
            f"A {scheme}:// URL has no option {name!r:.40}. Use only: {', '.join(known)}."
        )
