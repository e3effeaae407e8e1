"""Deals a file's rows into training rows and a holdout, leaving earlier rows on their side."""

import math
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TypeVar

import numpy as np

from holdoutguard.client import Client
from holdoutguard.files.sealing import copies, id_columns, keys, leaks, times
from holdoutguard.files.sealing.earlier import Earlier, Mask, find_earlier, with_traces
from holdoutguard.files.sealing.labelled import LabelledFile, Rows, take
from holdoutguard.files.sealing.recipe import DEFAULT_FRACTION, Question, Recipe
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.label_facts import FEWEST_GROUPS
from holdoutguard_core.wording import counted

Outcome = TypeVar("Outcome")

_KEY = ("key", "key_is_id")
_SIDES = (*_KEY, "group", "time", "fraction")
_FOLLOWED = (*_SIDES, "id", "time_format", "independent", "duplicates", "despite")
_REFRESHED = (*_FOLLOWED, "weight", "attributes", "drop")
_LONGEST_KEY = 40_000  # characters of column names, since a recipe must be small
_FEW_COLUMNS = 3
_FEW_COPIES = 0.01
_MOST_HELD = 0.8
_MOST_QUESTIONS = 12


@dataclass
class Sides:
    """Which rows go where, with a key for each row's case. A row may be on neither side."""

    train: Mask
    held: Mask
    cases: Keys
    remarks: list[str] = field(default_factory=list)
    """For the user."""
    notes: list[str] = field(default_factory=list)
    """For the user, and for the holdout's note."""
    period: tuple[str, str] | None = None

    @property
    def groups(self) -> Keys | None:
        return self.cases if keys.any_repeat(self.cases[self.held]) else None

    def leave_out(self, rows: Mask, why: str) -> None:
        if rows.any():
            self.train, self.held = self.train & ~rows, self.held & ~rows
            self.remarks.append(f"Left out {counted(int(rows.sum()), 'row')} {why}.")


def whole(client: Client, data: LabelledFile, refreshed: Holdout | None) -> Sides:
    """For a file that is all holdout."""
    if data.unlabelled and data.na != "missing":
        raise InvalidRequest(
            f"{data.table.path} has {counted(data.unlabelled, 'row')} with no label. Pass --na "
            "missing to leave them out of the holdout, and leave them out of predictions too."
        )
    _follow(data, find_earlier(client, data, refreshed)[0], _REFRESHED if refreshed else _KEY)
    sides = _asking_once(data, lambda: _cases(data))
    if refreshed and data.recipe.fraction:  # these rows were not chosen by `split`
        data.recipe = replace(data.recipe, fraction=None, time=None)
    return sides


def split(
    client: Client,
    data: LabelledFile,
    refreshed: Holdout | None,
    override: Collection[str],
    block_rows: int | None,
    rng: np.random.Generator,
) -> tuple[Sides, Rows, Rows]:
    """The sides, and the training rows and the holdout's in the order to write them."""
    table, afresh = data.table, "earlier" in override
    if not set(data.shown) - {data.recipe.id, data.recipe.group}:
        raise InvalidRequest(f"{table.path} has no features to split. Use `holdoutguard seal`.")
    earlier, strays = find_earlier(client, data, refreshed)
    earlier = [each for each in earlier if each.live or each.was_split]
    to_follow = [each for each in earlier if each.live or not afresh]
    followed = _follow(data, to_follow, _REFRESHED if refreshed else _FOLLOWED)
    before = followed.recipe if followed and followed.recipe.time == data.recipe.time else Recipe()
    excused = {*data.recipe.despite, *(each.holdout.id for each in earlier if afresh)}
    data.recipe = replace(data.recipe, fraction=data.recipe.fraction or DEFAULT_FRACTION)
    if block_rows and not data.recipe.time:
        raise InvalidRequest("--block-rows goes with --time.")
    for each in earlier:
        if each.doubt and each.holdout.id not in excused:
            raise _unmatched(data, each)

    def deal() -> Sides:
        sides = _by_time(data, before, block_rows, rng) if data.recipe.time else _by_hash(data)
        moments = data.times(data.recipe) if data.recipe.time else None
        cases = data.side_keys(data.recipe) if data.recipe.time else sides.cases
        sides.notes += leaks.check_columns(data, cases, moments, override)
        for each in earlier:
            _keep_sides(data, sides, each, each.holdout == refreshed, each.holdout.id in excused)
        return sides

    sides = _asking_once(data, deal)
    sides.leave_out(strays & sides.train, "that another holdout may have sealed")
    if followed and not refreshed:
        sides.remarks.append(f"Each row keeps the side that it has in {followed.holdout.name}.")
    if afresh and earlier:
        sides.notes.append("By an override, it may hold rows that an earlier split trained on.")
    order = rng.permutation(len(table))
    train, held = order[sides.train[order]], order[sides.held[order]]
    if data.recipe.time:
        train = train[np.argsort(data.times(data.recipe)[train], kind="stable")]
    despite = sorted(excused - {refreshed and refreshed.id})
    data.recipe = replace(with_traces(data, held), despite=despite)
    return sides, train, held


