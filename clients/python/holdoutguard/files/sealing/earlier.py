"""Finds the holdouts that have rows of a file, so that a new split can leave each row's side."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.client import Client
from holdoutguard.files.sealing import id_columns, keys
from holdoutguard.files.sealing.labelled import (
    LabelledFile,
    Rows,
    label_column,
    labelled_rows,
    take,
)
from holdoutguard.files.sealing.recipe import DEFAULT_FRACTION, Recipe
from holdoutguard.files.table_file import TableFile
from holdoutguard.holdout import Holdout
from holdoutguard.results.base import Holder
from holdoutguard.results.display import listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys

Mask = NDArray[np.bool_]

_LANDMARK_ROWS, _LANDMARK_COLUMNS = 24, 8
_LEAST_CHANCE = 0.02  # that an unrelated file has a landmark's cells
_FEWEST_MATCHES = 5
_MOST_COLUMNS_TRIED = 30
_NO_KEYS = "the file has its labels, but not the ids that they were sealed with"
_REORDERED = "rows with equal features are known by their order, and that has changed"


@dataclass(frozen=True)
class Earlier:
    """A holdout with rows of the file. `rows` marks them; `doubt` says why it may miss some."""

    holdout: Holdout
    recipe: Recipe
    rows: Mask
    doubt: str = ""

    @property
    def live(self) -> bool:
        return bool(self.holdout.overview["budget"]["status"] != "retired")

    @property
    def was_split(self) -> bool:
        return bool(self.holdout.description.features_digest or self.recipe.fraction)

    def trained(self, data: LabelledFile) -> Mask:
        """The rows that its recipe makes training rows. Without a recipe, any other may be one."""
        recipe, table = self.recipe, data.table
        if recipe.time and recipe.cut is not None and table.find(recipe.time):
            return data.times(recipe) < recipe.cut
        if recipe.time or recipe.fraction is None or not recipe.fits(table):
            return ~self.rows
        return (keys.draws(data.side_keys(recipe)) >= recipe.fraction) & ~self.rows


def find_earlier(
    client: Client, data: LabelledFile, refreshed: Holdout | None
) -> tuple[list[Earlier], Mask]:
    """Each such holdout: the retired ones, then the live ones by age, and last `refreshed`.

    The mask marks rows that equal a few of a live holdout's, perhaps by chance.
    """
    table, nowhere = data.table, np.zeros(len(data.table), bool)
    recipes = {each: Recipe.parse(each.description.recipe or {}) for each in client.holdouts()}
    fitting = {each.keying: each for each in recipes.values() if each.key and each.fits(table)}
    found: dict[Holdout, Earlier] = {}
    unmatched, strays = set(), nowhere.copy()
    by_labels_alone = [Recipe(data.recipe.label)] if recipes else []
    for tried in [*fitting.values(), *_likely_recipes(data, recipes)] or by_labels_alone:
        for holder, rows in _holders(client, data, tried):
            holdout, recipe = holder.holdout, recipes.get(holder.holdout)
            if recipe and holdout != refreshed and _may_be_chance(data, holder, tried, rows):
                strays |= rows & (not holder.retired)
                continue
            unmatched.add(holdout)
            if recipe and holder.complete and recipe.keying == tried.keying:
                found[holdout] = Earlier(holdout, recipe, rows, _doubt(data, holdout, recipe, rows))
            elif recipe and rows.any() and not (recipe.key or recipe.time or holdout in found):
                found[holdout] = Earlier(holdout, _inferred(data, holdout, tried, rows), rows)
    cells = cache(partial(keys.cell_keys, table, for_copies=True))
    for holdout, recipe in recipes.items():
        if holdout in found:
            continue
        lacking = holdout == refreshed and recipe.key and not recipe.fits(table)
        if by_period := recipe.time and not recipe.key and _by_period(data, holdout, recipe):
            found[holdout] = by_period
        elif recipe.row_order and recipe.fits(table) and _is_shuffled(data, recipe):
            found[holdout] = Earlier(holdout, recipe, nowhere, _REORDERED)
        elif lacking or holdout in unmatched or _has_landmarks(table, recipe, cells):
            changed = f"it knows them by {listed(recipe.key)}, and those or the labels have changed"
            found[holdout] = Earlier(holdout, recipe, nowhere, changed if recipe.key else _NO_KEYS)
        elif holdout == refreshed:
            found[holdout] = Earlier(holdout, recipe, nowhere)
    by_age = sorted(found.values(), key=lambda each: each.holdout.overview["created"])
    return sorted(by_age, key=lambda each: (each.holdout == refreshed, each.live)), strays


def with_traces(data: LabelledFile, held: Rows) -> Recipe:
    """The recipe, with what a later split needs to notice these rows in a changed file."""
    recipe, table = data.recipe, data.table
    sample = table.only(data.shown).take(np.sort(held[:_LANDMARK_ROWS]))
    landmarks = {
        name: _short(keys.cell_keys(sample, name, for_copies=True)).tolist()
        for name in keys.most_varied(table, data.shown)[:_LANDMARK_COLUMNS]
    }
    by_order = recipe.sides_by_features and not recipe.duplicates
    ordered = by_order and keys.any_repeat(content := data.keys(recipe.key))
    return replace(recipe, landmarks=landmarks, row_order=_checksums(content) if ordered else ())


def _holders(client: Client, data: LabelledFile, recipe: Recipe) -> Iterator[tuple[Holder, Mask]]:
    """The holdouts that have rows with this recipe's keys and labels, and which rows those are."""
    rows, labels = np.arange(len(data.table)), data.labels
    try:
        if (label := data.table.find(recipe.label)) and label != data.recipe.label:
            rows = labelled_rows(data.table, label, None, data.na or "value")
            labels = label_column(data.table.take(rows), label, None)
        task, groups = data.task if labels is data.labels else None, None
        own = data.keys_to_send(recipe, rows)
        if recipe.group and not recipe.fraction:
            sides = data.side_keys(recipe)
            if list(recipe.key) == [recipe.group]:
                # The service keys such rows itself, and judges by the groups' names how easily
                # they match by chance. A row with no group has only a hash, which would mislead it.
                named = np.flatnonzero((sides == data.keys(recipe.key, are_ids=True))[rows])
                rows, labels, own = rows[named], take(labels, named), None
            groups = data.groups_to_send(recipe.group, sides, rows)
        holders = client.holders(labels, keys=own, groups=groups, task=task)
    except InvalidRequest:  # an unrelated file's column may have the same name, and hold anything
        if recipe.label == data.recipe.label and not recipe.key_is_id:
            raise
        return
    for holder in holders:
        marked = np.zeros(len(data.table), bool)
        marked[rows] = holder.former if holder.retired else holder.held
        yield holder, marked


