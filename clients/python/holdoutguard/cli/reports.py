"""`holdoutguard report` and `holdoutguard close`."""

from pathlib import Path
from typing import Any

import click
import orjson

from holdoutguard.cli import options
from holdoutguard.cli import predictions as files
from holdoutguard.cli.connection import with_client
from holdoutguard.client import Client
from holdoutguard.reports.results import Closing, Report
from holdoutguard_core.vault.reports import choose_metrics, most_demanding
from holdoutguard_core.wording import counted

_shared_options = options.together(
    click.option("--cap", type=float, help="Cap one row's loss.  [default: the plain metric]"),
    files.predictions_options,
    click.option(
        "--format", "format_", default="text", type=click.Choice(["text", "markdown", "json"])
    ),
)


@click.command()
@click.argument("name")
@click.argument("file", type=options.FILE)
@files.metric_options(multiple=True)
@click.option("--by", metavar="COLUMN", help="A sealed attribute, or else a column of FILE.")
@click.option("--model", help="A name for the model, which the log and the pages show.")
@files.baseline_options
@_shared_options
@with_client
def report(
    client: Client,
    name: str,
    metrics: tuple[str, ...],
    pos_label: str | None,
    by: str | None,
    model: str | None,
    cap: float | None,
    format_: str,
    **layout: Any,
) -> None:
    """Certify several metrics of the predictions in FILE, overall and for each segment.

    With a baseline it reports the gains over that. Asking the same again is free. It exits with 1
    if too little budget was left to answer everything, and with 2 on an error.
    """
    holdout = client.holdout(name)
    positive = files.chosen_metric(holdout, None, pos_label).pos_label
    chosen = choose_metrics(metrics, holdout.description, positive)
    column = None if by in holdout.description.columns else by
    read = files.read_models(holdout, most_demanding(chosen), by=column, **layout)
    card = holdout.report(
        read[0].predictions,
        chosen,
        by=read[0].by if column else by,
        model=model,
        baseline=read[1].predictions if read[1:] else None,
        cap=cap,
    )
    click.echo("\nBaseline ".join(each.account for each in read), err=True)
    _show(card, format_)
    if not card.is_complete:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("name")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@files.metric_options()
@_shared_options
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_client
def close(
    client: Client,
    name: str,
    paths: tuple[Path, ...],
    metric: str | None,
    pos_label: str | None,
    cap: float | None,
    format_: str,
    yes: bool,
    **layout: Any,
) -> None:
    """End the holdout NAME with a final score for each FILE, exact to about one row.

    Each model is named after its file. This erases the labels for good, and keeps the log and the
    certificates. It takes a custodian.
    """
    holdout = client.holdout(name)
    chosen = files.chosen_metric(holdout, metric, pos_label)
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    models = {}
    for model, path in zip(names, paths, strict=True):
        [read] = files.read_models(holdout, chosen, path, **layout)
        click.echo(read.account, err=True)
        models[model] = read.predictions
    if not yes:
        scores = f"the {chosen} of {counted(len(models), 'model')}"
        question = f"This gives {scores}, and then erases the labels of {name} for good. Go on?"
        click.confirm(question, abort=True, err=True)
    _show(holdout.close(models, chosen, cap=cap), format_)


def _show(scores: Report | Closing, format_: str) -> None:
    if format_ == "json":
        click.echo(orjson.dumps(scores.details))
        return
    click.echo(scores.to_markdown().rstrip() if format_ == "markdown" else repr(scores))
    price = (
        f"It cost {scores.cost_bits:.1f} bits, {scores.vault_cost_bits:.1f} of them the vault's."
    )
    click.echo(price if scores.cost_bits else "It was issued before, and is free.", err=True)


COMMANDS = [report, close]
