"""Splits a file's rows into training rows and a holdout, and writes both sides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from holdoutguard.cli import files
from holdoutguard.cli.labelled import LabelledFile
from holdoutguard_core.errors import HoldoutGuardError, InvalidRequest, Unavailable


@dataclass(frozen=True)
class Sides:
    """Each side's rows, shuffled. `duplicates` counts those that repeat another's features."""

    train: "pd.Index[Any]"
    holdout: "pd.Index[Any]"
    duplicates: int


def choose_sides(
    data: LabelledFile, fraction: float, seed: int | None, *, ignore_duplicates: bool
) -> Sides:
    rng, rows = np.random.default_rng(seed), len(data.frame)
    # Grouping by the label too would make a training row hint at its twin's label.
    features = data.frame.drop(columns=[data.label, *filter(None, [data.id])])
    if features.shape[1] == 0:
        raise InvalidRequest(f"{data.path} has no features to split. Use `holdoutguard seal`.")
    groups = np.arange(rows) if ignore_duplicates else _groups(features)
    sizes = np.bincount(groups)
    drawn = rng.permutation(len(sizes))
    wanted = round(fraction * rows)
    held = np.zeros(len(sizes), bool)
    held[drawn[np.cumsum(sizes[drawn]) - sizes[drawn] / 2 <= wanted]] = True
    order = rng.permutation(rows)
    in_holdout = held[groups[order]]
    if not 0 < in_holdout.sum() < rows or abs(in_holdout.sum() - wanted) > wanted / 4:
        raise InvalidRequest(
            f"{data.path} has {len(sizes):,} distinct rows of features, too few to hold out "
            f"{fraction:.0%}. If equal rows are separate cases, pass --ignore-duplicates."
        )
    index = data.frame.index
    return Sides(index[order[~in_holdout]], index[order[in_holdout]], rows - len(sizes))


def _groups(features: pd.DataFrame) -> Any:
    """A number for each row, shared by equal rows and by no others but for a 64-bit collision."""
    try:
        hashes = pd.util.hash_pandas_object(features, index=False)
    except TypeError:  # Parquet cells may be lists
        hashes = pd.util.hash_pandas_object(features.map(str), index=False)
    return hashes.factorize()[0]


@contextmanager
def written(data: LabelledFile, sides: Sides, out: Path) -> Iterator[tuple[Path, Path]]:
    """Writes both sides before sealing, since a holdout is useless without its features."""
    parquet = files.is_parquet(data.path)
    paths = [out / f"{side}.{'parquet' if parquet else 'csv'}" for side in ("train", "holdout")]
    for path in filter(Path.exists, paths):
        raise InvalidRequest(f"{path} exists, and may belong to a holdout. Choose another --out.")
    # As text, so that 007 stays 007 and no number is rounded.
    cells = data.frame if parquet else files.read_table(data.path, data.separator, as_text=True)
    cells = cells.drop(columns=data.attributes)
    frames = cells.loc[sides.train], cells.loc[sides.holdout].drop(columns=data.label)
    try:
        _write(frames, paths, parquet=parquet)
        yield paths[0], paths[1]
    except HoldoutGuardError as error:
        # With no answer from the service, the holdout may have been sealed after all.
        if not isinstance(error, Unavailable):
            for path in filter(Path.exists, paths):
                path.unlink()
        raise


def _write(frames: tuple[pd.DataFrame, ...], paths: list[Path], *, parquet: bool) -> None:
    try:
        for frame, path in zip(frames, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            (frame.to_parquet if parquet else frame.to_csv)(path, index=False)
    except OSError as error:
        raise InvalidRequest(
            f"Cannot write {path}: {error.strerror}. Choose another --out."
        ) from None
