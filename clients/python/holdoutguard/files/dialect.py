"""How a text file is written. Every command loads this, so it must not need polars."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """None leaves the separator to `csv.Sniffer`, and needs a first line that is clearly names."""

    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str = "."
    header: bool | None = None
