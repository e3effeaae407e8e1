"""`holdoutguard serve`."""

import os
from pathlib import Path

import click

from holdoutguard import extras, local
from holdoutguard.cli.connection import state_dir_option
from holdoutguard.protocol import limits


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8470, type=click.IntRange(0, 65535), help="0 picks a free one.")
@state_dir_option
@click.option(
    "--redis-url",
    envvar="HOLDOUTGUARD_REDIS_URL",
    show_envvar=True,
    help="A Redis to use, instead of a private one in the state folder.",
)
@click.option(
    "--workers", default=min(os.cpu_count() or 2, 4), type=click.IntRange(1), help="Processes."
)
@click.option(
    "--rate-limit",
    default=limits.REQUESTS_PER_SECOND,
    type=click.IntRange(1),
    help="Requests a second, for each token and worker.",
)
def serve(
    host: str,
    port: int,
    state_dir: Path | None,
    redis_url: str | None,
    workers: int,
    rate_limit: int,
) -> None:
    """Run the service.

    The first start writes the admin token and the sealing key to the state folder.
    """
    with extras.requires("server"):
        from holdoutguard_service.server.serve import Settings, serve

    serve(
        Settings(host, port, state_dir or local.default_state_dir(), redis_url, workers, rate_limit)
    )


COMMANDS = [serve]
