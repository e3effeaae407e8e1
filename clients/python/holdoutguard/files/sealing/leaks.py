"""Finds a column that would tell analysts the holdout's labels."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.files.sealing import id_columns
from holdoutguard.files.sealing.keys import any_repeat, cell_keys, most_varied, repeats
from holdoutguard.files.sealing.labelled import LabelledFile, Rows
from holdoutguard.files.sealing.recipe import Question
from holdoutguard.files.table_file import GAP_MARKS
from holdoutguard.inputs.containers import to_ids
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.label_leaks import names_give_away, order_gives_away

_ROWS_CHECKED, _ROWS_COMPARED = 10_000, 4000
_FEWEST_IDS = 30
_LAGS = (*range(1, 32), 48, 52, 96, 168, 364, 365)
_FEWEST_MATCHES = 20
_NEARLY_ALL = 0.9
_IN_IDS = "gives the labels away, as ids do if they were given out to sorted or alternating rows"


def check_columns(
    data: LabelledFile, cases: Keys, times: NDArray[Any] | None, override: Collection[str]
) -> list[str]:
    """Refuses each such column. If that is overridden, returns remarks for the holdout's note."""
    found = [("order", name, _IN_IDS) for name in _revealing_ids(data, cases, times)]
    found += [("lag", *each) for each in _copies_of_labels(data, times)]
    for check, name, how in found:
        if check not in override:
            is_id = name == data.recipe.id
            raise Question(
                f"The column {name!r:.60} {how}. {'Leave --id out, and pass' if is_id else 'Pass'} "
                f"--drop {name!r} to keep it from analysts. To keep it all the same, pass "
                f"--override {check}, which the holdout's note records.",
                drop=[*data.recipe.drop, name],
                id=None if is_id else data.recipe.id,
            )
    return [
        f"The column {name!r:.60} gives labels away, and was kept by an override."
        for _, name, _ in found
    ]


def _revealing_ids(data: LabelledFile, cases: Keys, times: NDArray[Any] | None) -> Iterator[str]:
    # Ids that merely follow the time tell no more than it does.
    if times is not None and order_gives_away(data.symbols[np.argsort(times, kind="stable")]):
        return
    rows = np.random.default_rng(0).choice(len(cases), min(len(cases), _ROWS_CHECKED), False)
    rows = np.sort(rows[~repeats(cases[rows])])  # a case's rows may well share a label
    shown = data.shown
    sample = data.table.only(shown).take(rows)
    row_ids = {*data.row_ids, *id_columns.row_id_columns(sample, shown)} - {data.recipe.time}
    for name in shown:
        if name in row_ids or name == data.recipe.group or id_columns.is_named_id(name):
            cells = sample.text(name)
            once = (cells.is_first_distinct() & ~cells.is_in(GAP_MARKS)).arg_true().to_numpy()
            labels = data.symbols[rows[once]]
            if len(once) >= _FEWEST_IDS and names_give_away(
                labels, to_ids(sample.take(once).ids_to_seal(name))
            ):
                yield name


def _copies_of_labels(data: LabelledFile, times: NDArray[Any] | None) -> Iterator[tuple[str, str]]:
    """Columns that hold a row's own label under any name, or the label of a row nearby."""
    label, table, suspects = data.recipe.label, data.table, []
    some = np.arange(0, len(table), 1 + len(table) // _ROWS_COMPARED)
    spread, every_label = table.take(some), np.sort(cell_keys(table, label))
    labels = cell_keys(spread, label)
    counts = np.unique_counts(labels).counts
    has_classes = bool(data.classes) and np.count_nonzero(counts >= _FEWEST_MATCHES) > 1
    by_size = np.argsort(spread.parsed(label).to_numpy(), kind="stable")
    # A target that only ever grows ranks rows as anything else that grows does.
    has_sizes = data.task == "regression" and (
        times is None or not _is_sorted(times[some][by_size])
    )
    for name in data.shown:
        cells = cell_keys(spread, name)
        one_to_one = len(np.unique(cells)) == len(counts) == len(np.unique(cells * 3 + labels))
        rescaled = one_to_one and has_sizes and table.is_plain(name)
        rescaled = rescaled and _is_sorted(spread.parsed(name).to_numpy()[by_size])
        if len(counts) > 1 and (
            rescaled or (one_to_one and has_classes) or (cells == labels).all()
        ):
            yield name, "holds each row's own label, perhaps renamed or on another scale"
        elif cells.any() and _share_among(cells[cells != 0], every_label) > _NEARLY_ALL:
            suspects.append(name)
    for rows in _neighbourhoods(data, times) if suspects else ():
        sample = data.table.only([label, *suspects]).take(np.sort(rows))
        order = np.argsort(np.argsort(rows))
        labels = cell_keys(sample, label)[order]
        for name in list(suspects):
            if lag := _lag(cell_keys(sample, name)[order], labels):
                suspects.remove(name)
                yield name, f"holds the label of the row {lag} away, which may be a held-out one"


def _is_sorted(numbers: NDArray[Any]) -> bool:
    steps = np.diff(numbers)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _share_among(keys: Keys, ordered: Keys) -> float:
    return float(np.mean(ordered.take(ordered.searchsorted(keys), mode="clip") == keys))


def _neighbourhoods(data: LabelledFile, times: NDArray[Any] | None) -> Iterator[Rows]:
    """Rows that follow each other: in the file, in time, and within each group or series."""
    rows = np.arange(len(data.table))
    yield rows[:_ROWS_CHECKED]
    if times is not None:
        rows = np.argsort(times, kind="stable")
        yield rows[:_ROWS_CHECKED]
    early = np.sort(rows[:_ROWS_CHECKED])
    series = data.recipe.group
    moments = np.zeros(len(early)) if times is None else times[early]
    sample = data.table.take(early) if series or times is not None else data.table
    if times is not None and not series and any_repeat(moments):
        # In a table of each shop's daily sales, the shop is the plainest column to tell a day's
        # rows apart.
        days = scramble(moments.view(np.int64)).view(np.int64)
        plainest = reversed(most_varied(sample, data.others))
        series = next((n for n in plainest if not any_repeat(days + cell_keys(sample, n))), None)
    if series:
        yield early[np.lexsort((moments, cell_keys(sample, series)))]


def _lag(cells: Keys, labels: Keys) -> int:
    """How many rows away the labels in `cells` come from, or 0."""
    for lag in _LAGS:
        for step in (lag, -lag):
            # Where a label stays the same, a column that only predicts it would match too.
            theirs = np.roll(labels, step)
            telltale = (theirs != labels) & (cells != 0)
            matches = np.count_nonzero(telltale & (cells == theirs))
            if matches >= max(_FEWEST_MATCHES, _NEARLY_ALL * np.count_nonzero(telltale)):
                return lag
    return 0
