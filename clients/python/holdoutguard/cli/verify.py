"""`holdoutguard verify` and `holdoutguard certificate`: can the ledger, or a score, be trusted?"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
import orjson

from holdoutguard.cli import options
from holdoutguard.cli.connection import with_client
from holdoutguard.cli.predictions import predictions_options, read_models
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard.results.display import printable
from holdoutguard_core import results
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log.entries import summarise
from holdoutguard_core.log.references import find_reference, not_on_record
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.standing import condition
from holdoutguard_core.vault.reports import most_demanding

if TYPE_CHECKING:
    from holdoutguard.verification import Verdict

_format_option = click.option(
    "--format",
    "output_format",
    default="text",
    type=click.Choice(["text", "json"]),
    help="json is JSON Lines.",
)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    help="One that was printed earlier, to see if history was changed or cut since. Repeatable.",
)
@_format_option
@with_client
def verify(
    client: Client, name: str | None, checkpoints: tuple[str, ...], output_format: str
) -> None:
    """Recompute every charge from the log, and print a checkpoint.

    With no NAME, check every log. The exit status is 1 if anything is amiss.
    """
    from holdoutguard import verification

    verdicts = (
        verification.verify_all(client, *checkpoints)
        if name is None
        else [verification.verify(client.sealed(name), *checkpoints)]
    )
    sound = True
    for verdict in verdicts:
        sound &= verdict.ok
        if output_format == "json":
            click.echo(orjson.dumps({"ok": verdict.ok, **asdict(verdict)}))
        else:
            click.echo("\n  ".join(_report(verdict, checkpoints)))
    if not sound:
        raise SystemExit(1)


def _report(verdict: "Verdict", earlier: tuple[str, ...]) -> Iterator[str]:
    if verdict.ok:
        charges = (
            f"; their charges come to {verdict.repriced:,} {verdict.unit}, as the balance says"
        )
        yield f"{verdict.name}: ok. {verdict.entries:,} entries{charges if verdict.unit else ''}."
        ledger = str(verdict.checkpoint).split(":")[1]
        if any(f":{ledger}:" in each for each in earlier):
            yield "Nothing up to the earlier checkpoint was changed or cut."
    else:
        yield f"{verdict.name}: FAILED"
        yield from verdict.problems
    if verdict.before_upgrade:
        yield (
            f"Its first {verdict.before_upgrade:,} entries are from before an upgrade. They match "
            "the upgrade's checkpoint, and their charges are taken as logged."
        )
    for time in verdict.restorations:
        yield f"A backup was restored at {time}, or entries were found lost. See the log."
    if verdict.checkpoint:
        yield f"checkpoint {verdict.checkpoint}"


def _id_or_digest(text: str) -> str:
    try:
        return find_reference(text)
    except InvalidRequest as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("id_or_digest", type=_id_or_digest)
@click.option("--holdout", metavar="NAME", help="Where to look.  [default: every holdout]")
@click.option("--predictions", type=options.FILE, help="Also check that this file earned it.")
@predictions_options
@_format_option
@with_client
def certificate(
    client: Client,
    id_or_digest: str,
    holdout: str | None,
    predictions: Path | None,
    output_format: str,
    **layout: Any,
) -> None:
    """Look up a certificate, gate, promotion or report, by its id or its predictions' digest.

    This is free. The exit status is 1 if none is on record, or if other predictions earned it.
    """
    holdouts = client.holdouts() if holdout is None else [client.holdout(holdout)]
    found = [
        (sealed, answer)
        for sealed in holdouts
        if sealed.overview["answers"]
        for answer in sealed._pages("/answers", "answers", reference=id_or_digest)
    ]
    if not found:
        _refute(not_on_record(id_or_digest))
    for sealed, answer in found:
        details = answer["details"]
        # What befell the holdout later matters too.
        details["notices"] = [
            *dict.fromkeys(details.get("notices", []) + sealed.overview["notices"])
        ]
        click.echo(orjson.dumps(details) if output_format == "json" else _describe(sealed, answer))
    if predictions is not None:
        sealed, details = found[0][0], found[0][1]["details"]
        held = results.certificates_in(details) or [details]
        meant = next((it for it in held if id_or_digest in (it["id"], it["digest"])), held[0])
        metric = sealed.metric(Metric.from_log(meant))
        if "metrics" in details:  # a report's scores all come from one set of predictions
            meant, metric = details, most_demanding(list(map(sealed.metric, details["metrics"])))
        (model,) = read_models(sealed, metric, predictions, **layout)
        if sealed.digest(model.predictions, metric) != meant["digest"]:
            _refute(f"Other predictions earned it, not those in {predictions}.")
        click.echo(f"The predictions in {predictions} earned it.", err=output_format == "json")


def _refute(message: str) -> NoReturn:
    click.echo(message, err=True)
    raise SystemExit(1)


def _describe(holdout: Holdout, answer: dict[str, Any]) -> str:
    details, budget = answer["details"], holdout.overview["budget"]
    is_single = answer["kind"] in ("certificate", "gate")
    result = results.sentence(details | {"notices": ()}) if is_single else summarise(answer)
    lines = f"{details.get('id', answer['kind'])}: {result}".splitlines()
    if "reason" in details:
        lines.append(f"  {details['reason']}")
    if not is_single:
        lines += (f"  {results.summary(each)}" for each in results.certificates_in(details))
    lines += (f"  Note: {notice}" for notice in details["notices"])
    ended = f", which is now {condition(budget)}" * (budget["status"] == "retired")
    lines.append(f"  issued {answer['time'][:19].replace('T', ' ')} UTC on {holdout.name}{ended}")
    digests = {"predictions": details.get("digest"), "baseline": details.get("baseline")}
    lines += (f"  {name:11} {digest}" for name, digest in digests.items() if digest)
    return "\n".join(map(printable, lines))
