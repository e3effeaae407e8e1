"""`holdoutguard serve`."""

import gc
import os
from pathlib import Path
from typing import Any

import click

from holdoutguard.cli.connection import state_dir_option
from holdoutguard_core import extras, limits, state_folder

_PEM_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

redis_url_option = click.option(
    "--redis-url",
    envvar="HOLDOUTGUARD_REDIS_URL",
    show_envvar=True,
    help="A Redis server, Sentinel group or Cluster, instead of a private one in the state folder.",
)


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8470, type=click.IntRange(0, 65535), help="0 picks a free one.")
@state_dir_option
@redis_url_option
@click.option(
    "--redis-settings",
    default="",
    envvar="HOLDOUTGUARD_REDIS_SETTINGS",
    show_envvar=True,
    help="The settings of a Redis that hides them, as NAME=VALUE,NAME=VALUE.",
)
@click.option(
    "--workers",
    default=min(os.cpu_count() or 2, 4),
    type=click.IntRange(1),
    help="Worker processes.",
)
@click.option(
    "--rate-limit",
    default=limits.REQUESTS_PER_SECOND,
    type=click.IntRange(1),
    help="Requests a second, for each token and worker.",
)
@click.option("--tls-cert", type=_PEM_FILE, help="Serve HTTPS with this certificate chain.")
@click.option("--tls-key", type=_PEM_FILE, help="The certificate's private key.")
def serve(state_dir: Path | None, **options: Any) -> None:
    """Run the service.

    The first start writes the admin token and the sealing key to the state folder.
    """
    # Modules are never garbage. Not looking saves time now, and keeps workers sharing their pages.
    gc.disable()
    try:
        with extras.requires("server"):
            from holdoutguard_service.server.serve import Settings, serve
        gc.freeze()
    finally:
        gc.enable()
    serve(Settings(state_dir=state_dir or state_folder.default_state_dir(), **options))


COMMANDS = [serve]
