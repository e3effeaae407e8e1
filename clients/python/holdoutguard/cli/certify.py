"""The certify commands."""

import click

COMMANDS: list[click.Command] = []
