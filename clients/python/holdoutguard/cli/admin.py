"""The admin commands."""

import click

COMMANDS: list[click.Command] = []
