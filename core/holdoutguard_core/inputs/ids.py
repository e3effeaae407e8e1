"""Row ids as 64-bit keys, and the order that lines predictions up with a holdout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from holdoutguard_core.inputs.arrays import first_row, refusal
from holdoutguard_core.wire import Texts

Keys = NDArray[np.int64]
Order = NDArray[np.intp]


def to_keys(ids: Any) -> Keys:
    """Integers as they are, and strings by their hash, so that millions of ids stay small."""
    if isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype.kind in "iu":
        return ids.astype(np.int64, copy=False)
    items: Any = ids.tolist() if isinstance(ids, np.ndarray) else ids
    items = items.items if isinstance(items, Texts) else items
    kinds = set(map(type, items)) if isinstance(items, list) else None
    if kinds == {str}:
        hashes = map(xxh3_64_intdigest, map(str.encode, items))
        return np.fromiter(hashes, np.uint64, len(items)).view(np.int64)
    if kinds == {int} and min(items) >= -(1 << 63) and max(items) < 1 << 63:
        return np.array(items, np.int64)
    raise refusal("ids", None, "they must be all strings or all 64-bit integers, none missing.")


class RowIds:
    """A holdout's ids, in the order of its rows."""

    def __init__(self, keys: Keys, owner: str = "the holdout") -> None:
        self.keys, self._owner = keys, owner
        self._ranking: Order | None = None
        self._search: RowIds | None = None

    def of_search_rows(self, positions: Order) -> "RowIds":
        if self._search is None:
            self._search = RowIds(self.keys[positions], "the holdout's search part")
        return self._search

    def order_of(self, ids: Any, keys: Keys | None = None) -> Order | None:
        """For each row of the holdout, its position in `ids`. None if they are in order."""
        keys = to_keys(ids) if keys is None else keys
        if np.array_equal(keys, self.keys):
            return None
        if self._ranking is None:
            self._ranking = np.argsort(self.keys)
        ranking = np.argsort(keys)
        if np.array_equal(keys[ranking], self.keys[self._ranking]):
            order = np.empty_like(ranking)
            order[self._ranking] = ranking
            return order
        unknown = ~np.isin(keys, self.keys)
        if unknown.any():
            row = first_row(unknown)
            given = np.asarray(ids.items[row] if isinstance(ids, Texts) else ids[row]).item()
            problem = (
                f"{self._owner} has no id {given!r:.40}. Index the predictions by the ids that "
                "were sealed, or send a plain array in the holdout's order."
            )
            raise refusal("ids", row, problem)
        require_distinct(keys)
        missing = len(self.keys) - len(keys)
        raise refusal("ids", None, f"{missing:,} of the holdout's are missing. Predict every row.")


def require_distinct(keys: Keys) -> None:
    ranking = np.argsort(keys, kind="stable")
    repeats = ranking[1:][np.diff(keys[ranking]) == 0]
    if len(repeats):
        raise refusal("ids", int(repeats.min()), "it repeats an earlier id. Give each row its own.")
