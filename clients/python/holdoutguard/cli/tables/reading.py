"""A user's file as a table to seal. Once it is sealed, nobody can look for what went wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from holdoutguard.cli import files
from holdoutguard_core.errors import InvalidRequest


def read_frame(
    path: Path,
    separator: str | None,
    *,
    drop: Sequence[str],
    text: Sequence[str],
    min_columns: int = 2,
) -> pd.DataFrame:
    """The file's columns, less `drop`. Those in `text` are categories, whatever they look like."""
    frame = files.read_table(path, separator).rename(columns=lambda name: str(name).strip())
    frame = frame.drop(columns=[files.column(frame, name, path) for name in drop])
    frame = _named_columns(frame, path, min_columns)
    as_text = {files.column(frame, name, path) for name in text}
    for name in frame.columns:
        if name in as_text:
            present = files.whole_if_possible(frame[name].dropna())
            frame[name] = present.astype(str).str.strip()
        elif pd.api.types.infer_dtype(frame[name]) == "string":
            frame[name] = _checked_text(frame[name].str.strip(), path)
    return frame


def _named_columns(frame: pd.DataFrame, path: Path, at_least: int) -> pd.DataFrame:
    unnamed = frame.columns.str.fullmatch(r"Unnamed: \d+")
    frame = frame.loc[:, ~(unnamed & frame.isna().all().to_numpy())]
    for name in frame.columns:
        if name.startswith("Unnamed: "):
            raise InvalidRequest(
                f"{path} has a column with no name. If its first line is a title, remove that; "
                f"otherwise name the column, or pass --drop {name!r}."
            )
        # pandas renames a second column of the same name like this.
        if f"{name}.1" in frame.columns and f"{name}.2" not in frame.columns:
            raise InvalidRequest(f"{path} has two columns {name!r}, or one {name}.1. Rename one.")
    if len(frame.columns) < at_least or not frame.columns.is_unique:
        raise InvalidRequest(
            f"The first line of {path} must name {at_least} or more columns, each once. If it is a "
            "title, remove it; if the columns ran together, pass --separator."
        )
    return frame


def _checked_text(values: "pd.Series[Any]", path: Path) -> "pd.Series[Any]":
    """One stray cell would turn a column of numbers into categories too rare to test."""
    present = values.dropna()
    distinct, name = present.drop_duplicates(), values.name
    plain = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    suspects = {
        "repeats the header. Remove that line": distinct[distinct == name],
        "respells an earlier value, as by letter case. Spell them alike": distinct[
            plain.duplicated()
        ],
    }
    if present.str.fullmatch(files.NUMBER_LIKE).mean() > 0.5:
        problem = "is not a plain number. Write numbers like 1234.5 and leave gaps empty"
        suspects[problem] = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    for problem, found in suspects.items():
        if len(found):
            raise InvalidRequest(
                f"{path}, data row {found.index[0] + 1}: {found.iloc[0]!r:.40} in the column "
                f"{name!r} {problem}, or pass --text {name!r} to take the column as categories."
            )
    return values
