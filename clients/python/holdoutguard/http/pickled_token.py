"""Gets a token to worker processes, although no pickle may hold it.

A pickle holds the token under a one-time pad. The pad's seed is in a file that only this user can
read, and that goes when this process ends. Neither is of any use without the other.
"""

import atexit
import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

_SEED_BYTES = 32


@dataclass(frozen=True, repr=False)
class PickledToken:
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
