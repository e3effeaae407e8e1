"""How a text file is written, and the options that say so."""

import functools
import io
from dataclasses import dataclass, fields
from typing import Any

import click

from holdoutguard.cli.options import Command, together


@dataclass(frozen=True)
class Dialect:
    """None leaves the separator to `csv.Sniffer`, and needs a first line that is clearly names."""

    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str = "."
    header: bool | None = None


def _separator(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    separator = "\t" if given in ("\\t", "tab") else given
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise click.BadParameter("Give one ASCII character, such as ';', or the word tab.")
    return separator


def _encoding(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise click.BadParameter("Name an encoding such as utf-8, utf-16 or cp1252.") from None
    return name


_options = together(
    click.option("--separator", callback=_separator, help="Between columns.  [default: detected]"),
    click.option(
        "--encoding", default="utf-8", metavar="NAME", callback=_encoding, help="Of text files."
    ),
    click.option("--decimal", default=".", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first line names the columns. If not, they are column1, column2, ...",
    ),
)


def dialect_options(command: Command) -> Command:
    """Gives a command the options above, as one argument named `dialect`."""

    @_options
    @functools.wraps(command)
    def with_dialect(*positional: Any, **arguments: Any) -> Any:
        chosen = {field.name: arguments.pop(field.name) for field in fields(Dialect)}
        return command(*positional, dialect=Dialect(**chosen), **arguments)

    return with_dialect
