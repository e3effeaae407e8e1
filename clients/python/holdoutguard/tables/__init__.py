"""Sealed tables."""

from typing import Any

from holdoutguard.sealed import Sealed


class Table(Sealed):
    pass


def seal_table(client: Any, name: str, frame: Any) -> Table:
    raise NotImplementedError


def table(client: Any, name: str) -> Table:
    raise NotImplementedError


def tables(client: Any) -> list[Table]:
    raise NotImplementedError
