"""Finds the columns that name rows, and those that say which rows belong together."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.sealing.keys import any_repeat, cell_keys, first_rows, most_varied, repeats
from holdoutguard.files.sealing.recipe import Question
from holdoutguard.files.table_file import UNNAMED, TableFile, has_fractions
from holdoutguard_core.inputs.ids import Keys

_OWNERS = (
    "customer|cust|client|patient|user|subject|subj|person|participant|member|account|session"
    "|household|device|student|speaker|author"
)
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid|pid|mrn)( \d)?|id .*"
    rf"|({_OWNERS}) ?(id|no|nr|nbr|num|number|key|code|name)?"
)
_ROW_NAME = re.compile(r"(.* )?(no|nr|nbr|number|key|row|rownames|rowid|index|idx)|unnamed \d+")
_CODE = r"^\S*(\pL\S*\d|\d\S*\pL|@)\S*$"
_DATE = r"^\d{4}-\d\d-\d\d"
_TOP_ROWS = 1000
_SPARSEST_COUNTER = 10  # row numbers, of which a filter may have kept a tenth
_FEW_REPEATS = 0.01

_SAMPLED_ROWS, _PAIRS, _COMPARED_FEATURES = 20_000, 2000, 12
_FEWEST_NAMED, _FEWEST_VALUES = 5, 10  # a column with fewer values is a category
_ENOUGH_GROUPS = 20  # to train on half of them, and certify on the rest
_FAR_MORE_ALIKE = 0.22  # as a share of how much two random rows differ
_STANDARD_ERRORS = 4


def is_index(table: TableFile, name: str) -> bool:
    """Whether it holds the row numbers that pandas and R write under no name."""
    return name.startswith(UNNAMED) and _is_whole(table, name)


def is_line_number(table: TableFile, name: str) -> bool:
    """Whether it only numbers the file's lines, as the next export will do afresh."""
    if is_named_id(name) or not distinct_columns(table.head(_TOP_ROWS), [name]):
        return False
    offsets = table.parsed(name) - table.data_rows
    return offsets.n_unique() == 1 and offsets[0] in (-1, 0)


def is_named_id(name: str) -> bool:
    return _ID_NAME.fullmatch(_words(name)) is not None


def distinct_columns(table: TableFile, names: Iterable[str]) -> list[str]:
    """Those of `names` that could be ids: words or whole numbers, a different one in each row."""
    top = table.head(_TOP_ROWS)
    return [
        name
        for name in names
        if top.cells(name).n_unique() == len(top)
        and _may_be_id(top, name)
        and not (table.cells(name).has_nulls() or any_repeat(table.cells(name).hash().to_numpy()))
    ]


def row_id_columns(table: TableFile, names: Iterable[str]) -> list[str]:
    """The `distinct_columns` that are named like ids, hold codes, or count the rows."""
    return [
        name
        for name in distinct_columns(table, names)
        if is_named_id(name)
        or _ROW_NAME.fullmatch(_words(name))
        or _holds_codes(table.head(_TOP_ROWS), name)
        or _counts(table, name)
    ]


