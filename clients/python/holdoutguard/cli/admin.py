"""`holdoutguard admin` and `holdoutguard recount`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdoutguard.cli.connection import state_dir_option, with_client
from holdoutguard.cli.serve import redis_url_option
from holdoutguard.client import Client
from holdoutguard_core import extras, state_folder

if TYPE_CHECKING:
    from holdoutguard_service.server.admin import Operator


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
@click.option("--vault-bits", type=float, help="Its vault bits then.  [default: the most]")
@click.option("--certificates", type=int, help="Its certificates by then.  [default: the most]")
@with_client
def recount(
    client: Client, name: str, spent: float, vault_bits: float | None, certificates: int | None
) -> None:
    """Record what NAME had truly spent before a loss or a restore.

    Until you do, its whole budget counts as spent. This needs a custodian's token, and every later
    certificate mentions it.
    """
    click.echo(client.sealed(name).recount(spent, vault_bits=vault_bits, certificates=certificates))


COMMANDS = [admin, recount]
