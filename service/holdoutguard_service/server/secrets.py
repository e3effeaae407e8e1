"""The sealing key and the admin token: from the environment, or from the state folder."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from holdoutguard_core.errors import ConfigurationError


@dataclass(frozen=True)
class Secret:
    """Read from `variable`, from the file that `variable`_FILE names, or from `default_path`."""

    variable: str
    default_path: Path

    @property
    def path(self) -> Path:
        return Path(os.environ.get(f"{self.variable}_FILE") or self.default_path)

    @property
    def is_supplied(self) -> bool:
        """Whether it comes from the operator, and so may be shared by other replicas."""
        return bool(os.environ.get(self.variable) or os.environ.get(f"{self.variable}_FILE"))

    @property
    def place(self) -> str:
        return self.variable if os.environ.get(self.variable) else str(self.path)

    def read_all(self) -> list[str]:
        """The secrets, where there may be several, apart by commas or white space."""
        return self.read().replace(",", " ").split()

    def read(self) -> str:
        """The secret, or "" if there is none yet."""
        if os.environ.get(self.variable):
            return os.environ[self.variable].strip()
        try:
            return self.path.read_text(encoding="utf-8-sig").strip()
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise ConfigurationError(f"Cannot read {self.path}: {reason}. Mend the file.") from None

    def write(self, secret: str) -> str:
        try:
            with replacing(self.path) as file:
                file.write(f"{secret}\n".encode())
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write {self.path}: {error.strerror}. Provide it, or set {self.variable}."
            ) from None
        return secret


def sealing_key(state_dir: Path) -> Secret:
    return Secret("HOLDOUTGUARD_SEALING_KEY", state_dir / "sealing-key")


def admin_token(state_dir: Path) -> Secret:
    return Secret("HOLDOUTGUARD_ADMIN_TOKEN", state_dir / "admin-token")


def redis_url() -> str:
    """From the file that HOLDOUTGUARD_REDIS_URL_FILE names, since a URL may hold a password."""
    secret = Secret("HOLDOUTGUARD_REDIS_URL", Path(os.devnull))
    if secret.is_supplied and not secret.read():
        raise ConfigurationError(f"{secret.place} is missing or empty. Put the Redis URL in it.")
    return secret.read()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Writes `path` whole or not at all, for its owner only, and syncs it to disk."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
