"""HTTP with keep-alive, timeouts, and retries that never pay twice."""

import atexit
import hashlib
import os
import random
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import SplitResult, unquote, urlencode, urlsplit

import orjson

from holdoutguard_core import limits, wire
from holdoutguard_core.errors import (
    PROBLEM_TYPE,
    ConfigurationError,
    HoldoutGuardError,
    InvalidRequest,
    LimitExceeded,
    RateLimited,
    Unavailable,
)
from holdoutguard_core.receipts import Receipts
from holdoutguard_core.tokens import holds_token

if TYPE_CHECKING:
    import urllib3  # otherwise loaded by the first request: it is a quarter of the import's time

_FIRST_CONTACT_SECONDS = 2  # a service that never answered is more likely absent than restarting
_LONGEST_PAUSE_SECONDS = 1
_JOINED_BYTES = 1 << 16  # below this, one write beats one for each array
_PIECE_BYTES = 1 << 18  # the timeout bounds the sending of each piece, not of the whole body
_SEED_BYTES = 32
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class Transport:
    """Safe to share between threads, to fork and to pickle."""

    def __init__(
        self, url: str, token: str, timeout: float, patience: float, ca_certs: str | None
    ) -> None:
        address = _parse(url)
        if not (token.isascii() and token.isprintable()):
            raise ConfigurationError("The token holds characters that no token has. Copy it anew.")
        self.url, self._prefix = url.rstrip("/"), address.path.rstrip("/") + "/v1"
        self._token, self._ca_certs = token, ca_certs
        self._timeout, self._patience = timeout, patience
        self._pickled_token: PickledToken | None = None
        self._pool: tuple[int, urllib3.HTTPConnectionPool] | None = None
        self._patience_now = min(patience, _FIRST_CONTACT_SECONDS)
        self._receipts = Receipts()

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
        if holds_token(unquote(target), self._token):
            raise InvalidRequest("A token was given where a name belongs. Give the name instead.")
        headers = {"Authorization": f"Bearer {self._token}", "Accept": f"{wire.MEDIA_TYPE}, */*"}
        headers |= self._receipts.headers_for(target)
        if method != "GET":
            headers["Idempotency-Key"] = idempotency_key or os.urandom(16).hex()
        content = None if body is None else _encode(body, headers)
        give_up, pause = None, 0.02
        while True:
            try:
                return self._attempt(method, target, content, headers)
            except (Unavailable, RateLimited):
                give_up = give_up or time.monotonic() + self._patience_now
                if time.monotonic() >= give_up:
                    raise
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _attempt(
        self, method: str, target: str, content: Any, headers: dict[str, str]
    ) -> dict[str, Any]:
        from holdoutguard.http.connections import send

        response = send(self._connections(), self.url, method, target, content, headers)
        self._patience_now = self._patience
        self._receipts.keep(target, response.headers)
        return _read_reply(response, self.url)

    def _connections(self) -> "urllib3.HTTPConnectionPool":
        # A forked child must not speak on its parent's sockets.
        if self._pool is None or self._pool[0] != os.getpid():
            from holdoutguard.http.connections import open_pool

            self._pool = os.getpid(), open_pool(self.url, self._timeout, self._ca_certs)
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
        if self._pickled_token is None and self._token:
            self._pickled_token = PickledToken.of(self._token)
        return vars(self) | {"_token": "", "_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._token = self._pickled_token.token() if self._pickled_token else ""
        if not self._token:
            self._pickled_token = None
            self._token = os.environ.get("HOLDOUTGUARD_TOKEN", "").strip()


def _read_reply(response: "urllib3.BaseHTTPResponse", url: str) -> dict[str, Any]:
    """Raises the service's problem, or one for what a gateway sent in its place."""
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if media_type == wire.MEDIA_TYPE:
        return wire.decode(response.data)
    document = None
    if media_type.endswith("json"):
        with suppress(orjson.JSONDecodeError):
            document = orjson.loads(response.data)
    if isinstance(document, dict) and response.status < 300:
        return document
    if isinstance(document, dict) and str(document.get("type")).startswith(PROBLEM_TYPE):
        raise HoldoutGuardError.from_problem(document)
    if response.status == 413:
        raise LimitExceeded(
            f"A proxy in front of {url} refused the body as too large. Raise its limit, such as "
            f"nginx's client_max_body_size, to {limits.BODY_BYTES // limits.MIB} MiB."
        )
    raise (Unavailable if response.status in _PASSING_STATUSES else ConfigurationError)(
        f"{url} answered {response.status}, and not as holdoutguard does. "
        "Check the URL and any proxy in between."
    )


def _parse(url: str) -> SplitResult:
    with suppress(ValueError):
        address = urlsplit(url)
        reachable = address.hostname and address.port != 0 and address.username is None
        if address.scheme in ("http", "https") and reachable and not holds_token(url):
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
    if size < _JOINED_BYTES:
        return b"".join(pieces)
    return [
        memoryview(piece)[start : start + _PIECE_BYTES]
        for piece in pieces
        for start in range(0, len(piece), _PIECE_BYTES)
    ]


@dataclass(frozen=True, repr=False)
class PickledToken:
    """Gets a token to worker processes under a one-time pad, since no pickle may hold it.

    The pad's seed is in a file that only this user can read, and that goes when this process ends.
    """

    seed_path: str
    masked: bytes

    @classmethod
    def of(cls, token: str) -> "PickledToken":
        seed = os.urandom(_SEED_BYTES)
        descriptor, path = tempfile.mkstemp(prefix="holdoutguard-", suffix=".pad")
        with os.fdopen(descriptor, "wb") as file:
            file.write(seed)
        atexit.register(_remove, path, os.getpid())
        return cls(path, _mask(token.encode(), seed))

    def token(self) -> str:
        """The token, or "" on another machine or after its process has ended."""
        try:
            return _mask(self.masked, Path(self.seed_path).read_bytes()).decode("ascii")
        except (OSError, UnicodeError):
            return ""


def _mask(data: bytes, seed: bytes) -> bytes:
    pad = hashlib.shake_256(seed).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        Path(path).unlink(missing_ok=True)
