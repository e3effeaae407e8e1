"""`holdoutguard audit`."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import islice
from typing import Any

import click

from holdoutguard.cli.connection import with_client
from holdoutguard.cli.verify import certificate, verify
from holdoutguard.client import Client
from holdoutguard.http.handles import Ledger, Sealed
from holdoutguard.results.budget import Budget
from holdoutguard.results.display import format_table, printable
from holdoutguard_core import results
from holdoutguard_core.errors import Forbidden
from holdoutguard_core.log import export
from holdoutguard_core.log.entries import summarise
from holdoutguard_core.log.export import Row
from holdoutguard_core.standing import (
    about_tokens,
    by_urgency,
    condition,
    contents,
    next_certificate,
)
from holdoutguard_core.wording import counted

_LATEST_ENTRIES = 20
_LARGEST_SPENDERS = _LATEST_ANSWERS = 5
_TEXT_WIDTH = 100
_GAUGE_WIDTH = 10
_OVERVIEW_COLUMNS = (
    *("name", "id", "task", "rows", "status", "unit", "spent", "total", "remaining"),
    *("margin", "margin_metric", "answers", "certificates", "refusals", "created", "updated"),
    *("gates", "vault_bits", "verdict", "notices", "gates_passed", "doubtful", "closed"),
)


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
@click.option(
    "--format",
    "output_format",
    default="table",
    type=click.Choice(["table", "json", "csv"]),
    help="json is JSON Lines. It and csv stream the whole log.",
)
@click.option(
    "--by",
    type=click.Choice(["token", "name", "run"]),
    help="Totals, instead of the log. name adds up tokens of one name.",
)
@click.option(
    "--token", type=_token_name, metavar="NAME", help="Only the entries of tokens with this name."
)
@click.option("--run", metavar="NAME", help="Only the entries of this run.")
@click.option("--kind", metavar="KIND", help="Only these: query, step, certificate, budget...")
@click.option("--model", metavar="NAME", help="Only the entries that involve this model.")
@click.option("--since", type=_moment, metavar="TIME", help="From then on; UTC by default.")
@click.option("--until", type=_moment, metavar="TIME", help="Before then.")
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
    output_format: str,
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
        _show_log(client, output_format, last, filters)
    elif name is None:
        if by or narrowed:
            raise click.UsageError("Name the holdout whose log to read, or pass --service.")
        _show_overview(client, output_format)
    elif by:
        _show_totals(client.sealed(name), output_format, by)
    else:
        sealed = client.sealed(name)
        if output_format == "table" and not narrowed:
            _show_summary(sealed)
        _show_log(sealed, output_format, last, filters)


def _show_overview(client: Client, output_format: str) -> None:
    described = [sealed.overview for sealed in client.all_sealed()]
    if output_format != "table":
        flat = (
            {**each, **each["budget"], "notices": " ".join(each["notices"])} for each in described
        )
        _write(
            export.rows_as(
                output_format, _OVERVIEW_COLUMNS, flat if output_format == "csv" else described
            )
        )
    elif described:
        headers = ["name", "status", "next certificate", "used", "spent", "budget", "unit"]
        rows = map(_overview_row, by_urgency(described))
        click.echo(format_table([*headers, "answers", "certificates", "gates passed"], rows))
        if any(each["notices"] for each in described):
            click.echo("* has a note, which `holdoutguard audit NAME` shows.")
    else:
        click.echo("Nothing is sealed yet. Start with `holdoutguard split` or `holdoutguard seal`.")


def _overview_row(described: Row) -> list[Any]:
    budget = Budget.parse(described["budget"])
    share = budget.spent / budget.total if budget.total else 1.0
    filled = round(share * _GAUGE_WIDTH)
    return [
        described["name"],
        condition(described["budget"]) + "*" * bool(budget.notices),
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
    shows_vault = described["budget"]["vault_bits"] is not None  # not a table, nor a searcher
    champions = sealed._request("GET", "/champions")["champions"] if shows_vault else []
    verdict = f"{sealed.name} is {Budget.parse(described['budget'])}"
    for line in (*map(_about_champion, champions), *verdict.splitlines()):
        click.echo(textwrap.fill(printable(line), _TEXT_WIDTH, break_on_hyphens=False))
    counts = [counted(described[f"{noun}s"], noun) for noun in ("answer", "refusal")]
    click.echo(f"\n{contents(described)}; {', '.join(counts)}")
    for field in ("note", "features", "features_digest"):
        if described[field]:
            click.echo(f"{field.replace('_', ' ')}: {printable(described[field])}")
    click.echo()
    if shows_vault:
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


def _about_champion(held: Row) -> str:
    name, score = held["model"] or held["promotion"], "It has no certified score yet"
    if certified := held["certificate"]:
        score = f"Certified: {results.summary(certified | {'model': None})}"
    metric, since = results.metric_name(held), held["since"][:10]
    return f"The champion in {metric} is {name}, since {since}. {score}."


def _show_latest_answers(sealed: Sealed) -> None:
    latest = sealed._request("GET", "/answers", query={"limit": _LATEST_ANSWERS})["answers"]
    rows = [(each["details"].get("id"), _when(each), summarise(each)) for each in latest[::-1]]
    if rows:
        click.echo(f"{format_table(['latest results', 'time (UTC)', ''], rows)}\n")


def _show_totals(sealed: Sealed, output_format: str, by: Any) -> None:
    totals = list(map(asdict, sealed.totals(by)))
    if output_format == "table":
        click.echo(_totals_table(by, totals))
    else:
        _write(export.rows_as(output_format, ("name", "id", "spent", "answers", "revoked"), totals))


def _totals_table(heading: str, totals: Sequence[Row]) -> str:
    shared = Counter(each["name"] for each in totals)

    def label(total: Row) -> str:
        remarks = [total["id"] if shared[total["name"]] > 1 else "", about_tokens(total)]
        remark = ", ".join(filter(None, remarks))
        return f"{total['name']} ({remark})" if remark else str(total["name"])

    rows = [(label(each), each["spent"], each["answers"]) for each in totals]
    return format_table([heading, "spent", "answers"], rows)


def _show_log(ledger: Ledger, output_format: str, last: int | None, filters: Row) -> None:
    if output_format == "table":
        last = last or _LATEST_ENTRIES
    pages = ledger._pages("/audit", "entries", order="newest" if last else "oldest", **filters)
    entries: Iterator[Row] = reversed(list(islice(pages, last))) if last else pages
    if output_format != "table":
        _write(export.entries_as(output_format, entries))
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


COMMANDS: list[click.Command] = [audit, certificate, verify]
