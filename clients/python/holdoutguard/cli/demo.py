"""The demo commands."""

import click

COMMANDS: list[click.Command] = []
