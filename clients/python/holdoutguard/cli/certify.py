"""`holdoutguard certify`: a gate for a model's CI."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import orjson

from holdoutguard.certificates import Certificate
from holdoutguard.cli import files
from holdoutguard.cli.connection import with_client
from holdoutguard.cli.predictions import predictions_options, read_predictions
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard_core.metrics.names import Metric


@click.command()
@click.argument("name")
@click.argument("file", type=files.FILE)
@click.option("--metric", help="[default: error, or mse for regression]")
@click.option("--max-loss", type=float, help="Pass only if the whole interval is at or below this.")
@click.option("--min-score", type=float, help="Or at or above this, where greater is better.")
@click.option("--cap", type=float, help="A lower cap on one row's loss than the holdout's.")
@predictions_options
@click.option("--format", "format_", default="text", type=click.Choice(["text", "json"]))
@with_client
def certify(
    client: Client,
    name: str,
    file: Path,
    metric: str | None,
    max_loss: float | None,
    min_score: float | None,
    cap: float | None,
    format_: str,
    **layout: Any,
) -> None:
    """Certify the predictions in FILE on the holdout NAME.

    It exits with 0 if the interval meets the limit, 1 if it does not, and 2 on an error.
    Predictions that were certified before get that certificate again, free.
    """
    holdout = client.holdout(name)
    chosen = holdout.metric(metric)
    limit = _limit(chosen, max_loss, min_score)
    predictions = read_predictions(holdout, chosen.name, file, **layout)
    earlier = _earlier(holdout, chosen, predictions, cap)
    certificate = earlier or holdout.certify(predictions, chosen.name, cap=cap)
    worst = certificate.low if chosen.greater_is_better else certificate.high
    passed = None if limit is None else _meets(chosen, worst, limit)
    if format_ == "json":
        outcome = {"limit": limit, "passed": passed, "reused": earlier is not None}
        click.echo(orjson.dumps(asdict(certificate) | outcome))
    else:
        price = "was issued before" if earlier else f"cost {certificate.cost_bits:.1f} bits"
        click.echo(f"{certificate}\nCertificate {certificate.id} {price}.")
        if limit is not None:
            click.echo(_verdict(chosen, certificate.value, worst, limit))
    if passed is False:
        raise click.exceptions.Exit(1)


def _limit(metric: Metric, max_loss: float | None, min_score: float | None) -> float | None:
    greater = metric.greater_is_better
    option, limit, other = (
        ("--min-score", min_score, max_loss) if greater else ("--max-loss", max_loss, min_score)
    )
    if other is not None:
        better = "greater" if greater else "lower"
        raise click.UsageError(f"For {metric.name}, {better} is better. Use {option} alone.")
    if limit is None:
        return None
    # A limit that no model can miss, such as 5 for 5%, would pass them all unnoticed.
    worst = 1.0 if metric.takes in ("labels", "scores") else math.inf
    if not 0 <= metric.to_loss(limit) < worst:
        least, most = sorted(map(metric.from_loss, (0.0, worst)))
        raise click.UsageError(
            f"{option} {limit:g} tells no models apart. "
            f"Give a value of {metric.name} between {least:g} and {most:g}."
        )
    return limit


def _earlier(
    holdout: Holdout, metric: Metric, predictions: Any, cap: float | None
) -> Certificate | None:
    """All of a holdout's certificates hold at once, so a repeated job need not pay again."""
    from holdoutguard_core.metrics.scales import scale_for
    from holdoutguard_core.summary import LabelSummary

    wanted = metric.name, scale_for(metric.loss, LabelSummary.parse(holdout.description), cap).cap
    issued = holdout.certificates(digest=holdout.digest(predictions, metric.name))
    return next((each for each in issued if (each.metric, each.cap) == wanted), None)


def _meets(metric: Metric, value: float, limit: float) -> bool:
    return value >= limit if metric.greater_is_better else value <= limit


def _verdict(metric: Metric, value: float, worst: float, limit: float) -> str:
    reach = f"the interval reaches {worst:.4g}, and the limit is {limit:g}."
    if _meets(metric, worst, limit):
        return f"Passed: {reach}"
    if _meets(metric, value, limit):
        return f"Failed: {reach} The value meets it, but this holdout cannot prove that."
    return f"Failed: {reach}"


COMMANDS = [certify]