def _may_be_chance(data: LabelledFile, holder: Holder, tried: Recipe, rows: Mask) -> bool:
    """Unrelated rows can have equal features, about as often as the file's own rows do."""
    if not (tried.key and rows.any()) or (holder.complete and tried.key_is_id):
        return False
    equal = keys.repeats(data.keys(tried.key)).mean() if holder.complete else 0
    return bool(rows.sum() < _FEWEST_MATCHES + holder.holdout.rows * min(6 * equal, 0.1))


def _doubt(data: LabelledFile, holdout: Holdout, recipe: Recipe, rows: Mask) -> str:
    if recipe.row_order:
        start = data.keys(recipe.key)[: recipe.row_order[0]]
        if _checksums(start) != list(recipe.row_order):
            return _REORDERED
    missing = holdout.rows - int(rows.sum())
    if recipe.sides_by_features and missing > 0:
        return (
            f"it knows its rows by their features, and {missing:,} of them are missing, which may "
            "only have been edited"
        )
    return ""


def _checksums(content: Keys) -> list[int]:
    """The count, a sum that ignores the order, and one that does not."""
    sums = (scramble(content + places).sum() for places in (0, np.arange(len(content))))
    return [len(content), *(int(each) >> 12 for each in sums)]


def _is_shuffled(data: LabelledFile, recipe: Recipe) -> bool:
    sums = _checksums(data.keys(recipe.key))
    return sums[:2] == list(recipe.row_order[:2]) and sums != list(recipe.row_order)


def _short(hashes: Keys) -> Keys:
    return hashes >> 20  # which JSON holds exactly


