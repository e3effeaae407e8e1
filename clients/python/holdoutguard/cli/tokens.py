"""`holdoutguard token`."""

import re

import click

from holdoutguard.cli.options import with_client
from holdoutguard.client import Client
from holdoutguard.http.handles import Ledger
from holdoutguard.results.display import format_table

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

_holdout_option = click.option(
    "--holdout", help="The holdout or table.  [default: the whole service]"
)


def _ledger(client: Client, holdout: str | None) -> Ledger:
    return client if holdout is None else client.sealed(holdout)


def _duration(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", text)
    if match is None:
        raise click.BadParameter("give a number and a unit, as in 90s, 15m, 12h or 30d")
    return float(match[1]) * _SECONDS[match[2]]


@click.group()
def token() -> None:
    """Create, list and revoke tokens."""


@token.command()
@click.argument("name")
@_holdout_option
@click.option(
    "--role",
    default="analyst",
    type=click.Choice(["analyst", "searcher", "auditor", "custodian"]),
    help="A searcher can only search, an analyst can also ask the vault, an auditor can only "
    "read, and a custodian can do everything.",
)
@click.option("--allowance", type=float, help="The most it may spend: bits, or alpha on a table.")
@click.option(
    "--vault-allowance",
    type=float,
    metavar="BITS",
    help="The most vault bits that an analyst may spend. These widen everyone's intervals.",
)
@click.option("--expires-in", type=_duration, metavar="DURATION", help="Such as 12h or 30d.")
@with_client
def create(
    client: Client,
    name: str,
    holdout: str | None,
    role: str,
    allowance: float | None,
    vault_allowance: float | None,
    expires_in: float | None,
) -> None:
    """Print a new token for NAME. It is shown only now."""
    if holdout is None and role in ("analyst", "searcher"):
        raise click.UsageError(f"The role {role} belongs to one holdout. Name it with --holdout.")
    ledger = _ledger(client, holdout)
    click.echo(ledger._issue_token(name, role, allowance, expires_in, vault_allowance))


@token.command("list")
@_holdout_option
@with_client
def list_tokens(client: Client, holdout: str | None) -> None:
    """List tokens, without their secrets. By default, those of every holdout too."""
    ledgers = [client.sealed(holdout)] if holdout else [client, *client.all_sealed()]
    rows = [
        (
            getattr(ledger, "name", "(all)"),
            each.name,
            each.id,
            each.role,
            each.allowance,
            each.vault_allowance_bits,
            each.expires and f"{each.expires:%Y-%m-%d %H:%M} UTC",
            "revoked" if each.revoked else "",
        )
        for ledger in ledgers
        for each in ledger.tokens()
    ]
    headers = ["holdout", "name", "id", "role", "allowance", "vault allowance", "expires", "state"]
    click.echo(format_table(headers, rows))


@token.command()
@click.argument("name_or_id")
@_holdout_option
@with_client
def revoke(client: Client, name_or_id: str, holdout: str | None) -> None:
    """Revoke the token with this id, or all with this name, at once."""
    revoked = _ledger(client, holdout).revoke_token(name_or_id)
    click.echo(
        f"Revoked {', '.join(each.id for each in revoked)}." if revoked else "Already revoked."
    )


COMMANDS = [token]
