"""The commands that ask the vault: certificates, gates, promotions, reports and closings."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import orjson

from holdoutguard.cli import options
from holdoutguard.cli.options import (
    baseline_options,
    chosen_metric,
    metric_options,
    predictions_options,
    read_models,
    together,
    with_client,
)
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard.reports.results import Closing, Report
from holdoutguard.results.certificates import VaultAnswer
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.vault.reports import choose_metrics, most_demanding
from holdoutguard_core.wording import counted

_format_option = options.format_option("text", "json")
_cap_option = click.option(
    "--cap", type=float, help="The most that one row's loss may count.  [default: the plain metric]"
)
_question_options = together(
    click.argument("name"),
    click.argument("file", type=options.FILE),
    metric_options(),
    click.option("--model", metavar="NAME", help="The model's name, for the log and the pages."),
    _cap_option,
    baseline_options,
    predictions_options,
    _format_option,
)


class _Question:
    """The files that a command names, read and checked. Making one is free."""

    def __init__(
        self,
        holdout: Holdout,
        *,
        metric: Any,
        pos_label: str | None,
        model: str | None,
        cap: float | None,
        format_: str,
        by: str | None = None,
        **layout: Any,
    ) -> None:
        self.holdout, self._format = holdout, format_
        self.metric = chosen_metric(holdout, metric, pos_label)
        column = None if by in holdout.description.columns else by
        read, *baseline = read_models(holdout, self.metric, by=column, **layout)
        self.by = read.by if column else by
        self.accounts = [each.account for each in (read, *baseline)]
        self.arguments: dict[str, Any] = {
            "predictions": read.predictions,
            "baseline": baseline[0].predictions if baseline else None,
            "model": model,
            "cap": cap,
        }

    def show(self, answer: VaultAnswer, **outcome: Any) -> None:
        if self._format == "json":
            more = {"reused": answer.repeated, "scored": self.accounts}
            click.echo(orjson.dumps(asdict(answer) | outcome | more))
            return
        price = "was issued before" if answer.repeated else f"cost {answer.cost_bits:.1f} bits"
        click.echo(f"{answer}\n{type(answer).__name__} {answer.id} {price}.")
        click.echo("\nBaseline ".join(self.accounts))


@click.command()
@_question_options
@click.option(
    "--margin",
    type=float,
    help="The precision that you need, as ±X. A wide one wears the vault less.",
)
@click.option("--max-loss", type=float, help="Pass only if the whole interval is at or below this.")
@click.option(
    "--min-score",
    type=float,
    help="For a metric where greater is better: pass only if it is all at or above this.",
)
@with_client
def certify(
    client: Client,
    name: str,
    margin: float | None,
    max_loss: float | None,
    min_score: float | None,
    **asked: Any,
) -> None:
    """Certify the predictions in FILE on the holdout NAME, or their gain over a baseline.

    It exits with 0 if the interval meets the limit, 1 if it does not, and 2 on an error.
    Predictions that were certified before get that certificate again, free.
    """
    if asked["baseline"] and (max_loss, min_score) != (None, None):
        raise click.UsageError("To test a gain over --baseline, use `holdoutguard gate --limit`.")
    question = _Question(client.holdout(name), **asked)
    metric = question.metric
    limit = _limit(metric, max_loss, min_score)
    certificate = question.holdout.certify(**question.arguments, metric=metric, margin=margin)
    value = certificate.value
    worst = certificate.low if metric.greater_is_better else certificate.high
    if metric.definition.signed:  # a bias is as bad below 0 as above
        value, worst = abs(value), max(-certificate.low, certificate.high)
    passed = None if limit is None else _meets(metric, worst, limit)
    question.show(certificate, limit=limit, passed=passed)
    if limit is not None and asked["format_"] == "text":
        click.echo(_verdict(metric, value, worst, limit))
    if passed is False:
        raise click.exceptions.Exit(1)


@click.command()
@_question_options
@click.option(
    "--limit",
    type=float,
    help="The score to beat; or with --baseline the gain, where -0.01 asks for no worse than "
    "that.  [default: a gain of 0]",
)
@with_client
def gate(client: Client, name: str, limit: float | None, **asked: Any) -> None:
    """Ask whether the predictions in FILE beat a baseline or a limit, on the holdout NAME.

    It discloses only the verdict, and so costs far less than a certificate. It exits with 0 if
    they pass, 1 if that is not shown, and 2 on an error. Asking the same again is free.
    """
    if limit is None and asked["baseline"] is None:
        raise click.UsageError("Give something to beat: --baseline FILE or --limit X.")
    question = _Question(client.holdout(name), **asked)
    verdict = question.holdout.gate(**question.arguments, metric=question.metric, limit=limit)
    question.show(verdict)
    if not verdict.passed:
        raise click.exceptions.Exit(1)


@click.command()
@_question_options
@click.option(
    "--baseline-model",
    metavar="NAME",
    help="After a refresh, the champion's name, to confirm that --baseline is its file.",
)
@click.option(
    "--by",
    metavar="COLUMN",
    help="Refuse a model that is clearly worse for any value of this sealed attribute or "
    "column of FILE.",
)
@click.option("--force", is_flag=True, help="As a custodian, promote it with no comparison.")
@with_client
def promote(
    client: Client, name: str, baseline_model: str | None, force: bool, **asked: Any
) -> None:
    """Decide whether the model that predicted FILE replaces the champion of the holdout NAME.

    Give the champion's predictions as --baseline; the first champion needs none. It exits with 0
    if the model is promoted, 1 if it is not, and 2 on an error. Running a job again is free.
    """
    question = _Question(client.holdout(name), **asked)
    decision = question.holdout.promote(
        **question.arguments,
        metric=question.metric,
        baseline_model=baseline_model,
        by=question.by,
        force=force,
    )
    question.show(decision)
    if not decision.promoted:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("name")
@metric_options(default="the only one that has a champion")
@_format_option
@with_client
def champion(
    client: Client, name: str, metric: str | None, pos_label: str | None, format_: str
) -> None:
    """Print the name of the holdout's champion, or exit with 1 if it has none."""
    holdout = client.holdout(name)
    found = holdout.champion(metric and chosen_metric(holdout, metric, pos_label))
    if found is None:
        click.echo(f"{name!r} has no champion yet. Use `holdoutguard promote`.", err=True)
        raise click.exceptions.Exit(1)
    click.echo(orjson.dumps(found) if format_ == "json" else found.model or found.promotion)


