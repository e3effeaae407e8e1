"""Metrics and request logs."""

from flask import Flask


def prepare() -> None:
    """Runs once in the master process, before the workers are forked."""


def install(app: Flask) -> None:
    """Runs in each worker."""
