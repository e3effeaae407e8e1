"""Finds the service that runs on this machine, through its state folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdoutguard_core.errors import ConfigurationError


def _home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "holdoutguard")


def default_state_dir() -> Path:
    return Path(os.environ.get("HOLDOUTGUARD_STATE_DIR") or _home())


@contextmanager
def announced(state_dir: Path, url: str) -> Iterator[None]:
    """Lets `find` locate the service for as long as the context lasts."""
    owner, pointer = os.getpid(), _home() / "last-served"
    (state_dir / "url").write_text(url, encoding="utf-8")
    with suppress(OSError):  # a container may have no home to write to
        pointer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        pointer.write_bytes(os.fsencode(state_dir))
    try:
        yield
    finally:
        if os.getpid() == owner:  # forked workers leave through here too
            (state_dir / "url").unlink(missing_ok=True)


def running_state_dir(state_dir: Path | None = None) -> Path | None:
    """That folder if a service runs on it; by default, the usual one or else the last served."""
    folders = [state_dir or default_state_dir()]
    if state_dir is None and not os.environ.get("HOLDOUTGUARD_STATE_DIR"):
        with suppress(OSError):
            folders.append(Path(os.fsdecode((_home() / "last-served").read_bytes())))
    return next(filter(_is_served, folders), None)


def find(state_dir: Path | None = None) -> tuple[str, str]:
    """The running service's URL, and its admin token or "" if that cannot be read."""
    folder = running_state_dir(state_dir)
    if folder is None:
        raise ConfigurationError(
            f"No service is running on {state_dir or default_state_dir()}. Start one with "
            "`holdoutguard serve`, or set HOLDOUTGUARD_URL and HOLDOUTGUARD_TOKEN."
        )
    token = ""
    with suppress(OSError):
        token = (folder / "admin-token").read_text(encoding="ascii").strip()
    return (folder / "url").read_text(encoding="utf-8"), token


def _is_served(folder: Path) -> bool:
    """A killed service leaves its URL behind, and no token may go to whoever has the port now."""
    if not os.access(folder / "url", os.R_OK):
        return False
    import fcntl  # absent on Windows, where no service runs

    with (folder / "lock").open() as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False
