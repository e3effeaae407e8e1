"""`holdoutguard slices`: where does a model fail?"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import orjson

from holdoutguard.cli import options
from holdoutguard.cli.options import chosen_metric, metric_options, predictions_options, with_client
from holdoutguard.client import Client
from holdoutguard.files.dialect import Dialect


@click.command()
@click.argument("name")
@click.argument("predictions", type=options.FILE)
@click.argument("attributes", type=options.FILE, required=False)
@metric_options()
@click.option("--drop", multiple=True, metavar="COLUMN", help="Do not slice by this; repeatable.")
@click.option(
    "--text",
    multiple=True,
    metavar="COLUMN",
    help="Read this column's numbers as categories; repeatable.",
)
@click.option(
    "--sealed",
    multiple=True,
    metavar="NAME",
    help="A sealed attribute to slice by; repeatable.  [default: all]",
)
@click.option("--no-sealed", is_flag=True, help="Leave the sealed attributes out.")
@click.option("-k", "--k", type=int, help="At most this many slices.  [default: 5]")
@click.option(
    "--method",
    type=click.Choice(["lattice", "tree"]),
    help="Try all combinations of conditions, or grow a tree.  [default: lattice]",
)
@click.option(
    "--max-depth", type=int, help="The most conditions in a slice.  [default: 2, or 3 in a tree]"
)
@click.option("--min-size", type=int, help="The fewest rows in a slice.  [default: 30]")
@click.option(
    "--min-effect",
    type=float,
    help="How much worse a slice must be, in standard deviations.  [default: 0.45]",
)
@click.option("--alpha", type=float, help="The chance of a false slice.  [default: 0.05]")
@click.option(
    "--correction",
    type=click.Choice(["bonferroni", "bh", "alpha_investing"]),
    help="How to allow for the number of slices tested.  [default: bonferroni]",
)
@click.option("--bins", type=int, help="How many ranges a numeric attribute has.  [default: 5]")
@click.option("--cap", type=float, help="The cap on one row's loss.")
@predictions_options
@options.plot_option
@options.format_option("table", "json")
@with_client
def slices(
    client: Client,
    name: str,
    predictions: Path,
    attributes: Path | None,
    metric: str | None,
    drop: Sequence[str],
    text: Sequence[str],
    sealed: Sequence[str],
    no_sealed: bool,
    id_: str | None,
    by_position: bool,
    columns: Sequence[str],
    dialect: Dialect,
    pos_label: str | None,
    plot: Path | None,
    format_: str,
    **settings: Any,
) -> None:
    """Find the slices of the holdout NAME on which the file PREDICTIONS does badly.

    Slices are made of the columns of the file ATTRIBUTES, such as the holdout's features, and of
    the attributes that were sealed with it. Each slice found costs 15 to 40 bits.
    """
    if sealed and no_sealed:
        raise click.UsageError("Pass --sealed or --no-sealed, not both.")
    from holdoutguard.files.predictions import FileAligner

    holdout = client.holdout(name)
    chosen = chosen_metric(holdout, metric, pos_label)
    files = FileAligner(holdout.aligner(chosen), dialect, id_, by_position)
    (model,) = files.models(predictions, columns=columns)
    found = holdout.find_slices(
        model.predictions,
        attributes and files.attributes(attributes, model, drop=drop, text=text),
        chosen,
        sealed=() if no_sealed else sealed or None,
        **settings,
    )
    as_json = orjson.dumps(asdict(found), default=lambda condition: condition._asdict())
    click.echo(as_json if format_ == "json" else str(found))
    if plot:
        options.save_plot(found.plot(), plot)


COMMANDS = [slices]
