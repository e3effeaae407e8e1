"""The tables commands."""

import click

COMMANDS: list[click.Command] = []