def require_unrelated(
    table: TableFile, names: Sequence[str], label: str | None, cases: Keys, group: str | None = None
) -> None:
    """Asks about a column that ties separate `cases` together, as a patient's id would.

    An id shows itself by its name, or by evidence: rows with the same value are far more alike,
    in their label or their features, than rows with the next value. A measurement's are not.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(table)) if any_repeat(cases) else np.arange(len(table))
    rows = rows[~repeats(cases[rows])]  # one of each case, at random
    sample = table.take(np.sort(rng.choice(rows, min(len(rows), _SAMPLED_ROWS), replace=False)))
    names = [name for name in names if name != group and table.is_plain(name)]
    compared = [*filter(None, [label]), *most_varied(sample, names)[:_COMPARED_FEATURES]]
    ranks = {name: _ranks(sample, name) for name in compared}
    found = {}
    for name in filter(lambda name: _may_be_id(sample.head(_TOP_ROWS), name), names):
        named = is_named_id(name)
        keys = cell_keys(table, name)[rows] if named else cell_keys(sample, name)
        sizes = np.unique_counts(keys[keys != 0]).counts
        if sizes.sum() - len(sizes) <= _FEW_REPEATS * len(keys):
            continue
        if named and len(sizes) >= _ENOUGH_GROUPS:
            found[name] = math.inf
        elif len(sizes) >= (_FEWEST_NAMED if named else _FEWEST_VALUES):
            # A sample shows fewer of the rows that share a value than there are.
            # A value that most rows have, such as a 0 for "none", is no group.
            shared = sizes[(sizes > 1) & (sizes < len(keys) / 2)]
            sharing = min(1, shared.sum() * len(rows) / len(keys) ** 2)
            likeness = sharing * _likeness(sample, name, ranks, label, rng, trusted=named)
            # A category makes rows alike too, so the fewer values, the more alike they must be.
            if likeness > max(_FAR_MORE_ALIKE, 0 if named else 0.8 * _FEWEST_VALUES / len(sizes)):
                found[name] = likeness
    if found:
        raise _question(table, max(found, key=found.__getitem__), cases, group)


def _question(table: TableFile, name: str, cases: Keys, group: str | None) -> Question:
    keys = cell_keys(table, name)
    values = len(np.unique(keys[keys != 0]))
    why = "is named like an id" if is_named_id(name) else "ties very similar rows together"
    finding = (
        f"The column {name!r:.60} {why}, and has {values:,} values in {len(table):,} rows. Related "
        "rows make results look surer than they are."
    )
    independent = "--independent if the model will only meet these same ones again"
    if values < _ENOUGH_GROUPS or (group and not np.array_equal(keys, keys[first_rows(cases)])):
        obstacle = "are too few to split" if values < _ENOUGH_GROUPS else f"cut across {group!r}"
        return Question(f"{finding} They {obstacle}, so pass {independent}.", independent=True)
    return Question(
        f"{finding} Pass --group {name!r} to certify on new ones, or {independent}.", group=name
    )


def _likeness(
    sample: TableFile,
    name: str,
    ranks: dict[str, tuple[NDArray[Any], bool]],
    label: str | None,
    rng: np.random.Generator,
    *,
    trusted: bool,
) -> float:
    """How much less a row differs from one with its own value than from one with the next value.

    That is for the label or the average feature, whichever shows more. Unless the column is
    `trusted` to be an id, what could be chance counts as 0.
    """
    values = (ranks.get(name) or _ranks(sample, name))[0]
    order = rng.permutation(np.flatnonzero(values >= 0))
    order = order[np.argsort(values[order], kind="stable")]
    starts = np.flatnonzero(np.diff(values[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    starts, sizes = starts[sizes > 1], sizes[sizes > 1]
    if len(sizes) < 2:
        return 0.0
    shared = rng.permutation(len(sizes))[:_PAIRS, np.newaxis]
    following = np.where(shared + 1 < len(sizes), shared + 1, shared - 1)
    shape = len(shared), _PAIRS // len(shared)
    place = rng.integers(sizes[shared], size=shape)
    row = order[starts[shared] + place]
    same = order[starts[shared] + (place + rng.integers(1, sizes[shared], shape)) % sizes[shared]]
    near = order[starts[following] + rng.integers(sizes[following], size=shape)]
    gains, anywhere = {}, rng.integers(len(values), size=shape)
    for other, (column, ordered) in ranks.items():
        apart = np.abs(column[[same, near, anywhere]] - column[row])
        apart = (apart if ordered else apart > 0).mean(axis=2)
        if other != name and apart[2].any():
            gains[other] = (apart[1] - apart[0]) / apart[2].mean()
    evidence = [gains.pop(label)] if label in gains else []
    evidence += [np.mean(list(gains.values()), axis=0)] if gains else []
    doubt = 0 if trusted else _STANDARD_ERRORS / len(shared) ** 0.5
    return max((each.mean() for each in evidence if each.mean() > doubt * each.std()), default=0.0)


def _ranks(table: TableFile, name: str) -> tuple[NDArray[Any], bool]:
    """Each cell's rank, with -1 for a gap, and whether they are numbers."""
    numbers = table.parsed(name).fill_nan(None)
    ordered = numbers.count() > len(numbers) / 10
    cells = numbers if ordered else table.text(name)
    return cells.rank().fill_null(-1).to_numpy(), ordered


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _may_be_id(table: TableFile, name: str) -> bool:
    """Fractions, lists and Parquet's dates are not."""
    kind = table.frame[name].dtype
    if not (kind.is_numeric() or kind in (pl.String, pl.Categorical, pl.Enum)):
        return False
    return is_named_id(name) or not has_fractions(table.parsed(name))


def _is_whole(table: TableFile, name: str) -> bool:
    values = table.parsed(name)
    return not (values.has_nulls() or has_fractions(values))


def _counts(table: TableFile, name: str) -> bool:
    if not _is_whole(table, name):
        return False
    return bool(np.ptp(table.parsed(name).to_numpy()) < _SPARSEST_COUNTER * len(table))


def _holds_codes(table: TableFile, name: str) -> bool:
    """Such as C00123, a UUID or an e-mail address."""
    cells = table.text(name)
    codes = cells.str.contains(_CODE) & ~cells.str.contains(_DATE) & table.parsed(name).is_null()
    return codes.sum() > 0.9 * cells.count()
