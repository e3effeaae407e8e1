"""Row ids as 64-bit keys, and the order that lines predictions up with a holdout."""

from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.arrays import first_row, refusal
from holdoutguard_core.wire import Texts

Keys = NDArray[np.int64]
Order = NDArray[np.intp]
Ids = Keys | list[str]

_SAMPLE = 20


def to_keys(ids: Any) -> Keys:
    """Integers as they are, and strings by their hash, so that millions of ids stay small."""
    return _keys(as_integers_or_text(ids))


def as_integers_or_text(ids: Any, subject: str = "ids") -> Ids:
    """Integers if all are whole numbers that fit 64 bits. Other numbers become their text."""
    if isinstance(ids, Texts):
        return ids.items
    if isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype.kind in "iu":
        return ids.astype(np.int64, copy=False)
    items: Any = ids.tolist() if isinstance(ids, np.ndarray) else ids
    kinds = set(map(type, items)) if isinstance(items, list) else set()
    if kinds == {str}:
        return cast("list[str]", items)
    if kinds == {int}:
        fit = min(items) >= -(1 << 63) and max(items) < 1 << 63
        return np.array(items, np.int64) if fit else list(map(str, items))
    if kinds in ({float}, {int, float}) and all(abs(item) < 1 << 53 for item in items):
        numbers = np.array(items)
        return list(map(str, items)) if (numbers % 1).any() else numbers.astype(np.int64)
    problem = (
        "they must be all strings or all integers, none missing. Floats lose long ids' digits."
    )
    raise refusal(subject, None, problem)


def _keys(ids: Ids) -> Keys:
    if isinstance(ids, np.ndarray):
        return ids
    try:
        hashes = map(xxh3_64_intdigest, map(str.encode, ids))
        return np.fromiter(hashes, np.uint64, len(ids)).view(np.int64)
    except UnicodeEncodeError as error:
        raise refusal("text", ids.index(error.object), "it is not valid Unicode.") from None


def _keys_of_numbers(ids: Ids) -> Keys:
    """The keys, had the ids been sealed as integers."""
    if isinstance(ids, np.ndarray):
        return ids
    numbers = list(map(_whole_number, ids))
    words = [row for row, number in enumerate(numbers) if number is None]
    keys = np.array([number or 0 for number in numbers], np.int64)
    keys[words] = _keys([ids[row] for row in words])
    return keys


def _keys_of_digits(ids: Ids) -> Keys:
    """The keys, had the ids been sealed as the text of integers."""
    if isinstance(ids, np.ndarray):
        return _keys(list(map(str, ids.tolist())))
    return _keys([text if (n := _whole_number(text)) is None else str(n) for text in ids])


def _whole_number(text: str) -> int | None:
    """The 64-bit integer that text such as 007, 7.0 or 1e+05 spells, if any."""
    if text.isdecimal() and len(text) < 19:
        return int(text)
    with suppress(ArithmeticError):
        number = Decimal(text)
        if "_" not in text and abs(number) < 1 << 63 and number % 1 == 0:
            return int(number)
    return None


class RowIds:
    """A holdout's ids, in the order of its rows. `owner` names it in errors."""

    def __init__(self, keys: Keys, owner: str = "the holdout") -> None:
        self.keys, self._owner = keys, owner
        self._search: RowIds | None = None

    def of_search_rows(self, positions: Order) -> "RowIds":
        if self._search is None:
            self._search = RowIds(self.keys[positions], "the holdout's search part")
        return self._search

    def order_of(self, ids: Ids) -> Order | None:
        """For each row of the holdout, its position in `ids`. None if they are in order."""
        keys = self._keys_as_sealed(ids)
        if np.array_equal(keys, self.keys):
            return None
        ranking = np.argsort(keys)
        if np.array_equal(keys[ranking], self.keys[self._ranking]):
            order = np.empty_like(ranking)
            order[self._ranking] = ranking
            return order
        unknown = ~np.isin(keys, self.keys)
        if unknown.any():
            row = first_row(unknown)
            problem = (
                f"{self._owner} has no id {np.asarray(ids[row]).item()!r:.40}. Give each row "
                "the id that it was sealed with, or none if the rows are in the holdout's order."
            )
            raise refusal("ids", row, problem)
        require_distinct(keys)
        missing = len(self.keys) - len(keys)
        raise refusal("ids", None, f"{missing:,} of the holdout's are missing. Predict every row.")

    def _keys_as_sealed(self, ids: Ids) -> Keys:
        """Files and libraries turn 7 into "007" or 7.0 and back, so try each way it was sealed."""
        for keys_of in (_keys, _keys_of_numbers, _keys_of_digits):
            sample = keys_of(ids[:_SAMPLE])
            if np.array_equal(sample, self.keys[:_SAMPLE]) or self._holds_most(sample):
                return keys_of(ids)
        return _keys(ids)

    def _holds_most(self, keys: Keys) -> bool:
        places = np.searchsorted(self.keys, keys, sorter=self._ranking)
        found = self.keys[self._ranking.take(places, mode="clip")] == keys
        return 2 * int(found.sum()) > len(keys)

    @cached_property
    def _ranking(self) -> Order:
        return np.argsort(self.keys)


def require_distinct(keys: Keys) -> None:
    if np.diff(np.sort(keys)).all():
        return
    ranking = np.argsort(keys, kind="stable")
    repeats = ranking[1:][np.diff(keys[ranking]) == 0]
    raise refusal("ids", int(repeats.min()), "it repeats an earlier id. Give each row its own.")


def numbered_apart(keys: Keys) -> Keys:
    """Gives each repeat of a key its own, by how many came before it. The first keeps its key."""
    if np.diff(np.sort(keys)).all():
        return keys
    order, positions = np.argsort(keys, kind="stable"), np.arange(len(keys))
    is_first = np.append(True, np.diff(keys[order]) != 0)
    places = np.empty_like(order)
    places[order] = positions - np.maximum.accumulate(positions * is_first)
    return keys + scramble(places).view(np.int64)
