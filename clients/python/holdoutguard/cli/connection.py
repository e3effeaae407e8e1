"""How commands find the service."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from holdoutguard.client import Client
from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError

state_dir_option = click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The service's state folder.  "
    "[default: HOLDOUTGUARD_STATE_DIR or ~/.local/state/holdoutguard]",
)


def with_client(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the options --url and --state-dir, and a Client as its first argument."""

    @click.option("--url", help="The service.  [default: HOLDOUTGUARD_URL or the local one]")
    @state_dir_option
    @functools.wraps(command)
    def connected(url: str | None, state_dir: Path | None, **arguments: Any) -> Any:
        return command(_connect(url, state_dir), **arguments)

    return connected


def _connect(url: str | None, state_dir: Path | None) -> Client:
    """A token is never an option, since other users can read a command line."""
    url = url or (None if state_dir else os.environ.get("HOLDOUTGUARD_URL"))
    token = os.environ.get("HOLDOUTGUARD_TOKEN")
    if not url:
        url, admin_token = state_folder.find(state_dir)
        token = token or admin_token
    elif not token and state_folder.running_state_dir(state_dir):
        local_url, admin_token = state_folder.find(state_dir)
        token = admin_token if url.rstrip("/") == local_url else None
    if not token:
        raise ConfigurationError(f"There is no token for {url}. Set HOLDOUTGUARD_TOKEN.")
    return Client(url, token, patience=10)
