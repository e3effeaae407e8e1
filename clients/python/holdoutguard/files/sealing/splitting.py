"""Deals a file's rows into training rows and a holdout."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from holdoutguard.files.sealing import id_columns, times
from holdoutguard.files.sealing.keys import any_repeat, first_rows, id_keys
from holdoutguard.files.sealing.labelled import LabelledFile
from holdoutguard_core.errors import InvalidRequest, UnsafeLabels
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.label_leaks import order_gives_away
from holdoutguard_core.wording import counted

Rows = NDArray[np.intp]

_SIDE_SALT = 0x686F6C646F757421
_FEW_COPIES = 0.01


@dataclass(frozen=True)
class Sides:
    """Each side's rows, in the order to write them, and every row's group."""

    train: Rows
    holdout: Rows
    groups: Keys
    covers: str = ""
    """What a certificate will cover, where that needs saying."""
    left_out: str = ""
    """Which rows are on neither side, if any."""


def by_hash(data: LabelledFile, keys: Keys, fraction: float, rng: np.random.Generator) -> Sides:
    """A unit's key alone decides its side, so it stays there however often the file is split."""
    held = scramble(keys, _SIDE_SALT) < np.uint64(fraction * 2.0**64)
    if held.all() or not held.any():
        raise InvalidRequest(
            f"{data.table.path} has {len(np.unique(keys)):,} independent rows or groups, and all "
            "fell on one side. Add more, or choose another --fraction."
        )
    order = rng.permutation(len(keys))
    train, holdout = order[~held[order]], order[held[order]]
    if data.roles.group or not any_repeat(keys[holdout]):
        return Sides(train, holdout, keys)
    once = holdout[first_rows(keys)[holdout] == holdout]
    extra = len(holdout) - len(once)
    if extra >= _FEW_COPIES * len(holdout):
        return Sides(train, holdout, keys)
    # Groups rule out the exact bounds, which is too high a price for so few rows.
    reason = f"{counted(extra, 'repeat')} from the holdout, so that each row is a case of its own"
    return Sides(train, once, keys, left_out=reason)


def by_time(
    data: LabelledFile,
    column: str,
    fraction: float,
    block_rows: int | None,
    rng: np.random.Generator,
) -> Sides:
    """The latest rows. With --group, only those of groups that began as late."""
    table, group = data.table, data.roles.group
    moments = began = times.read_times(table, column)
    if group:
        leaders, began = first_rows(id_keys(table, group)), moments.copy()
        np.minimum.at(began, leaders, moments)
        began = began[leaders]
    cut = times.latest(moments, fraction)
    early, held = np.flatnonzero(moments < cut), np.flatnonzero(began >= cut)
    if not len(early):
        raise InvalidRequest(f"All rows have the same time in {column!r}. Leave --time out.")
    if not len(held):
        raise InvalidRequest(
            f"Every {group!r} of the latest rows has earlier rows too. Leave --group out to "
            "certify on the same ones later, or leave --time out to certify on new ones."
        )
    blocks = times.blocks(began, len(held), block_rows)
    cells = table.text(column)
    first, last = (cells[int(held[pick(moments[held])])] for pick in (np.argmin, np.argmax))
    whose = f"each {group} that was new in that period" if group else "all that was recorded then"
    covers = (
        f"The holdout runs from {column} {first} to {last}, in {len(np.unique(blocks[held])):,} "
        f"blocks that count as one case each. A certificate covers that period, for {whose}. It "
        "says nothing of later times, when the data may have drifted."
    )
    early = rng.permutation(early)
    train = early[np.argsort(moments[early], kind="stable")]
    late = len(table) - len(train) - len(held)
    left_out = f"{counted(late, 'late row')} of groups that began earlier" if late else ""
    return Sides(train, rng.permutation(held), blocks, covers, left_out)


def check_ids(
    data: LabelledFile, sides: Sides, override: Collection[str], rng: np.random.Generator
) -> str:
    """Refuses ids that give labels away. If that is overridden, returns a remark for the note."""
    if not (name := _telling_ids(data, sides, rng)):
        return ""
    if "order" in override:
        return f"The column {name!r:.60} tells labels, and was kept by an override."
    instead = "Leave --id out, and pass" if name == data.roles.id else "Pass"
    raise UnsafeLabels(
        f"The column {name!r} of {data.table.path} gives the labels away, as ids do if they were "
        f"given out to sorted or alternating rows. {instead} --drop {name!r} to keep it from "
        "analysts. If a model may really use it, pass --override order, which the note records.",
        check="order",
    )


def _telling_ids(data: LabelledFile, sides: Sides, rng: np.random.Generator) -> str | None:
    """A column of ids that the analyst would get, and that gives labels away in the whole file."""
    roles, table = data.roles, data.table
    # Ids that merely follow the time tell no more than it does.
    if roles.time and order_gives_away(data.symbols[sides.train]):
        return None
    names = [*data.row_ids, *id_columns.named_id_columns(table, data.others), roles.group]
    rows = rng.permutation(len(table))
    units = id_keys(table, roles.group) if roles.group else sides.groups
    if (roles.group or not roles.time) and any_repeat(units):
        # One row for each unit, since its rows may well share a label.
        rows = rows[first_rows(units[rows]) == np.arange(len(rows))]
        if not roles.group:  # an id that only copies share still names its row
            names += id_columns.row_id_columns(table.take(np.sort(rows)), data.others)
    for name in dict.fromkeys(filter(None, names)):
        shown = name not in data.withheld
        if shown and id_columns.gives_labels_away(table, name, data.symbols, rows):
            return name
    return None
