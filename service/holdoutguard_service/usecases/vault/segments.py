"""Turns a request's `by` into segments: the same kind of rows in the vault and the search rows."""

import hashlib
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column, to_column
from holdoutguard_core.inputs.rows import Mask, RowMatcher
from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.slices import attributes
from holdoutguard_service.analyses.slices.attributes import Condition, describe
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.session import Session

FEWEST_ROWS = attributes.SEALED_MIN_SIZE
MOST_LEVELS = 24
"""Of a sealed attribute, and of numbers that are not put into bins."""
_MOST_SEGMENTS = 50
_MISSING = "(missing)"
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Level = tuple[Condition, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Segment:
    """`vault` and `search` pick its rows from `vault_labels` and `search_labels`.

    `units` is how many units its search rows suggest that it has in the vault.
    """

    name: str
    vault: Mask
    search: Mask
    units: int
    too_small: bool


def segments_of(
    session: Session, by: Any, ids: Any = None, most: int = MOST_LEVELS
) -> list[Segment]:
    """`by` is a value for each row, in the order of `ids`, or the name of a sealed attribute.

    A sealed attribute is a label, so its segments' names and number are secret until paid for.
    They are the search rows' commonest levels, `most` at most, and none is ever `too_small`.
    """
    if by is None:
        return []
    record, mask = session.record, sealed_data.search_mask(session)
    search_labels, is_sealed = sealed_data.search_labels(session), isinstance(by, str)
    if is_sealed:
        if by not in record.columns:
            raise InvalidRequest(
                f"No attribute {by!r:.80} was sealed with this holdout. Choose from "
                f"{record.columns!r:.300}, or give `by` a value for each row."
            )
        search = sealed_data.sealed_columns(session)[by]
        vault = sealed_data.vault_columns(session)[by]
        binned = attributes.bin_sealed_attribute("", search, search_labels.groups)
        sizes = np.bincount(binned.cells)
        common = sorted(binned.values, key=lambda value: -sizes[value.cell])[:most]
        levels = [value.conditions for value in binned.values if value in common]
    else:
        matcher = RowMatcher(record.rows, lambda: sealed_data.sealed_ids(session))
        [column] = matcher.columns({"by": to_column(by, "by")}, ids).values()
        levels = _levels(column)
        if len(set(map(_name, levels))) < len(levels):
            raise InvalidRequest('Two values of `by` read alike, as 1 and "1" do. Merge them.')

    scale, segments = sealed_data.vault_labels(session).units / search_labels.units, []
    for level in levels:
        if is_sealed:
            in_vault, in_search = _rows(level, vault), _rows(level, search)
        else:
            rows = _rows(level, column)
            in_vault, in_search = (rows, rows) if mask is None else (rows[~mask], rows[mask])
        groups = search_labels.groups
        units = np.count_nonzero(in_search if groups is None else np.bincount(groups[in_search]))
        too_small = not is_sealed and bool(np.count_nonzero(in_vault) < FEWEST_ROWS)
        segments.append(Segment(_name(level), in_vault, in_search, round(units * scale), too_small))
    return segments


def identity(by: Any, segments: list[Segment]) -> str | None:
    """What the log records of `by`: a sealed attribute's name, or else a digest of the segments."""
    if by is None or isinstance(by, str):
        return by
    digest = hashlib.sha256(repr([each.name for each in segments]).encode())
    for each in segments:
        digest.update(np.packbits(each.vault).data)
    return f"sha256:{digest.hexdigest()}"


def _levels(column: Column) -> list[Level]:
    """Each distinct value, unless they are numbers and many. Those fall into a few round bins."""
    if isinstance(column, Categorical):
        used = np.flatnonzero(np.bincount(np.add(column.codes, 1, dtype=np.intp))[1:])
        remedy = "Merge the rare values of `by`, or pass numbers, which are put into bins."
        limits.check(len(used), _MOST_SEGMENTS, "segments", remedy)
        values = [column.categories[code] for code in used]
        values.sort(key=lambda value: (isinstance(value, str), value))
        longest = max((len(str(value)) for value in values), default=0)
        limits.check(longest, limits.TEXT_LENGTH, "characters in a value of `by`", "Shorten it.")
    else:
        distinct = np.unique(column[~np.isnan(column)])
        if len(distinct) > MOST_LEVELS:
            bins = attributes.DEFAULT_BINS
            binned = attributes.bin_attribute("", column, bins=bins, min_size=FEWEST_ROWS)
            return [value.conditions for value in binned.values]
        values = [float(str(value)) + 0.0 for value in distinct]  # a float32 0.1 stays 0.1
    missing = (Condition("", "is missing"),)
    levels: list[Level] = [(Condition("", "=", value),) for value in values]
    return levels + [missing] * bool(_rows(missing, column).any())


def _rows(level: Level, column: Column) -> Mask:
    if isinstance(column, Categorical):
        [condition] = level
        code_of = {category: code for code, category in enumerate(column.categories)}
        code = -1 if condition.value is None else code_of.get(condition.value, -2)
        return np.asarray(column.codes == code)
    rows = np.isnan(column) == (level[0].operator == "is missing")
    for condition in level:
        if condition.value is not None:
            rows &= _COMPARISONS.get(condition.operator, operator.eq)(column, condition.value)
    return np.asarray(rows)


def _name(level: Level) -> str:
    """Such as "north", "3", "< 25" or "[25, 40)"."""
    if level[0].operator == "is missing":
        return _MISSING
    start, _, rest = describe(level)[1:].partition(" ")
    return rest if start in ("=", "in") else f"{start} {rest}"
