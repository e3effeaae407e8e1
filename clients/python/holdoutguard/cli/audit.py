"""The auditors' commands: `audit`, `verify` and `certificate`."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
import orjson

from holdoutguard.cli import options
from holdoutguard.cli.options import predictions_options, with_client
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard.http.handles import Ledger, Sealed
from holdoutguard.results.budget import Budget
from holdoutguard.results.display import format_table, printable
from holdoutguard_core import results
from holdoutguard_core.errors import Forbidden, InvalidRequest
from holdoutguard_core.inputs.predictions import digest
from holdoutguard_core.log import export
from holdoutguard_core.log.entries import summarise
from holdoutguard_core.log.export import Row
from holdoutguard_core.log.references import find_reference, not_on_record
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.standing import (
    about_tokens,
    by_urgency,
    condition,
    contents,
    next_certificate,
)
from holdoutguard_core.vault.reports import most_demanding
from holdoutguard_core.wording import counted

if TYPE_CHECKING:
    from holdoutguard.verification import Verdict

_LATEST_ENTRIES = 20
_LARGEST_SPENDERS = _LATEST_ANSWERS = 5
_TEXT_WIDTH = 100
_GAUGE_WIDTH = 10
_OVERVIEW_COLUMNS = (
    *("name", "id", "task", "rows", "status", "unit", "spent", "total", "remaining"),
    *("margin", "margin_metric", "answers", "certificates", "refusals", "created", "updated"),
    *("gates", "vault_bits", "verdict", "notices", "gates_passed", "doubtful", "closed"),
)

_format_option = options.format_option("text", "json", text="json prints one object on each line.")


def _moment(text: str) -> str:
    try:
        return datetime.fromisoformat(text).isoformat()
    except ValueError:
        raise click.BadParameter("give a time such as 2027-01-04 or 2027-01-04T09:30") from None


def _token_name(text: str) -> str:
    if re.fullmatch(r"hg_.*_[0-9a-f]{48}", text.strip()):  # it must stay out of URLs
        raise click.BadParameter("give a token's name. To use a token, set HOLDOUTGUARD_TOKEN")
    return text


@click.command()
@click.argument("name", required=False)
@options.format_option("table", "json", "csv", text="json (JSON Lines) and csv give the whole log.")
@click.option(
    "--by",
    type=click.Choice(["token", "name", "run"]),
    help="Show total spending instead of the log. name joins the tokens that share a name.",
)
@click.option(
    "--token", type=_token_name, metavar="NAME", help="Only the entries of tokens with this name."
)
@click.option("--run", metavar="NAME", help="Only the entries of this run.")
@click.option(
    "--kind", metavar="KIND", help="Only the entries of this kind, such as query or certificate."
)
@click.option("--model", metavar="NAME", help="Only the entries that involve this model.")
@click.option(
    "--since",
    type=_moment,
    metavar="TIME",
    help="Only from this time on, in UTC unless it has an offset.",
)
@click.option("--until", type=_moment, metavar="TIME", help="Only before this time.")
@click.option(
    "--last",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help=f"Only the latest N entries.  [default: {_LATEST_ENTRIES} in a table, otherwise all]",
)
@click.option("--service", is_flag=True, help="The service's own log: sealings and its tokens.")
@with_client
def audit(
    client: Client,
    name: str | None,
    format_: str,
    by: Any,
    last: int | None,
    service: bool,
    **filters: str | None,
) -> None:
    """Show NAME's champion, where it stands, its latest results, and who spent its budget.

    With no NAME, show every holdout and table at a glance.
    """
    narrowed = any(filters.values()) or last is not None
    if service and (name is not None or by):
        raise click.UsageError("--service shows the service's own log. Leave out NAME and --by.")
    if by and narrowed:
        raise click.UsageError("Totals cover the whole log. Leave out --by, or the filters.")
    if service:
        _show_log(client, format_, last, filters)
    elif name is None:
        if by or narrowed:
            raise click.UsageError("Name the holdout whose log to read, or pass --service.")
        _show_overview(client, format_)
    elif by:
        _show_totals(client.sealed(name), format_, by)
    else:
        sealed = client.sealed(name)
        if format_ == "table" and not narrowed:
            _show_summary(sealed)
        _show_log(sealed, format_, last, filters)


def _show_overview(client: Client, format_: str) -> None:
    by_id = {sealed.id: sealed for sealed in client.all_sealed()}
    described = [sealed.overview for sealed in by_id.values()]
    if format_ == "csv":
        described = [
            {**each, **each["budget"], "notices": " ".join(each["notices"])} for each in described
        ]
    if format_ != "table":
        _write(export.rows_as(format_, _OVERVIEW_COLUMNS, described))
    elif described:
        headers = ["name", "status", "champion", "next certificate", "used", "spent", "budget"]
        rows = (_overview_row(by_id[each["id"]]) for each in by_urgency(described))
        click.echo(
            format_table([*headers, "unit", "answers", "certificates", "gates passed"], rows)
        )
        if any(each["notices"] for each in described):
            click.echo("* has a note, which `holdoutguard audit NAME` shows.")
    else:
        click.echo("Nothing is sealed yet. Start with `holdoutguard split` or `holdoutguard seal`.")


def _overview_row(sealed: Sealed) -> list[Any]:
    described = sealed.overview
    budget = Budget.parse(described["budget"])
    share = budget.spent / budget.total if budget.total else 1.0
    filled = round(share * _GAUGE_WIDTH)
    return [
        described["name"],
        condition(described["budget"]) + "*" * bool(budget.notices),
        "; ".join(f"{_model(each)} in {results.metric_name(each)}" for each in _champions(sealed)),
        " ".join(next_certificate(described["budget"])).strip(),
        f"{'#' * filled:.<{_GAUGE_WIDTH}} {share:4.0%}",
        budget.spent,
        budget.total,
        budget.unit,
        described["answers"],
        budget.certificates,
        f"{budget.gates_passed:,} of {budget.gates:,}" if budget.gates else None,
    ]


def _show_summary(sealed: Sealed) -> None:
    described = sealed.overview
    verdict = f"{sealed.name} is {Budget.parse(described['budget'])}"
    for line in (*map(_about_champion, _champions(sealed)), *verdict.splitlines()):
        click.echo(textwrap.fill(printable(line), _TEXT_WIDTH, break_on_hyphens=False))
    counts = [counted(described[f"{noun}s"], noun) for noun in ("answer", "refusal")]
    click.echo(f"\n{contents(described)}; {', '.join(counts)}")
    for field in ("note", "features", "features_digest"):
        if described[field]:
            click.echo(f"{field.replace('_', ' ')}: {printable(described[field])}")
    click.echo()
    if _has_readable_results(sealed):
        _show_latest_answers(sealed)
    for by, heading in (("name", "token"), ("run", "run")):
        query = {"by": by, "limit": _LARGEST_SPENDERS + 1}
        try:
            totals = sealed._request("GET", "/totals", query=query)["totals"]
        except Forbidden:  # an analyst sees no one else's spending
            return
        if totals:
            more = f"\n...and more: see --by {by}" if len(totals) > _LARGEST_SPENDERS else ""
            click.echo(f"{_totals_table(heading, totals[:_LARGEST_SPENDERS])}{more}\n")


def _has_readable_results(sealed: Sealed) -> bool:
    """A table has no vault, and a searcher may not read it."""
    return bool(sealed.overview["answers"]) and sealed.overview["budget"]["vault_bits"] is not None


def _champions(sealed: Sealed) -> list[Row]:
    return (
        sealed._request("GET", "/champions")["champions"] if _has_readable_results(sealed) else []
    )


def _model(champion: Row) -> str:
    return str(champion["model"] or champion["promotion"])


def _about_champion(held: Row) -> str:
    score = "It has no certified score yet"
    if certified := held["certificate"]:
        score = f"Certified: {results.summary(certified | {'model': None})}"
    metric, since = results.metric_name(held), held["since"][:10]
    return f"The champion in {metric} is {_model(held)}, since {since}. {score}."


def _show_latest_answers(sealed: Sealed) -> None:
    latest = sealed._request("GET", "/answers", query={"limit": _LATEST_ANSWERS})["answers"]
    rows = [(each["details"].get("id"), _when(each), summarise(each)) for each in latest[::-1]]
    if rows:
        click.echo(f"{format_table(['latest results', 'time (UTC)', ''], rows)}\n")


def _show_totals(sealed: Sealed, format_: str, by: Any) -> None:
    totals = list(map(asdict, sealed.totals(by)))
    if format_ == "table":
        click.echo(_totals_table(by, totals))
    else:
        _write(export.rows_as(format_, ("name", "id", "spent", "answers", "revoked"), totals))


def _totals_table(heading: str, totals: Sequence[Row]) -> str:
    shared = Counter(each["name"] for each in totals)

    def label(total: Row) -> str:
        remarks = [total["id"] if shared[total["name"]] > 1 else "", about_tokens(total)]
        remark = ", ".join(filter(None, remarks))
        return f"{total['name']} ({remark})" if remark else str(total["name"])

    rows = [(label(each), each["spent"], each["answers"]) for each in totals]
    return format_table([heading, "spent", "answers"], rows)


def _show_log(ledger: Ledger, format_: str, last: int | None, filters: Row) -> None:
    if format_ == "table":
        last = last or _LATEST_ENTRIES
    pages = ledger._pages("/audit", "entries", order="newest" if last else "oldest", **filters)
    entries: Iterator[Row] = reversed(list(islice(pages, last))) if last else pages
    if format_ != "table":
        _write(export.entries_as(format_, entries))
    elif rows := list(map(_entry_row, entries)):
        headers = ["#", "time (UTC)", "token", "run", "kind", "cost", "spent", "what"]
        click.echo(format_table(headers, rows))
        if len(rows) == last and rows[0][0] > 1:
            click.echo(f"These are the latest {last:,}. For more, use --last or --format csv.")
    else:
        click.echo("No entry matches.")


def _entry_row(entry: Row) -> list[Any]:
    shown = [entry[field] for field in ("token", "run", "kind", "cost", "spent")]
    return [entry["sequence"], _when(entry), *shown, summarise(entry)]


def _when(entry: Row) -> str:
    return str(entry["time"][:19].replace("T", " "))


def _write(pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        click.echo(piece, nl=False)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    help="A checkpoint that verify printed earlier, to see if the log was altered. Repeatable.",
)
@_format_option
@with_client
def verify(client: Client, name: str | None, checkpoints: tuple[str, ...], format_: str) -> None:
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
        if format_ == "json":
            click.echo(orjson.dumps({"ok": verdict.ok, **asdict(verdict)}))
        else:
            click.echo("\n  ".join(_verdict_lines(verdict, checkpoints)))
    if not sound:
        raise SystemExit(1)


def _verdict_lines(verdict: "Verdict", earlier: tuple[str, ...]) -> Iterator[str]:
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
@click.option(
    "--predictions", type=options.FILE, help="Also check that it was issued for this file."
)
@predictions_options
@_format_option
@with_client
def certificate(
    client: Client,
    id_or_digest: str,
    holdout: str | None,
    predictions: Path | None,
    format_: str,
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
        # Notes that the holdout has gained since apply too.
        details["notices"] = [
            *dict.fromkeys(details.get("notices", []) + sealed.overview["notices"])
        ]
        click.echo(orjson.dumps(details) if format_ == "json" else _describe_answer(sealed, answer))
    if predictions is not None:
        _check_file(found[0][0], found[0][1]["details"], id_or_digest, predictions, **layout)
        click.echo(f"The predictions in {predictions} earned it.", err=format_ == "json")


def _check_file(
    holdout: Holdout,
    details: dict[str, Any],
    reference: str,
    path: Path,
    columns: Sequence[str],
    **layout: Any,
) -> None:
    """Exits unless the predictions in `path` are those that the answer was given for."""
    from holdoutguard.files.predictions import FileAligner

    held = results.certificates_in(details) or [details]
    # A closing's own id stands for every model in it.
    meant = [each for each in held if reference in (each["id"], each["digest"])] or held
    metric = holdout.metric(Metric.from_log(meant[0]))
    if "metrics" in details:  # a report's scores all come from one set of predictions
        meant, metric = [details], most_demanding(list(map(holdout.metric, details["metrics"])))
    files, edition = FileAligner(holdout.aligner(metric), **layout), details.get("edition", 1)
    is_gone = edition != holdout.edition or holdout.overview["budget"]["status"] == "retired"
    files = files.as_written(path) if is_gone else files
    [model] = files.models(path, columns=columns)
    if digest(files.aligner.one(model.predictions)) in {each["digest"] for each in meant}:
        return
    if is_gone and holdout.description.has_ids:
        raise InvalidRequest(
            f"{path} does not match as it stands. The ids of edition {edition} are erased, so its "
            "rows cannot be reordered. Give them in the order of that edition's features. If they "
            "are in that order, other predictions earned it."
        )
    _refute(f"Other predictions earned it, not those in {path}.")


def _refute(message: str) -> NoReturn:
    click.echo(message, err=True)
    raise SystemExit(1)


def _describe_answer(holdout: Holdout, answer: dict[str, Any]) -> str:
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
    lines.append(f"  issued {_when(answer)} UTC on {holdout.name}{ended}")
    digests = {"predictions": details.get("digest"), "baseline": details.get("baseline")}
    lines += (f"  {name:11} {each}" for name, each in digests.items() if each)
    return "\n".join(map(printable, lines))


COMMANDS: list[click.Command] = [audit, certificate, verify]
