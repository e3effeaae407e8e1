"""Reads a user's table: CSV or TSV, plain or compressed, or Parquet."""

import csv
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdoutguard_core.errors import InvalidRequest

if TYPE_CHECKING:
    import pandas as pd

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

separator_option = click.option(
    "--separator", help="Between columns.  [default: a tab in .tsv files, otherwise a comma]"
)

NUMBER_LIKE = r"[-+−(]?[$€£]?\s*\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s*[%$€£)]?"
"""A number as a spreadsheet may show it."""

_MISSING = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"]


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(
    path: Path, separator: str | None = None, *, as_text: bool = False
) -> "pd.DataFrame":
    """The file's rows, less the empty ones. `as_text` keeps each cell as it is written."""
    import pandas as pd

    tabs = ".tsv" in map(str.lower, path.suffixes) or separator in ("\\t", "tab")
    options: dict[str, Any] = {
        "sep": "\t" if tabs and separator in (None, "\\t", "tab") else separator or ",",
        "keep_default_na": False,
        "na_values": [""] if as_text else _MISSING,
        "dtype": str if as_text else None,
        "skipinitialspace": True,
        "index_col": False,  # or a separator at each row's end would shift the columns
        "low_memory": False,
    }
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_parquet(path) if is_parquet(path) else pd.read_csv(path, **options)
    except pd.errors.ParserWarning:  # pandas would drop the surplus cells
        raise InvalidRequest(
            f"{path} has rows with more cells than its first line has names. If that is a title, "
            "remove it; for another separator than commas, pass --separator."
        ) from None
    except (ValueError, OSError, EOFError, csv.Error) as error:
        raise InvalidRequest(
            f"Cannot read {path}: {str(error).strip():.200}. It must be UTF-8 CSV or TSV with the "
            "column names on its first line, or Parquet. For another separator, pass --separator."
        ) from None
    if is_parquet(path):  # an index that pandas stored is a column if it has a name
        frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.dropna(how="all")


def column(frame: "pd.DataFrame", name: str, path: Path) -> str:
    """The column called `name`, whatever its letter case or the spaces around it."""
    if name in frame.columns:
        return name
    alike = [
        each for each in frame.columns if str(each).strip().casefold() == name.strip().casefold()
    ]
    if len(alike) == 1:
        return alike[0]
    names = ", ".join(f"{each!r:.60}" for each in frame.columns[:12])
    raise InvalidRequest(
        f"{path} has no column {name!r}. Its first line names: {names}. If that is a title, remove "
        "it; if the columns ran together, pass --separator."
    )


def at_data_row(error: InvalidRequest, rows: "pd.Index[Any]", path: Path) -> InvalidRequest:
    """The service counts the `rows` that it was sent from 0; a user counts the file's from 1."""
    if error.row is None:
        return error
    where = f"data row {rows[error.row] + 1} of {path}"
    return InvalidRequest(str(error).replace(f"row {error.row}", where, 1))


def whole_if_possible(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Integers again, where the file's empty rows made pandas read them as floats."""
    whole = values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**53
    return values.astype("int64") if whole else values
