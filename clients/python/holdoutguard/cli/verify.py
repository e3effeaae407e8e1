"""`holdoutguard verify` and `holdoutguard certificate`: can the ledger, or a score, be trusted?"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
import orjson

from holdoutguard.cli import options
from holdoutguard.cli.connection import with_client
from holdoutguard.cli.predictions import predictions_options, read_predictions
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard.results.certificates import Certificate, Gate
from holdoutguard.results.display import printable
from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.log.references import find_reference, kind_of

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
    """Look a certificate or a gate up, by its id or by its predictions' digest. This is free.

    The exit status is 1 if none was issued, or if other predictions earned it.
    """
    holdouts = client.holdouts() if holdout is None else [client.holdout(holdout)]
    found = [(sealed, each) for sealed in holdouts for each in _look_up(sealed, id_or_digest)]
    if not found:
        _refute("No such certificate or gate was issued here. Do not rely on that score.")
    for sealed, each in found:
        # What befell the holdout later matters too.
        notices = dict.fromkeys([*each.notices, *sealed.description.notices])
        noted = replace(each, notices=tuple(notices))
        click.echo(orjson.dumps(noted) if output_format == "json" else _describe(noted))
    if predictions is not None:
        sealed, latest = found[0]
        checked = read_predictions(sealed, latest.metric, predictions, latest.pos_label, **layout)
        if sealed.digest(checked, latest.metric, pos_label=latest.pos_label) != latest.digest:
            _refute(f"Other predictions earned it, not those in {predictions}.")
        click.echo(f"The predictions in {predictions} earned it.", err=output_format == "json")


def _refute(message: str) -> NoReturn:
    click.echo(message, err=True)
    raise SystemExit(1)


def _look_up(holdout: Holdout, reference: str) -> list[Certificate | Gate]:
    kind, issued = kind_of(reference), holdout.overview["budget"]
    if not (issued["certificates"] or issued["gates"]):
        return []
    if kind is None:
        return [*holdout.certificates(digest=reference), *holdout.gates(digest=reference)]
    if kind == "gate":
        return list(islice((each for each in holdout.gates() if each.id == reference), 1))
    try:
        return [holdout.certificate(reference)]
    except NotFound:
        return []


def _describe(found: Certificate | Gate) -> str:
    issued = f"{found.issued:%Y-%m-%d %H:%M:%S} UTC"
    lines = [
        *f"{found.id}: {found}".splitlines(),
        f"  number {found.number:,} on {found.holdout}, issued {issued}",
        f"  predictions {found.digest}",
        *([f"  baseline    {found.baseline}"] if found.baseline else []),
    ]
    return "\n".join(map(printable, lines))
