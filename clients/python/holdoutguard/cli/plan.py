"""`holdoutguard plan`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import orjson

from holdoutguard.cli.options import format_option, state_dir_option, with_client
from holdoutguard.client import Client
from holdoutguard.planning import planner
from holdoutguard.planning.plans import Plan

_WITHOUT_HOLDOUT = ("margin", "rows", "vault", "classes", "loss_cap")


@click.command()
@click.argument("name", required=False)
@click.option("--margin", type=float, help="Find how many rows give an interval of ± this much.")
@click.option("--rows", type=int, help="Find how wide an interval this many rows give.")
@click.option("--metric", help="What to measure.  [default: error, or mse for regression]")
@click.option("--value", type=float, help="The score that you expect.  [default: a poor one]")
@click.option("--certificates", type=int, help="How many scores you will certify.  [default: 1]")
@click.option("--gates", type=int, help="How many gates or promotions you will ask for.")
@click.option(
    "--disagreement", type=float, help="The share of rows on which a gate's two models differ."
)
@click.option("--queries", type=int, help="How many candidates the search asks about.")
@click.option(
    "--corrections",
    type=int,
    help="How many of their estimates will be corrected.  [default: 1%, up to 10]",
)
@click.option("--bits", type=float, help="The bits that other searches will spend.")
@click.option("--vault", type=float, help="The vault's share of the rows.  [default: as for seal]")
@click.option("--classes", type=int, help="How many classes there are.  [default: 2]")
@click.option("--positives", type=float, help="With two classes, the share of rows in the second.")
@click.option("--loss-cap", type=float, help="The cap on a row's log-loss or absolute error.")
@click.option("--cap", type=float, help="With NAME: a cap on a row's loss, as for certify.")
@format_option("text", "json")
@click.option("--url", help="With NAME: the service.  [default: HOLDOUTGUARD_URL or the local one]")
@state_dir_option
def plan(
    name: str | None, format_: str, url: str | None, state_dir: Path | None, **options: Any
) -> None:
    """Work out the rows for a --margin, the margin of --rows, or that of the holdout NAME now.

    It shows the free alternatives too. It costs nothing, and without NAME it needs no service.
    """
    given = {option: value for option, value in options.items() if value is not None}
    if name is None:
        if "cap" in given or ("margin" in given) == ("rows" in given):
            raise click.UsageError("Give one of --margin, --rows and NAME; --cap goes with NAME.")
        planned = planner.plan(**given)
    else:
        for option in given.keys() & _WITHOUT_HOLDOUT:
            flag = "--" + option.replace("_", "-")
            raise click.UsageError(
                f"{flag} is for a holdout yet to be sealed. Leave it or NAME out."
            )
        planned = with_client(_plan_for)(url, state_dir, name=name, given=given)
    document = asdict(planned) | {"fits_budget": planned.fits_budget}
    click.echo(orjson.dumps(document) if format_ == "json" else planned)


def _plan_for(client: Client, name: str, given: dict[str, Any]) -> Plan:
    return client.holdout(name).plan(**given)


COMMANDS = [plan]
