"""The audit commands."""

import click

COMMANDS: list[click.Command] = []