def _follow(data: LabelledFile, earlier: list[Earlier], names: Collection[str]) -> Earlier | None:
    """Completes the recipe from the latest earlier one that fits, and settles the rows' keys."""
    table = data.table
    followed = next((each for each in reversed(earlier) if each.recipe.fits(table)), None)
    if followed:
        old = replace(followed.recipe, drop=[*filter(table.find, followed.recipe.drop)])
        data.recipe = data.recipe.following(old, names).in_file(table)
    if not data.recipe.key:
        recipe = data.recipe
        key = [recipe.id] if recipe.id else _key_columns(data)
        data.recipe = replace(recipe, key=key, key_is_id=bool(recipe.id))
    return followed


def _key_columns(data: LabelledFile) -> list[str]:
    """Never a withheld column, or a row's side would tell analysts of its value."""
    shown = [name for name in data.shown if not id_columns.is_line_number(data.table, name)]
    if dealt_by := [name for name in shown if name in (data.recipe.time, data.recipe.group)]:
        # Keys then decide no side, and the fewer columns they rest on, the more may change.
        few = [*dict.fromkeys(dealt_by + keys.most_varied(data.table, shown)[:_FEW_COLUMNS])]
        if not keys.any_repeat(data.keys(few)):
            return few
    return shown[: sum(total < _LONGEST_KEY for total in accumulate(len(n) + 4 for n in shown))]


def _asking_once(data: LabelledFile, attempt: Callable[[], Outcome]) -> Outcome:
    """Tries the likeliest answer to each Question, so that one refusal asks them all."""
    asked = answered = data.recipe
    questions: list[str] = []
    while len(questions) < _MOST_QUESTIONS:
        try:
            outcome = attempt()
        except Question as question:
            questions.append(str(question))
            data.recipe = answered = replace(answered, **question.answer)
        except InvalidRequest as error:
            raise InvalidRequest("\n".join([*questions, str(error)])) from None
        else:
            if not questions:
                return outcome
            questions.append(_as_options(asked, answered))
            break
    raise InvalidRequest("\n".join(questions))


def _as_options(asked: Recipe, answered: Recipe) -> str:
    added = [word for name in answered.drop if name not in asked.drop for word in ("--drop", name)]
    for name in ("group", "fraction"):
        if (value := getattr(answered, name)) not in (None, getattr(asked, name)):
            added += [f"--{name}", str(value)]
    added += ["--independent"] * (answered.independent != asked.independent)
    if asked.duplicates is None and answered.duplicates is not None:
        added.append("--group-duplicates" if answered.duplicates else "--ignore-duplicates")
    given = (name for name in ("id", "group") if getattr(asked, name))
    without = "".join(f"leave --{name} out and " for name in given if not getattr(answered, name))
    return f"One way to go on is to {without}add: {shlex.join(added)}"


