"""HTTP with keep-alive, timeouts, and retries that never pay twice."""

import os
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import SplitResult, urlencode, urlsplit

import orjson

from holdoutguard.pickled_token import PickledToken
from holdoutguard_core import limits, wire
from holdoutguard_core.errors import (
    ConfigurationError,
    HoldoutGuardError,
    InvalidRequest,
    RateLimited,
    Unavailable,
)

if TYPE_CHECKING:
    import urllib3  # otherwise loaded by the first request: it is a quarter of the import's time

_CONNECT_SECONDS = 5
_FIRST_CONTACT_SECONDS = 2  # a service that never answered is more likely absent than restarting
_LONGEST_PAUSE_SECONDS = 1
_JOINED_BYTES = 1 << 16  # below this, one write beats one for each array
_CONNECTIONS = 64


class Transport:
    """Safe to share between threads, to fork and to pickle."""

    def __init__(
        self, url: str, token: str, timeout: float, patience: float, ca_certs: str | None
    ) -> None:
        address = _parse(url)
        if not (token.isascii() and token.isprintable()):
            raise ConfigurationError("The token holds characters that no token has. Copy it anew.")
        self.url, self._prefix = url.rstrip("/"), address.path.rstrip("/") + "/v1"
        self._token, self._timeout, self._patience, self._ca_certs = (
            token,
            timeout,
            patience,
            ca_certs,
        )
        self._handover: PickledToken | None = None
        self._pool: tuple[int, urllib3.HTTPConnectionPool] | None = None
        self._has_answered = False

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> dict[str, Any]:
        """The reply to a request under /v1. Fields and parameters that are None are left out."""
        if not self._token:
            raise ConfigurationError(
                "This client has no token: a saved handle holds none. Set HOLDOUTGUARD_TOKEN "
                "before loading it, or get a new handle from a Client."
            )
        target = self._prefix + path + (f"?{urlencode(_given(query))}" if query else "")
        headers = {"Authorization": f"Bearer {self._token}", "Accept": f"{wire.MEDIA_TYPE}, */*"}
        if method != "GET":
            headers["Idempotency-Key"] = idempotency_key or os.urandom(16).hex()
        content = None if body is None else _encode(body, headers)
        give_up, pause = None, 0.02
        while True:
            try:
                return self._attempt(method, target, content, headers)
            except (Unavailable, RateLimited):
                patience = (
                    self._patience
                    if self._has_answered
                    else min(self._patience, _FIRST_CONTACT_SECONDS)
                )
                give_up = give_up or time.monotonic() + patience
                if time.monotonic() >= give_up:
                    raise
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _attempt(
        self, method: str, target: str, content: Any, headers: dict[str, str]
    ) -> dict[str, Any]:
        import urllib3

        try:
            response = self._connections().urlopen(
                method,
                target,
                content,
                headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
            )
        except urllib3.exceptions.SSLError as error:
            raise ConfigurationError(
                f"TLS with {self.url} failed: {error}. Check `ca_certs`."
            ) from None
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(
                f"No answer from {self.url} ({type(error).__name__}). Check that the service runs."
            ) from None
        self._has_answered = True
        media_type = response.headers.get("Content-Type", "")
        if media_type == "application/json" and response.status < 300:
            reply: dict[str, Any] = orjson.loads(response.data)
            return reply
        if media_type == wire.MEDIA_TYPE:
            return wire.decode(response.data)
        if media_type == "application/problem+json":
            raise HoldoutGuardError.from_problem(orjson.loads(response.data))
        kind = Unavailable if response.status in (429, 500, 502, 503, 504) else ConfigurationError
        raise kind(
            f"{self.url} answered {response.status}, and not as holdoutguard does. "
            "Check the URL and any proxy in between."
        )

    def _connections(self) -> "urllib3.HTTPConnectionPool":
        import urllib3

        # A forked child must not speak on its parent's sockets.
        if self._pool is None or self._pool[0] != os.getpid():
            timeout = urllib3.Timeout(
                connect=min(_CONNECT_SECONDS, self._timeout), read=self._timeout
            )
            secure = self.url.lower().startswith("https")
            tls: dict[str, Any] = {"ca_certs": self._ca_certs} if secure else {}
            pool = urllib3.connection_from_url(
                self.url, maxsize=_CONNECTIONS, timeout=timeout, **tls
            )
            self._pool = os.getpid(), pool
        return self._pool[1]

    def close(self) -> None:
        if self._pool is not None:
            self._pool[1].close()
            self._pool = None

    def __repr__(self) -> str:
        return f"Transport({self.url!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        if self._handover is None and self._token:
            self._handover = PickledToken.of(self._token)
        return vars(self) | {"_token": "", "_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._token = self._handover.token() if self._handover else ""
        if not self._token:
            self._handover, self._token = None, os.environ.get("HOLDOUTGUARD_TOKEN", "").strip()


def _parse(url: str) -> SplitResult:
    with suppress(ValueError):
        address = urlsplit(url)
        reachable = address.hostname and address.port != 0 and address.username is None
        if address.scheme in ("http", "https") and reachable:
            return address
    # It is not quoted: it may be the token, given in the wrong place.
    raise ConfigurationError("The service's URL must look like http://127.0.0.1:8470.")


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _encode(body: Mapping[str, Any], headers: dict[str, str]) -> bytes | list[wire.Buffer]:
    fields = _given(body)
    for name, value in fields.items():
        # JSON would turn it into null, and the service could not say what was wrong.
        if isinstance(value, float) and value - value != 0:
            raise InvalidRequest(f"{name}: {value} is not a finite number.")
    try:
        pieces = wire.encode(fields)
    except orjson.JSONEncodeError as error:
        raise InvalidRequest(f"An argument cannot be sent ({error}). Use plain values.") from None
    size = sum(map(len, pieces))
    limits.check(size, limits.BODY_BYTES, "bytes in one request", "Send fewer, or as float32.")
    headers.update({"Content-Type": wire.MEDIA_TYPE, "Content-Length": str(size)})
    return b"".join(pieces) if size < _JOINED_BYTES else pieces
