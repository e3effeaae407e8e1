"""Groups of options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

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
    help="What NA, null and the like are in a column of words.",
)

group_options = together(
    column_option("--group", "What related rows share, such as a customer's id."),
    click.option("--independent", is_flag=True, help="Rows that share an id are separate cases."),
    click.option(
        "--group-duplicates/--ignore-duplicates",
        "duplicates",
        default=None,
        help="Whether equal rows are copies of one case.  [default: unless chance explains them]",
    ),
)