def _has_landmarks(table: TableFile, recipe: Recipe, cells: Callable[[str], Keys]) -> bool:
    """Whether rows match its landmarks, in their unchanged columns, far more than by chance."""
    ours, theirs, levels = np.zeros(len(table), np.int64), np.zeros(1, np.int64), []
    for known, hashes in recipe.landmarks.items():
        if not (name := table.find(known)):
            continue
        column = _short(cells(name))
        if np.isin(hashes, column).mean() < 0.25 or _is_sequence(table, name):
            continue
        ours, theirs = (scramble(each).view(np.int64) for each in (ours + column, theirs + hashes))
        levels.append(pl.Series(column).n_unique())
        # An unrelated row matches as often as the file's own rows match each other, or as often as
        # they fill a grid, such as that of all shops on all days.
        sizes = pl.Series(ours).unique_counts().to_numpy()
        filled = len(sizes) / math.prod(levels) if len(levels) > 1 else 0
        chance = max(sizes[sizes > 1].sum() / len(table), filled, _LEAST_CHANCE)
        expected = chance * len(hashes)
        if np.isin(theirs, ours).sum() > expected + 4.5 * math.sqrt(expected * (1 - chance)) + 4:
            return True
    return False


def _is_sequence(table: TableFile, name: str) -> bool:
    """Whether it counts up, as row numbers and dates do, in related and unrelated files alike."""
    if not table.is_plain(name) or table.cells(name).n_unique() < 0.9 * len(table):
        return False
    digits = table.text(name).str.replace_all(r"\D", "").str.head(15).cast(pl.Int64, strict=False)
    steps = np.diff(np.unique(digits.drop_nulls().to_numpy()))
    return bool(len(steps) and np.unique_counts(steps).counts.max() > max(0.05 * len(table), 10))


def _likely_recipes(data: LabelledFile, recipes: dict[Holdout, Recipe]) -> Iterator[Recipe]:
    """For holdouts that have no recipe, each way in which this file may have given them keys."""
    lacking = [each.description for each, recipe in recipes.items() if not recipe.key]
    classes, keyed = set(data.classes), partial(Recipe, data.recipe.label)
    split = any(each.features_digest and set(each.classes) <= classes for each in lacking)
    if split or any(each.has_ids for each in lacking):
        for name in id_columns.distinct_columns(data.table, data.others):
            yield keyed(key=[name], key_is_id=True)
    if split:
        for name in _possible_groups(data):
            yield keyed(key=[name], key_is_id=True, group=name)
        features = [name for name in data.others if name not in data.row_ids]
        yield from (keyed(key=names) for names in _fewer_columns(features))


def _fewer_columns(names: list[str]) -> Iterator[Sequence[str]]:
    """The columns, and what they may have been before one was inserted or a few appended."""
    yield names
    yield from filter(None, (names[:-count] for count in range(1, 6)))
    if 1 < len(names) <= _MOST_COLUMNS_TRIED:
        yield from (names[:place] + names[place + 1 :] for place in range(len(names) - 1))


def _inferred(data: LabelledFile, holdout: Holdout, tried: Recipe, rows: Mask) -> Recipe:
    """The keys of `tried`, and if `split` made the holdout, the fraction that gives these rows."""
    known = Recipe(tried.label, key=tried.key, key_is_id=tried.key_is_id)
    for group in (None, *_possible_groups(data)) if holdout.description.features_digest else ():
        recipe = replace(known, group=group)
        draws = np.unique(keys.draws(data.side_keys(recipe)[rows]))
        if draws[-1] ** len(draws) < 1e-4:  # no other way of dealing gives only such low draws
            asked = data.recipe.fraction or DEFAULT_FRACTION
            fits = draws[-1] < asked < draws[-1] * (1 + 10 / len(draws))
            return replace(recipe, fraction=asked if fits else math.ceil(100 * draws[-1]) / 100)
    return known


def _possible_groups(data: LabelledFile) -> list[str]:
    named = (name for name in data.others if id_columns.is_named_id(name))
    return [name for name in (data.recipe.group, *named) if name and name not in data.row_ids]


def _by_period(data: LabelledFile, holdout: Holdout, recipe: Recipe) -> Earlier | None:
    """A holdout of the latest rows that has no keys is known by its first and last time."""
    name, period = data.table.find(recipe.time or ""), holdout.description.period
    if name and period and data.table.is_plain(name):
        places = map(data.table.text(name).index_of, period)
        if len(ends := [place for place in places if place is not None]) == 2:
            times = data.times(recipe)
            first, last = times[ends]
            rows = (times >= first) & (times <= last)
            if rows.sum() >= holdout.rows:
                return Earlier(holdout, replace(recipe, cut=float(first)), rows)
    return None