def _limit(metric: Metric, max_loss: float | None, min_score: float | None) -> float | None:
    greater = metric.greater_is_better
    option, limit, other = (
        ("--min-score", min_score, max_loss) if greater else ("--max-loss", max_loss, min_score)
    )
    if other is not None:
        better = "greater" if greater else "lower"
        raise click.UsageError(f"For {metric.name}, {better} is better. Use {option} alone.")
    # A limit that no model can miss, such as 5 for 5%, would pass them all unnoticed.
    if limit is not None and not 0 <= metric.to_loss(limit) < metric.worst_loss:
        least, most = sorted(map(metric.from_loss, (0.0, metric.worst_loss)))
        raise click.UsageError(
            f"{option} {limit:g} tells no models apart. "
            f"Give a value of {metric.name} between {least:g} and {most:g}."
        )
    return limit


def _meets(metric: Metric, value: float, limit: float) -> bool:
    return value >= limit if metric.greater_is_better else value <= limit


def _verdict(metric: Metric, value: float, worst: float, limit: float) -> str:
    reach = f"the interval reaches {worst:.4g}, and the limit is {limit:g}."
    if _meets(metric, worst, limit):
        return f"Passed: {reach}"
    if _meets(metric, value, limit):
        return f"Failed: {reach} The value meets it, but this holdout cannot prove that."
    return f"Failed: {reach}"


_table_options = together(
    _cap_option, predictions_options, options.format_option("text", "markdown", "json")
)


@click.command()
@click.argument("name")
@click.argument("file", type=options.FILE)
@metric_options(multiple=True)
@click.option(
    "--by",
    metavar="COLUMN",
    help="Also score each value of this sealed attribute or column of FILE.",
)
@click.option("--model", help="A name for the model, which the log and the pages show.")
@baseline_options
@_table_options
@with_client
def report(
    client: Client, name: str, metrics: tuple[str, ...], pos_label: str | None, **asked: Any
) -> None:
    """Certify several metrics of the predictions in FILE, overall and for each segment.

    With a baseline it reports the gains over that. Asking the same again is free. It exits with 1
    if too little budget was left to answer everything, and with 2 on an error.
    """
    holdout = client.holdout(name)
    positive = chosen_metric(holdout, None, pos_label).pos_label
    chosen = choose_metrics(metrics, holdout.description, positive)
    question = _Question(holdout, metric=most_demanding(chosen), pos_label=None, **asked)
    card = holdout.report(**question.arguments, metrics=chosen, by=question.by)
    click.echo("\nBaseline ".join(question.accounts), err=True)
    _show(card, asked["format_"])
    if not card.is_complete:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("name")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@metric_options()
@_table_options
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
    chosen = chosen_metric(holdout, metric, pos_label)
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    models = {}
    for model, path in zip(names, paths, strict=True):
        [read] = read_models(holdout, chosen, path, **layout)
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


COMMANDS = [certify, gate, promote, champion, report, close]
