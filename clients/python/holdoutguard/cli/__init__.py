"""The `holdoutguard` command. Whatever is slow to import loads inside the command that needs it."""

from typing import Any

import click

from holdoutguard.cli import admin, audit, certify, demo, holdouts, plan, serve, slices, tokens
from holdoutguard.cli.tables import commands as tables
from holdoutguard_core.errors import HoldoutGuardError


class _Failure(click.ClickException):
    exit_code = 2  # 1 is kept for a check that ran and said no


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HoldoutGuardError as error:
            raise _Failure(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="holdoutguard")
def main() -> None:
    """Stop searches from overfitting their holdout set.

    On the service's own machine, commands find it by themselves. Elsewhere, set HOLDOUTGUARD_URL
    and HOLDOUTGUARD_TOKEN.
    """


for module in (admin, audit, certify, demo, holdouts, plan, serve, slices, tables, tokens):
    for command in module.COMMANDS:
        main.add_command(command)
