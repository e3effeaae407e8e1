"""Whether rows with equal features are copies of one case, or cases that chance made equal.

Copies must stay on one side, or a training row gives its twin away. Chance repeats must not, or
the holdout would have only combinations that no model has seen. Labels play no part in this.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.sealing.keys import cell_keys, first_rows
from holdoutguard.files.table_file import TableFile
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.wording import counted

# Of the rows that have a twin, the share that chance must account for.
_SURELY_CHANCE = 0.75
_SURELY_NOT_CHANCE = 0.15
_FEW = 0.02  # of all rows: so few twins change no score by much, whichever they are
_LARGEST_SET = 0.05  # of all rows
_MANY_COPIES = 50
_FEW_LEVELS = 50


def are_copies(table: TableFile, features: Sequence[str], keys: Keys) -> bool:
    """`keys` are equal where `features` are. Raises InvalidRequest if the file cannot tell."""
    sizes = np.bincount(first_rows(keys))
    distinct = np.flatnonzero(sizes)
    sizes = sizes[distinct]
    twins = int(sizes[sizes > 1].sum())
    if not twins:
        return False
    expected = expected_twins(replace(table, frame=table.frame[features]).take(distinct), sizes)
    if expected >= _SURELY_CHANCE * twins or twins <= expected + 3 * math.sqrt(2 * expected):
        _require_written_once(table, sizes)
        return False
    crowded = sizes.max() > max(_MANY_COPIES, _LARGEST_SET * len(keys))
    if twins <= _FEW * len(keys) or (expected <= _SURELY_NOT_CHANCE * twins and not crowded):
        return True
    raise InvalidRequest(
        f"{twins:,} rows of {table.path} have the same features as another, and chance would "
        f"explain about {expected:,.0f}. Pass --group-duplicates if they are copies of one case, "
        "or --ignore-duplicates if they are separate cases."
    )


def report(copies: int) -> None:
    if copies:
        click.echo(
            f"Found {counted(copies, 'repeat')} of another row. Equal rows count as one case; if "
            "they are separate cases, pass --ignore-duplicates.",
            err=True,
        )


def _require_written_once(table: TableFile, sizes: NDArray[Any]) -> None:
    """Chance hides copies of common rows, but does not give all counts a common factor."""
    times = int(np.gcd.reduce(sizes))
    if times > 1 and len(sizes) > _FEW_LEVELS and np.ptp(sizes):
        raise InvalidRequest(
            f"{table.path} seems to hold each row {times} times. Remove the copies, or pass "
            "--ignore-duplicates if they are separate cases."
        )


def expected_twins(distinct: TableFile, sizes: NDArray[Any]) -> float:
    """How many rows would have a twin if all were separate cases. Row i occurs `sizes[i]` times.

    Column by column, it thins out the rows that could match, by how common the cell is. It never
    goes below the number of other rows that do match so far, since columns depend on each other.
    """
    rows = int(sizes.sum())
    could_match = np.full(len(sizes), rows - 1.0)
    so_far, kinds = np.zeros(len(sizes), np.int64), 1
    for name in sorted(distinct.names, key=lambda name: distinct.frame[name].head(5000).n_unique()):
        keys = cell_keys(distinct, name)
        so_far = scramble(so_far + keys).view(np.int64)
        matching, kinds_now = _totals(so_far, sizes)
        if kinds_now == kinds:  # the columns before it tell this one
            continue
        alike, levels = _totals(keys, sizes)
        # Copies alone would make a measurement look common.
        own = 1 if _is_discrete(distinct, name, levels) else sizes
        could_match = np.maximum(could_match * (alike - own) / (rows - own), matching - sizes)
        if (kinds := kinds_now) == len(sizes):
            break
    return float(sizes @ -np.expm1(-could_match))


def _totals(keys: Keys, sizes: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """For each key, the sum of the sizes that share it; and the number of distinct keys."""
    firsts = first_rows(keys)
    totals = np.bincount(firsts, sizes)
    return totals[firsts], int(np.count_nonzero(totals))


def _is_discrete(table: TableFile, name: str, levels: int) -> bool:
    """Whether its values are a few words or whole numbers, or lie side by side on a grid."""
    if table.frame[name].dtype.is_nested() or table.frame[name].dtype == pl.Binary:
        return False
    values = table.parsed(name).drop_nans().drop_nulls().unique().sort().to_numpy()
    if levels <= _FEW_LEVELS and (values == np.round(values)).all():
        return True
    gaps = np.diff(values)
    return len(gaps) >= 4 and bool(np.median(gaps) < 1.5 * gaps.min())
