"""Refuses a Redis that could forget a charge."""

from collections.abc import Iterable, Mapping
from contextlib import closing, suppress

import redis

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.location import name_of
from holdoutguard_service.store.redis.node_connection import NodeConnection, pairs
from holdoutguard_service.store.redis.topology import Primary

_OLDEST_VERSION = (6, 2)
# Each setting, the value that it needs, and what could happen otherwise.
_NEEDED = {
    "maxmemory-policy": ("noeviction", "it may evict a ledger's keys"),
    "appendonly": ("yes", "it does not keep each charge on disk"),
    "appendfsync": ("always", "a power cut could refund answers already given"),
    "no-appendfsync-on-rewrite": ("no", "a power cut could refund answers already given"),
}
_HARMLESS_DEFAULTS = {"no-appendfsync-on-rewrite": "no"}


def parse_stated(text: str) -> dict[str, str]:
    """What an operator says of a Redis that hides its settings, as NAME=VALUE,NAME=VALUE."""
    stated = {}
    for item in text.replace(",", " ").split():
        name, _, value = item.partition("=")
        if name not in _NEEDED or not value:
            raise ConfigurationError(
                f"--redis-settings takes NAME=VALUE for {', '.join(_NEEDED)}; not {item!r:.60}."
            )
        stated[name] = value
    return stated


def require_durable(backend: Backend, stated: Mapping[str, str]) -> None:
    """Check every primary. Raises redis-py's errors if one is out of reach, or still loading."""
    for primary in backend.primaries():
        with closing(backend.connect(primary.address)) as connection:
            # PING fails while Redis is loading.
            connection.exchange(("PING",), *[("WAIT", 0, 0)] * bool(primary.replicas))
            info = connection.info()
            _require_kind(info, backend.location.kind)
            shown = shown_settings(connection, _NEEDED)
        if "aof_enabled" in info:
            shown["appendonly"] = "no" if info["aof_enabled"] == "0" else "yes"
        if "maxmemory_policy" in info:
            shown["maxmemory-policy"] = info["maxmemory_policy"]
        _require_settings({**_HARMLESS_DEFAULTS, **stated, **shown}, primary)


def shown_settings(connection: NodeConnection, names: Iterable[str]) -> dict[str, str]:
    with suppress(redis.ResponseError):  # a managed Redis hides CONFIG
        replies = connection.exchange(*(("CONFIG", "GET", name) for name in names))
        return pairs([item for reply in replies for item in reply])
    return {}


def _require_kind(info: Mapping[str, str], kind: str) -> None:
    version = info.get("redis_version", "0")
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_VERSION:
        raise ConfigurationError(f"Redis {version} is too old. Use Redis 6.2 or later, or Valkey.")
    mode = info.get("redis_mode") or info.get("server_mode")
    if not kind and mode in ("cluster", "sentinel"):
        raise ConfigurationError(f"This Redis runs in {mode} mode. Use a redis+{mode}:// URL.")
    if not kind and info.get("role") == "slave":
        raise ConfigurationError("This Redis is a replica. Give the URL of its primary.")


def _require_settings(known: Mapping[str, str], primary: Primary) -> None:
    hidden = [f"{name}={value}" for name, (value, _) in _NEEDED.items() if name not in known]
    if hidden:
        raise ConfigurationError(
            "This Redis hides its settings. Check them with its provider, then state them: "
            f"--redis-settings {','.join(hidden)}"
        )
    if primary.replicas and known["appendfsync"] == "everysec":
        known = {**known, "appendfsync": "always"}  # each write is on a second machine instead
    faults = [
        f"`{name}` is {known[name]}, so {risk}: set it to {value}."
        for name, (value, risk) in _NEEDED.items()
        if known[name] != value
    ]
    if faults:
        raise ConfigurationError(
            f"The Redis at {name_of(primary.address)} is not safe to use. {' '.join(faults)}"
        )
