"""The slices commands."""

import click

COMMANDS: list[click.Command] = []
