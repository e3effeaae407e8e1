"""The plan commands."""

import click

COMMANDS: list[click.Command] = []
