"""`holdoutguard seal`, `split`, `budget` and `retire`."""

from pathlib import Path
from typing import Any

import click

from holdoutguard.cli import files
from holdoutguard.cli.connection import with_client
from holdoutguard.cli.options import together
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout

_sealing_options = together(
    click.option("--label", required=True, metavar="COLUMN", help="The column to seal."),
    click.option("--id", "id_", metavar="COLUMN", help="Row ids, to align predictions by."),
    click.option("--weight", metavar="COLUMN", help="Row weights, for every metric."),
    click.option(
        "--attribute",
        "attributes",
        multiple=True,
        metavar="COLUMN",
        help="A sensitive column to seal for slice finding. Repeatable.",
    ),
    click.option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        help="[default: inferred from the labels]",
    ),
    click.option("--loss-cap", type=float, help="The cap on a row's log-loss or absolute error."),
    click.option("--budget-bits", type=float, help="[default: up to 8 sqrt(rows)]"),
    click.option(
        "--override",
        multiple=True,
        type=click.Choice(["order", "duplicate", "weights"]),
        help="Seal in spite of this check, on the record. Repeatable.",
    ),
    files.separator_option,
)


@click.command()
@click.argument("name")
@click.argument("file", type=files.FILE)
@_sealing_options
@with_client
def seal(client: Client, name: str, file: Path, **options: Any) -> None:
    """Seal a column of FILE as the holdout NAME."""
    from holdoutguard.cli.labelled import LabelledFile

    _report(LabelledFile(file, **options).seal(client, name))


@click.command()
@click.argument("file", type=files.FILE)
@click.option("--seal", "name", required=True, metavar="NAME", help="The holdout's name.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for train.csv and holdout.csv (Parquet if FILE is).",
)
@click.option(
    "--fraction",
    default=0.25,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of rows to hold out.",
)
@click.option("--seed", type=click.IntRange(0), help="For a repeatable shuffle.")
@click.option(
    "--ignore-duplicates", is_flag=True, help="Rows with equal features are separate cases."
)
@_sealing_options
@with_client
def split(
    client: Client,
    file: Path,
    name: str,
    out: Path,
    fraction: float,
    seed: int | None,
    ignore_duplicates: bool,
    **options: Any,
) -> None:
    """Shuffle FILE, seal a holdout, and write the training rows and the holdout's features."""
    from holdoutguard.cli import splitting
    from holdoutguard.cli.labelled import LabelledFile

    data = LabelledFile(file, **options)
    sides = splitting.choose_sides(data, fraction, seed, ignore_duplicates=ignore_duplicates)
    if sides.duplicates:
        click.echo(
            f"Warning: {sides.duplicates:,} rows repeat another row's features. Each set of such "
            "rows was kept on one side. If they are separate cases, pass --ignore-duplicates.",
            err=True,
        )
    with splitting.written(data, sides, out) as (train_path, holdout_path):
        holdout = data.seal(client, name, sides.holdout)
    _report(holdout)
    click.echo(f"Wrote {train_path}: {len(sides.train):,} training rows.")
    click.echo(f"Wrote {holdout_path}: the holdout's features, in the order to predict them.")


@click.command()
@click.argument("name")
@click.option("--set", "total", type=float, help="The new total: bits, or alpha for a table.")
@with_client
def budget(client: Client, name: str, total: float | None) -> None:
    """Show NAME's budget, or set it."""
    sealed = client.sealed(name)
    click.echo(sealed.budget() if total is None else sealed.set_budget(total))


@click.command()
@click.argument("name")
@click.confirmation_option(prompt="This erases the sealed data for good. Go on?")
@with_client
def retire(client: Client, name: str) -> None:
    """Erase NAME's sealed data, and keep its log."""
    client.sealed(name).retire()
    click.echo(f"Retired {name}.")


def _report(holdout: Holdout) -> None:
    classes = holdout.classes
    shown = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
    task = f"{len(classes)} classes ({shown})" if classes else "regression"
    click.echo(f"Sealed {holdout.name}: {holdout.rows:,} rows, {task}.")
    click.echo(f"Its budget is {holdout.budget()}.")


COMMANDS = [seal, split, budget, retire]
