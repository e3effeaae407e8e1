"""The commands that run the service or look after it: `serve`, `demo`, `admin` and `recount`."""

import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdoutguard.cli.options import FILE, state_dir_option, with_client
from holdoutguard.client import Client
from holdoutguard_core import extras, limits, state_folder

if TYPE_CHECKING:
    from holdoutguard_service.server.admin import Operator

redis_url_option = click.option(
    "--redis-url",
    envvar="HOLDOUTGUARD_REDIS_URL",
    show_envvar=True,
    help="A Redis server, Sentinel group or Cluster, instead of a private one in the state folder.",
)


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option(
    "--port", default=8470, type=click.IntRange(0, 65535), help="The port. 0 picks a free one."
)
@state_dir_option
@redis_url_option
@click.option(
    "--redis-settings",
    default="",
    envvar="HOLDOUTGUARD_REDIS_SETTINGS",
    show_envvar=True,
    help="If your Redis refuses CONFIG GET, state its settings as NAME=VALUE,NAME=VALUE.",
)
@click.option(
    "--workers",
    default=min(os.cpu_count() or 2, 4),
    type=click.IntRange(1),
    help="How many worker processes to run.",
)
@click.option(
    "--rate-limit",
    default=limits.REQUESTS_PER_SECOND,
    type=click.IntRange(1),
    help="The most requests a second that each worker takes from one token.",
)
@click.option("--tls-cert", type=FILE, help="Serve HTTPS with this certificate chain.")
@click.option("--tls-key", type=FILE, help="The certificate's private key.")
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


@click.command()
@click.option(
    "--seed",
    type=click.IntRange(0),
    help="Seeds the data. The service's own random choices still vary.",
)
def demo(seed: int | None) -> None:
    """Watch a search overfit, and then a month of retrains, on a service of its own."""
    with extras.requires("demo"):
        import holdoutguard_service.server.serve  # noqa: F401
        from holdoutguard.demo.story import run_demo

    run_demo(seed, click.echo)


@click.group()
def admin() -> None:
    """Back up, restore, and replace secrets.

    These reach Redis itself and need no token. Give them the state folder, the Redis URL and the
    secrets that `serve` has.
    """


@admin.command("reset-token")
@state_dir_option
@redis_url_option
def reset_token(state_dir: Path | None, redis_url: str | None) -> None:
    """Replace a lost or leaked admin token.

    The new one is written to the state folder, unless HOLDOUTGUARD_ADMIN_TOKEN or
    HOLDOUTGUARD_ADMIN_TOKEN_FILE supplies it.
    """
    click.echo(_operator(state_dir, redis_url).reset_token())


@admin.command("rotate-key")
@state_dir_option
@redis_url_option
def rotate_key(state_dir: Path | None, redis_url: str | None) -> None:
    """Move all data to a new sealing key, while the service runs.

    The new key is written to the state folder. If the key comes from HOLDOUTGUARD_SEALING_KEY or
    HOLDOUTGUARD_SEALING_KEY_FILE, set that to NEW,OLD first.
    """
    click.echo(_operator(state_dir, redis_url).rotate_key())


@admin.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@state_dir_option
@redis_url_option
def backup(file: Path, state_dir: Path | None, redis_url: str | None) -> None:
    """Copy all data to FILE, while the service runs. Labels stay encrypted."""
    click.echo(_operator(state_dir, redis_url).back_up(file))


@admin.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@state_dir_option
@redis_url_option
@click.option(
    "--nothing-since",
    is_flag=True,
    help="State, in each log, that nothing was answered after the backup, as in a planned move.",
)
def restore(file: Path, state_dir: Path | None, redis_url: str | None, nothing_since: bool) -> None:
    """Fill an empty store from the backup in FILE.

    What was spent after the backup is unknown, so each whole budget counts as spent, until a
    custodian records the true figure with `holdoutguard recount`.
    """
    click.echo(_operator(state_dir, redis_url).restore(file, nothing_since=nothing_since))


def _operator(state_dir: Path | None, redis_url: str | None) -> "Operator":
    with extras.requires("server"):
        from holdoutguard_service.server.admin import Operator

    folder = state_dir or state_folder.running_state_dir() or state_folder.default_state_dir()
    return Operator(folder.absolute(), redis_url)


@click.command()
@click.argument("name")
@click.option(
    "--spent", type=float, required=True, help="All that it had spent, from sealing until the loss."
)
@click.option(
    "--vault-bits", type=float, help="Its vault bits at the loss.  [default: the worst case]"
)
@click.option(
    "--certificates",
    type=int,
    help="How many certificates it had issued.  [default: the worst case]",
)
@with_client
def recount(
    client: Client, name: str, spent: float, vault_bits: float | None, certificates: int | None
) -> None:
    """Record what NAME had truly spent before a loss or a restore.

    Until you do, its whole budget counts as spent. This needs a custodian's token, and every later
    certificate mentions it.
    """
    click.echo(client.sealed(name).recount(spent, vault_bits=vault_bits, certificates=certificates))


COMMANDS = [serve, demo, admin, recount]