def _cases(data: LabelledFile) -> Sides:
    """All rows as held out, with one key for those that belong together. Labels play no part."""
    table, recipe = data.table, data.recipe
    features = [name for name in data.shown if name not in (*data.row_ids, recipe.group)]
    groups = data.side_keys(recipe) if recipe.group else None
    originals, duplicates = copies.find_originals(table, features, recipe.duplicates, groups)
    data.recipe = recipe = replace(recipe, duplicates=duplicates)
    own = data.side_keys(recipe)
    cases = copies.joined(own, originals) if recipe.group else own[originals]
    if not recipe.independent:
        others = [name for name in data.others if name not in data.row_ids]
        id_columns.require_unrelated(table, others, recipe.label, cases, recipe.group)
    related = f"Rows with the same {recipe.group!r:.60} are treated as related, and kept together."
    remark = related if recipe.group else "Rows are treated as independent of each other."
    remarks = copies.remarks(originals) or [remark]
    return Sides(np.zeros(len(table), bool), np.ones(len(table), bool), cases, remarks)


def _by_hash(data: LabelledFile) -> Sides:
    """A case's key alone decides its side, so it stays there however often the file is split."""
    sides = _cases(data)
    recipe, draws = data.recipe, keys.draws(sides.cases)
    sides.held = draws < (recipe.fraction or 0)
    sides.train = ~sides.held
    extra = sides.held & keys.repeats(sides.cases)
    if (cases := int(sides.held.sum() - extra.sum())) < FEWEST_GROUPS or sides.held.all():
        enough = np.unique(draws)[FEWEST_GROUPS - 1 : -1]
        raise _too_few(data, cases, enough[0] if len(enough) and cases < FEWEST_GROUPS else 1)
    if not recipe.group and extra.sum() < _FEW_COPIES * sides.held.sum():
        # Groups rule out the exact bounds, which is too high a price for so few rows.
        sides.leave_out(extra, "that would repeat others in the holdout")
    return sides


def _by_time(
    data: LabelledFile, before: Recipe, block_rows: int | None, rng: np.random.Generator
) -> Sides:
    """The latest rows. With --group, only those of groups that began as late."""
    recipe, column = data.recipe, data.recipe.time or ""
    moments = began = data.times(recipe)
    cases = data.side_keys(recipe) if recipe.group else data.row_keys(recipe)
    if recipe.group:
        leaders, began = keys.first_rows(cases), moments.copy()
        np.minimum.at(began, leaders, moments)
        began = began[leaders]
    cut = times.latest(moments, recipe.fraction or 0)
    cut = cut if before.cut is None else max(cut, before.cut)
    sides = Sides(moments < cut, began >= cut, cases)
    if not sides.train.any() and before.cut is None:
        raise InvalidRequest(f"All rows have the same time in {column!r}. Leave --time out.")
    if not sides.held.any():
        raise InvalidRequest(
            f"Every {recipe.group!r} of the latest rows has earlier rows too. Leave --group out to "
            "certify on the same ones later, or leave --time out to certify on new ones."
            if recipe.group
            else f"{data.table.path} ends before the holdout began. Split a file with later rows."
        )
    block = before.block
    if block_rows is None and block is None and not recipe.independent and sides.train.any():
        train = rng.permutation(np.flatnonzero(sides.train))
        train = train[np.argsort(moments[train], kind="stable")]
        labels = take(data.labels, train)
        block_rows = times.rows_that_depend(moments[train], labels, int(sides.held.sum()))
    if block_rows is not None:
        block = times.block_length(began[sides.held], block_rows) if block_rows > 1 else None
    data.recipe = replace(recipe, cut=cut, block=block)
    if block is not None:
        sides.cases = times.blocks(began, block)
    if (count := len(np.unique(sides.cases[sides.held]))) < FEWEST_GROUPS:
        raise _too_few(data, count, 1, blocks=block is not None)
    held, cells = np.flatnonzero(sides.held), data.table.text(column)
    first, last = (cells[int(held[pick(moments[held])])] for pick in (np.argmin, np.argmax))
    sides.period, units = (first, last), "Groups" if recipe.group else "Rows"
    sides.remarks.append(
        f"The holdout runs from {column} {first} to {last}. Certificates cover that period, and "
        "say nothing of later times, when the data may have drifted."
    )
    sides.remarks.append(
        f"{units} are treated as independent of each other."
        if block is None
        else f"Rows close in time may be alike, so they form {count:,} blocks of related rows."
    )
    sides.leave_out(~sides.train & ~sides.held, "of groups that began before the holdout did")
    return sides


