"""The `holdoutguard` command. Whatever is slow to import loads inside the command that needs it."""

import io
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from holdoutguard.cli import audit, certify, holdouts, plan, service, slices, tokens
from holdoutguard.cli import tables as tables
from holdoutguard_core.errors import HoldoutGuardError

# 1 is kept for a check that ran and said no. The last two are what shells report for the signals.
_ERROR, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


@contextmanager
def _exit_statuses() -> Iterator[None]:
    """Python and click both exit with 1 on most errors, which CI would take for a verdict."""
    try:
        yield
    except (click.exceptions.Exit, SystemExit):
        raise
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        sys.exit(_ERROR)
    except HoldoutGuardError as error:
        _exit(_ERROR, f"Error: {error}")
    except KeyboardInterrupt:
        _exit(_INTERRUPTED, "\nInterrupted.")
    except click.Abort:
        _exit(_ERROR, "Aborted.")
    except BrokenPipeError:
        with suppress(OSError):  # or Python would complain as it flushes what is left
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_BROKEN_PIPE)
    except BaseException as error:  # a panic in polars is no Exception
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        _exit(_ERROR, f"Error: unexpected {type(error).__name__} in {where}: {error}")


def _exit(status: int, message: str) -> None:
    with suppress(OSError):
        click.echo(message, err=True)
    sys.exit(status)


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Redirected output is cp1252 on Windows, and an answer must not be lost once it is paid.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with _exit_statuses():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses():
            return super().invoke(ctx)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="holdoutguard")
def main() -> None:
    """Stop searches from overfitting their holdout set.

    On the service's own machine, commands find it by themselves. Elsewhere, set HOLDOUTGUARD_URL
    and HOLDOUTGUARD_TOKEN.
    """


for module in (audit, certify, holdouts, plan, service, slices, tables, tokens):
    for command in module.COMMANDS:
        main.add_command(command)
