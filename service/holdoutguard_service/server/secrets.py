"""The sealing key and the admin token: from the environment, or from the state folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from holdoutguard.errors import ConfigurationError


@dataclass(frozen=True)
class Secret:
    """Read from `variable`, from the file that `variable`_FILE names, or from `default_path`."""

    variable: str
    default_path: Path

    @property
    def path(self) -> Path:
        return Path(os.environ.get(f"{self.variable}_FILE") or self.default_path)

    def read(self) -> str:
        """The secret, or "" if there is none yet."""
        if os.environ.get(self.variable):
            return os.environ[self.variable].strip()
        try:
            return self.path.read_text(encoding="ascii").strip()
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeError) as error:
            raise ConfigurationError(f"Cannot read {self.path}: {error}. Mend the file.") from None

    def write(self, secret: str) -> str:
        """Store `secret` whole, for its owner only, and on disk before anything depends on it."""
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        try:
            with open(draft, "w", encoding="ascii", opener=_open_private) as file:
                file.write(f"{secret}\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
            folder = os.open(self.path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write {self.path}: {error.strerror}. Provide it, or set {self.variable}."
            ) from None
        return secret


def sealing_key(state_dir: Path) -> Secret:
    return Secret("HOLDOUTGUARD_SEALING_KEY", state_dir / "sealing-key")


def admin_token(state_dir: Path) -> Secret:
    return Secret("HOLDOUTGUARD_ADMIN_TOKEN", state_dir / "admin-token")


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
