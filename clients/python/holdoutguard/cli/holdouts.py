"""`holdoutguard seal`, `split`, `features`, `budget` and `retire`."""

import hashlib
import shlex
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from numpy.typing import NDArray

from holdoutguard.cli import options
from holdoutguard.cli.options import (
    column_option,
    dialect_options,
    group_options,
    na_option,
    together,
    with_client,
)
from holdoutguard.client import Client
from holdoutguard.files.dialect import Dialect
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires
from holdoutguard_core.inputs.labels import TASKS
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.wording import counted

if TYPE_CHECKING:
    from holdoutguard.files.sealing.labelled import LabelledFile
    from holdoutguard.files.sealing.splitting import Sides

_CHECKS_OF_FILES = ("lag", "earlier")

_sealing_options = together(
    column_option("--label", "The column to predict, and so to seal. A refresh remembers it."),
    column_option("--id", "An id that stays with each row. Predictions are matched to rows by it."),
    group_options,
    column_option("--weight", "Each row's weight, which every metric will use."),
    column_option(
        "--attribute",
        "A sensitive column to seal, for reports and slices. Repeatable.",
        "attributes",
        multiple=True,
    ),
    click.option(
        "--task",
        type=click.Choice(TASKS),
        help="What the labels are.  [default: inferred, except for text]",
    ),
    click.option(
        "--vault",
        type=click.FloatRange(0, 1, max_open=True),
        metavar="SHARE",
        help="The share of the holdout that only certificates read.  [default: up to 2/3]",
    ),
    click.option("--note", help="What the labels mean, for whoever gets a token."),
    click.option("--features", metavar="ADDRESS", help="Where analysts will find the features."),
    click.option("--loss-cap", type=float, help="The cap on a row's log-loss or absolute error."),
    click.option(
        "--budget-bits",
        type=float,
        help="The most that all answers may cost.  [default: set by size]",
    ),
    click.option(
        "--override",
        multiple=True,
        type=click.Choice(["order", "duplicate", "weights", *_CHECKS_OF_FILES]),
        help="Go on in spite of this check, and record that. Repeatable.",
    ),
    na_option,
    dialect_options,
)


@click.command()
@click.argument("name")
@click.argument("file", type=options.FILE)
@click.option("--refresh", is_flag=True, help="Make FILE the next edition of NAME.")
@_sealing_options
@with_client
def seal(client: Client, name: str, file: Path, refresh: bool, **options: Any) -> None:
    """Seal all the labels in FILE as the holdout NAME.

    Use `split` instead if FILE holds your training rows too.
    """
    with requires("files"):
        from holdoutguard.files.sealing import splitting

    refreshed = _to_refresh(client, name, options) if refresh else None
    data, settings = _read(file, **options)
    sides = splitting.whole(client, data, refreshed)
    holdout = _seal(client, name, refreshed, data, sides, np.arange(len(data.table)), settings)
    _report(holdout, data, sides)


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--seal", "name", metavar="NAME", help="The name of a new holdout.")
@click.option(
    "--refresh",
    metavar="NAME",
    help="Instead of --seal: the holdout that should take FILE's new rows.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for train.csv and holdout.csv (Parquet or JSON Lines if FILE is).",
)
@click.option(
    "--fraction",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="About what share of rows to hold out.  [default: 0.25]",
)
@column_option("--time", "Hold out the latest rows, by this number or date.")
@click.option(
    "--time-format",
    metavar="FORMAT",
    help="How dates are written, as in %d/%m/%Y.  [default: detected]",
)
@click.option(
    "--block-rows",
    type=click.IntRange(1),
    help="With --time, treat this many rows in a row as related.  [default: measured]",
)
@column_option("--drop", "A column to write to neither file. Repeatable.", multiple=True)
@click.option(
    "--seed",
    type=click.IntRange(0),
    help="Seeds the order in which rows are written. It does not change which are held out.",
)
@_sealing_options
@with_client
def split(
    client: Client,
    file: Path,
    name: str | None,
    refresh: str | None,
    out: Path,
    block_rows: int | None,
    seed: int | None,
    **options: Any,
) -> None:
    """Seal a holdout from FILE, and write the training rows and the holdout's features.

    When FILE has grown, split it again with --refresh. The earlier options carry on, and no row
    that was trained on enters the holdout.
    """
    with requires("files"):
        from holdoutguard.files.sealing import splitting, writing

    if bool(name) == bool(refresh):
        raise click.UsageError("Pass either --seal NAME for a new holdout, or --refresh NAME.")
    paths, rng = writing.output_paths(file, out), np.random.default_rng(seed)
    refreshed = _to_refresh(client, refresh, options) if refresh else None
    data, settings = _read(file, **options)
    sides, train, held = splitting.split(
        client, data, refreshed, options["override"], block_rows, rng
    )
    with writing.written(data, train, held, paths):
        settings |= {"features_digest": _digest(paths[1]), "period": sides.period}
        holdout = _seal(client, name or "", refreshed, data, sides, held, settings)
    _report(holdout, data, sides)
    if data.indexes:
        click.echo("Left out the unnamed row numbers, which could give labels away.")
    click.echo(f"Wrote {paths[0]}: {len(train):,} training rows.")
    click.echo(f"Wrote {paths[1]}: the holdout's features, in the order to predict them.")
    columns = f"the columns {data.recipe.id} and prediction" if data.recipe.id else "one column"
    champions = holdout._request("GET", "/champions")["champions"] if refreshed else []
    click.echo(
        f"\nNext, train a model on {paths[0]}, and save its predictions for {paths[1]}\n"
        f"as predictions.csv, with {columns}. Then promote it, and get its model card:"
    )
    for champion in champions or [None]:
        metric = ["--metric", str(Metric.from_log(champion))] if champion else []
        asked = [holdout.name, "predictions.csv", *metric, "--model", f"edition-{holdout.edition}"]
        baseline = champion and shlex.quote(champion["model"] or champion["promotion"])
        against = f" --baseline champion.csv --baseline-model {baseline}" if champion else ""
        click.echo(f"  holdoutguard promote {shlex.join(asked)}{against}")
        click.echo(f"  holdoutguard report {shlex.join(asked)}")
    if champions:
        click.echo(f"champion.csv must hold the champion's predictions for {paths[1]}.")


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
    sealed = client.sealed(name)
    before = sealed.budget().notices
    sealed.retire()
    news = [each for each in sealed.budget().notices if each not in before]
    click.echo(" ".join([f"Retired {name}.", *news]))


