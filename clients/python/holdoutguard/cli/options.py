"""Groups of options that several commands share."""

import functools
import io
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from holdoutguard.files.dialect import Dialect
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires

Command = Callable[..., Any]


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for all of `options`, which --help then lists in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def column_option(
    flag: str, text: str, *name: str, **settings: Any
) -> Callable[[Command], Command]:
    """An option that names a column. `name` is its argument's, if that is not the flag's."""
    return click.option(flag, *name, metavar="COLUMN", help=text, **settings)


na_option = click.option(
    "--na",
    type=click.Choice(["missing", "value"]),
    help="Whether NA, null and the like are gaps or values, in a column of words.",
)

group_options = together(
    column_option("--group", "What related rows share, such as a customer's id."),
    click.option(
        "--independent",
        is_flag=True,
        default=None,
        help="Count rows, or groups, as separate cases even if they seem related.",
    ),
    click.option(
        "--group-duplicates/--ignore-duplicates",
        "duplicates",
        default=None,
        help="Whether equal rows are copies of one case.  [default: judged by their number]",
    ),
)


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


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


def format_option(
    *formats: str, text: str = "How to print the result."
) -> Callable[[Command], Command]:
    """The argument `format_`, which is the first of `formats` by default."""
    choice = click.Choice(formats)
    return click.option("--format", "format_", default=formats[0], type=choice, help=text)


def _plot_file(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Whatever would stop the drawing fails here, before the answer is paid for."""
    if path is None:
        return None
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise click.UsageError("--plot takes a .png, .svg or .pdf file in a folder that exists.")
    with requires("plot"):
        import matplotlib

    matplotlib.use("agg")
    return path


plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_plot_file,
    help="Also draw the result, to this .png, .svg or .pdf file.",
)


def save_plot(axes: Any, path: Path) -> None:
    from matplotlib import pyplot

    figure = axes.get_figure(root=True)
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {path}: {error.strerror}. Choose another.") from None
    finally:
        pyplot.close(figure)
