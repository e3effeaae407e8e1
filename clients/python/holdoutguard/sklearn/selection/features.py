"""What a search may add or drop: single columns, or groups of columns that move together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

from holdoutguard_core.errors import InvalidRequest

Subset = frozenset[int]
"""Some features, by their numbers."""


@dataclass(frozen=True)
class Features:
    """Each feature's name and columns. Those in `kept` always stay."""

    names: list[str]
    members: list[list[int]]
    kept: Subset

    @classmethod
    def of(cls, column_names: Sequence[str], groups: Any, keep: Any) -> Self:
        """Raises InvalidRequest for a column that is unknown, or in two groups."""
        finder = _Finder(column_names)
        named = _named_groups(groups, finder)
        grouped: set[int] = set()
        for column in (column for _, members in named for column in members):
            if column in grouped:
                raise InvalidRequest(
                    f"The column {column_names[column]!r} is in `feature_groups` twice. "
                    "Put it in one group."
                )
            grouped.add(column)
        alone = [(name, [i]) for i, name in enumerate(column_names) if i not in grouped]
        features = sorted(named + alone, key=lambda feature: min(feature[1]))
        group_columns = dict(named)
        staying = {
            column
            for key in _listed(keep)
            for column in group_columns.get(key) or [finder.position(key, "keep")]
        }
        return cls(
            [name for name, _ in features],
            [members for _, members in features],
            frozenset(i for i, (_, members) in enumerate(features) if staying & set(members)),
        )

    @property
    def everything(self) -> Subset:
        return frozenset(range(len(self.names)))

    @property
    def movable(self) -> Subset:
        return self.everything - self.kept

    def columns(self, subset: Subset) -> list[int]:
        """In the order that they have in the data."""
        return sorted(column for feature in subset for column in self.members[feature])

    def named(self, features: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.names[feature] for feature in features)


class _Finder:
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self._positions = names, {name: i for i, name in enumerate(names)}

    def position(self, key: Any, option: str) -> int:
        if isinstance(key, str) and key in self._positions:
            return self._positions[key]
        is_position = isinstance(key, Integral) and not isinstance(key, bool)
        if is_position and 0 <= int(key) < len(self.names):
            return int(key)
        raise InvalidRequest(
            f"`{option}` names {key!r:.80}, which is no column of X. Give a column's name, or "
            f"its position from 0 to {len(self.names) - 1}."
        )


def _listed(keys: Any) -> list[Any]:
    if keys is None:
        return []
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def _named_groups(groups: Any, finder: _Finder) -> list[tuple[str, list[int]]]:
    given = groups.items() if isinstance(groups, Mapping) else ((None, g) for g in _listed(groups))
    named = []
    for name, keys in given:
        members = [finder.position(key, "feature_groups") for key in _listed(keys)]
        if not members:
            raise InvalidRequest("A group in `feature_groups` is empty. Give it a column.")
        joined = "+".join(finder.names[column] for column in members)
        named.append((joined if name is None else str(name), members))
    return named