def _too_few(
    data: LabelledFile, cases: int, share: float, *, blocks: bool = False
) -> InvalidRequest:
    """`share` is the least fraction that would give enough cases."""
    recipe = data.recipe
    kind = "block" if blocks else "group" if recipe.group else "row"
    problem = (
        f"The holdout would have {counted(cases, kind)}, and it takes {FEWEST_GROUPS} to certify "
        "anything, with some left for training."
    )
    if share < _MOST_HELD:
        fraction = math.floor(100 * share + 1) / 100
        return Question(f"{problem} Pass --fraction {fraction} or more.", fraction=fraction)
    if blocks:
        return InvalidRequest(
            f"{problem} If rows close in time are separate cases, pass --block-rows 1. Otherwise "
            "hold out a longer period, with a larger --fraction."
        )
    if recipe.group:
        remedy = "If the model will only meet these same groups again, use --independent instead."
        return Question(f"{problem} {remedy}", group=None, independent=True)
    return InvalidRequest(f"{problem} Add more rows, or choose another --fraction.")


def _keep_sides(
    data: LabelledFile, sides: Sides, earlier: Earlier, refreshing: bool, excused: bool
) -> None:
    """Refuses to write the labels of a live holdout, or to hold out rows that were trained on."""
    old, new, holdout = earlier.recipe, data.recipe, earlier.holdout
    path, name = data.table.path, holdout.name
    guarded = earlier.live and not refreshing and earlier.rows.any() and (old.key or not excused)
    for secret in map(data.table.find, [old.label, *holdout.columns] if guarded else []):
        if secret and secret not in (new.label, *data.withheld):
            raise Question(
                f"The column {secret!r:.60} is sealed in the holdout {name!r}. Pass --drop "
                f"{secret!r} or --attribute {secret!r}, so that it is not written.",
                drop=[*new.drop, secret],
            )
    exposed = earlier.rows & sides.train & bool(guarded)
    moved = earlier.trained(data) & sides.held & ((earlier.was_split or refreshing) and not excused)
    alike = all(getattr(old, each) == getattr(new, each) for each in _SIDES)
    if alike and not new.time and old.duplicates in (None, new.duplicates):
        # New copies can tie together cases that were on different sides.
        torn = np.isin(sides.cases, sides.cases[moved]) & sides.held & ~earlier.rows
        sides.leave_out(exposed | torn, "whose copies or groups are on the other side")
    elif exposed.any():
        refresh = f"Pass --refresh {name} in place of --seal to move that holdout on to this file"
        raise InvalidRequest(
            f"This split would write the labels of {counted(int(exposed.sum()), 'row')} that the "
            f"holdout {name!r} keeps secret. {refresh}, or first run `holdoutguard retire {name}`."
        )
    elif moved.any():
        how = (
            "To split it as before, leave out --fraction, --group and --time. " * earlier.was_split
        )
        raise InvalidRequest(
            f"This split would hold out {counted(int(moved.sum()), 'row')} of {path} that models "
            f"for {name!r} may have been trained on. {how}"
            + _start_afresh(earlier, retiring=not refreshing)
        )


def _unmatched(data: LabelledFile, earlier: Earlier) -> InvalidRequest:
    return InvalidRequest(
        f"{data.table.path} has rows of the holdout {earlier.holdout.name!r}, but they cannot be "
        f"matched one by one: {earlier.doubt}. A new split could put them on the wrong side. Save "
        f"the earlier rows as they were, with any new ones after them. {_start_afresh(earlier)}"
    )


def _start_afresh(earlier: Earlier, *, retiring: bool = True) -> str:
    retire = f"run `holdoutguard retire {earlier.holdout.name}`, " * (retiring and earlier.live)
    return f"To start afresh, {retire}discard your models so far, and pass --override earlier."