def _to_refresh(client: Client, name: str, options: dict[str, Any]) -> Holdout:
    """The holdout NAME. It puts that holdout's task and label in `options`."""
    holdout = client.holdout(name)
    if options["vault"] is not None or options["task"] not in (None, holdout.task):
        raise click.UsageError("A refresh keeps the holdout's --task and --vault. Leave them out.")
    options["task"] = holdout.task
    options["label"] = options["label"] or (holdout.description.recipe or {}).get("label")
    return holdout


def _read(
    file: Path, dialect: Dialect, task: str | None, na: str | None, **options: Any
) -> tuple["LabelledFile", dict[str, Any]]:
    """The file, and the options that go to `Client.seal` as they are."""
    from holdoutguard.files.sealing.labelled import LabelledFile
    from holdoutguard.files.sealing.recipe import Recipe

    if not options["label"]:
        raise click.UsageError("Name the column to predict with --label.")
    chosen = {each.name: options.pop(each.name) for each in fields(Recipe) if each.name in options}
    return LabelledFile(file, dialect, Recipe(**chosen), task, na), options


def _seal(
    client: Client,
    name: str,
    refreshed: Holdout | None,
    data: "LabelledFile",
    sides: "Sides",
    rows: NDArray[np.intp],
    settings: dict[str, Any],
) -> Holdout:
    groups = sides.cases if refreshed and refreshed.description.groups else sides.groups
    vault, arguments = settings.pop("vault"), data.to_seal(rows, groups) | settings
    if refreshed and data.classes and set(data.classes) <= set(refreshed.classes):
        arguments["classes"] = refreshed.classes
    note = settings["note"] or (refreshed and refreshed.note) or ""
    arguments["note"] = (
        " ".join([note, *(new for new in sides.notes if new not in note)]).strip() or None
    )
    arguments["override"] = [each for each in settings["override"] if each not in _CHECKS_OF_FILES]
    with data.table.locating(rows):
        if refreshed:
            return refreshed.refresh(**arguments)
        return client.seal(name, task=data.task, vault=vault, **arguments)


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _report(holdout: Holdout, data: "LabelledFile", sides: "Sides") -> None:
    classes, groups = holdout.classes, holdout.description.groups
    shown = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
    task = f"{len(classes)} classes ({shown})" if classes else holdout.description.task
    rows = f"{holdout.rows:,} rows" + (
        f" in {groups:,} groups" if 0 < groups < holdout.rows else ""
    )
    edition = holdout.description.edition
    click.echo(f"Sealed {f'edition {edition} of ' * (edition > 1)}{holdout.name}: {rows}, {task}.")
    if holdout.vault_rows:
        click.echo(
            f"Searches read {holdout.search_rows:,} of the rows, and certificates the other "
            f"{holdout.vault_rows:,}."
        )
    click.echo(f"Its budget is {holdout.budget().total:,.0f} bits.")
    if data.unlabelled:
        click.echo(f"Left out {counted(data.unlabelled, 'row')} with no label.")
    for line in (*sides.remarks, *sides.notes, *holdout.description.notices):
        click.echo(line)


COMMANDS = [seal, split, features, budget, retire]
