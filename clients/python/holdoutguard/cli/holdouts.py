"""`holdoutguard seal`, `split`, `features`, `budget` and `retire`."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from holdoutguard.cli import options
from holdoutguard.cli.connection import with_client
from holdoutguard.cli.options import (
    column_option,
    dialect_options,
    group_options,
    na_option,
    together,
)
from holdoutguard.client import Client
from holdoutguard.files.dialect import Dialect
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.inputs.labels import TASKS

if TYPE_CHECKING:
    from holdoutguard.files.sealing.labelled import LabelledFile

_sealing_options = together(
    column_option("--label", "The column to seal.", required=True),
    column_option("--id", "Row ids, to align predictions by."),
    group_options,
    column_option("--weight", "Row weights, for every metric."),
    column_option(
        "--attribute",
        "A sensitive column to seal for slice finding. Repeatable.",
        "attributes",
        multiple=True,
    ),
    click.option("--task", type=click.Choice(TASKS), help="[default: inferred, but never as text]"),
    click.option(
        "--vault",
        type=click.FloatRange(0, 1, max_open=True),
        metavar="SHARE",
        help="The share of the holdout that only certificates read.  [default: up to 2/3]",
    ),
    click.option("--note", help="What the labels mean, for whoever gets a token."),
    click.option("--features", metavar="ADDRESS", help="Where analysts will find the features."),
    click.option("--loss-cap", type=float, help="The cap on a row's log-loss or absolute error."),
    click.option("--budget-bits", type=float, help="[default: set by the holdout's size]"),
    click.option(
        "--override",
        multiple=True,
        type=click.Choice(["order", "duplicate", "weights"]),
        help="Seal in spite of this check, on the record. Repeatable.",
    ),
    na_option,
    dialect_options,
)


@click.command()
@click.argument("name")
@click.argument("file", type=options.FILE)
@_sealing_options
@with_client
def seal(
    client: Client,
    name: str,
    file: Path,
    independent: bool,
    duplicates: bool | None,
    **options: Any,
) -> None:
    """Seal a column of FILE as the holdout NAME."""
    data, settings = _read(file, **options)
    # A file of labels alone has nothing to know its rows by.
    keys = _unit_keys(data, independent, duplicates) if data.others or data.roles.group else None
    _report(data.seal(client, name, np.arange(len(data.table)), keys, **settings))


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--seal", "name", required=True, metavar="NAME", help="The holdout's name.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for train.csv and holdout.csv (Parquet or JSON Lines if FILE is).",
)
@click.option(
    "--fraction",
    default=0.25,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="About what share of rows to hold out.",
)
@column_option("--time", "Hold out the latest rows, by this number or date.")
@click.option(
    "--block-rows",
    type=click.IntRange(1),
    help="With --time, the rows that count as one case.  [default: about sqrt(holdout's rows)]",
)
@column_option("--drop", "A column to write to neither file. Repeatable.", multiple=True)
@click.option("--seed", type=click.IntRange(0), help="For the rows' order, but not their sides.")
@_sealing_options
@with_client
def split(
    client: Client,
    file: Path,
    name: str,
    out: Path,
    fraction: float,
    block_rows: int | None,
    seed: int | None,
    independent: bool,
    duplicates: bool | None,
    **options: Any,
) -> None:
    """Seal a holdout from FILE, and write the training rows and the holdout's features.

    A hash that ignores labels picks each row's side. So if you split the file again, even after
    it has grown, no training row enters the holdout.
    """
    with requires("files"):
        from holdoutguard.files.sealing import splitting, writing

    if block_rows and not options["time"]:
        raise click.UsageError("--block-rows goes with --time.")
    paths, rng = writing.output_paths(file, out), np.random.default_rng(seed)
    data, settings = _read(file, **options)
    if not set(data.others) - {data.roles.id, *data.withheld}:
        raise InvalidRequest(f"{file} has no features to split. Use `holdoutguard seal`.")
    if data.roles.time:
        sides = splitting.by_time(data, data.roles.time, fraction, block_rows, rng)
    else:
        sides = splitting.by_hash(data, _unit_keys(data, independent, duplicates), fraction, rng)
    remarks = [sides.covers, splitting.check_ids(data, sides, settings["override"], rng)]
    settings["note"] = " ".join(filter(None, [settings["note"], *remarks])) or None
    with writing.written(data, sides, paths):
        settings["features_digest"] = _digest(paths[1])
        holdout = data.seal(client, name, sides.holdout, sides.groups, **settings)
    _report(holdout)
    click.echo(f"Wrote {paths[0]}: {len(sides.train):,} training rows.")
    click.echo(f"Wrote {paths[1]}: the holdout's features, in the order to predict them.")
    if data.indexes:
        click.echo("Left out the unnamed row numbers, which could give labels away.")
    if sides.left_out:
        click.echo(f"Left out {sides.left_out}.")
    for remark in filter(None, remarks):
        click.echo(remark)


@click.command()
@click.argument("name")
@click.argument("file", type=options.FILE, required=False)
@with_client
def features(client: Client, name: str, file: Path | None) -> None:
    """Say where the holdout NAME's features are, or check that FILE is the one `split` wrote.

    It exits with 1 if FILE differs.
    """
    holdout = client.holdout(name)
    digest = holdout.description.features_digest
    if file is None:
        known = {"Note": holdout.note, "Features": holdout.features, "SHA-256": digest}
        for title, text in known.items():
            click.echo(f"{title}: {text or 'none was recorded'}")
    elif not digest:
        raise InvalidRequest(f"{name!r} has no digest to check against. Only `split` records one.")
    elif _digest(file) == digest:
        click.echo(f"{file} is the file that was written for {name}.")
    else:
        source = holdout.features or "its custodian"
        click.echo(f"{file} is not the file that was written for {name}. Get it from {source}.")
        raise SystemExit(1)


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


def _read(
    file: Path, dialect: Dialect, task: str | None, na: str | None, **options: Any
) -> tuple["LabelledFile", dict[str, Any]]:
    """The file, and the options that go to `Client.seal` as they are."""
    with requires("files"):
        from holdoutguard.files.sealing.labelled import LabelledFile, Roles

    roles = {role.name: options.pop(role.name) for role in fields(Roles) if role.name in options}
    return LabelledFile(file, dialect, Roles(**roles), task, na), options


def _unit_keys(data: "LabelledFile", independent: bool, duplicates: bool | None) -> Keys:
    from holdoutguard.files.sealing import copies, units

    found = units.find_units(data, independent=independent, duplicates=duplicates)
    copies.report(found.copies)
    return found.keys


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _report(holdout: Holdout) -> None:
    classes, groups = holdout.classes, holdout.description.groups
    shown = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
    task = f"{len(classes)} classes ({shown})" if classes else holdout.description.task
    rows = f"{holdout.rows:,} rows" + (
        f" in {groups:,} groups" if 0 < groups < holdout.rows else ""
    )
    click.echo(f"Sealed {holdout.name}: {rows}, {task}.")
    if holdout.vault_rows:
        click.echo(
            f"Searches read {holdout.search_rows:,} of the rows, and certificates the other "
            f"{holdout.vault_rows:,}."
        )
    click.echo(f"Its budget is {holdout.budget().total:,.0f} bits.")
    for notice in holdout.description.notices:
        click.echo(notice)


COMMANDS = [seal, split, features, budget, retire]
