"""Lattice search: every conjunction of values of distinct attributes. Slices may overlap."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from holdoutguard_service.analyses.slices.attributes import Attribute
from holdoutguard_service.analyses.slices.levels import Level
from holdoutguard_service.analyses.slices.significance import Losses


class Lattice:
    """Sums all slices of a set of attributes at once, as one contingency table."""

    adaptive = False

    def __init__(self, attributes: Sequence[Attribute], min_size: int) -> None:
        self._min_size = min_size
        self.literals = [value.conditions for a in attributes for value in a.values]
        self._counts = np.array([len(attribute.values) for attribute in attributes])
        self._sealed = [attribute.sealed for attribute in attributes]
        self._first = self._counts.cumsum() - self._counts
        self._values = [_value_of_each_row(attribute) for attribute in attributes]

    def choices(self, depth: int) -> int:
        """The ways to pick one value from each of `depth` attributes."""
        ways = [1] + [0] * depth
        for count in self._counts.tolist():
            for picked in range(depth, 0, -1):
                ways[picked] += ways[picked - 1] * count
        return ways[depth]

    candidates = choices

    def passes(self, depth: int) -> int:
        """One for each table."""
        return math.comb(len(self._counts), depth)

    def level(self, depth: int, losses: Losses) -> Level:
        """Every slice with `depth` literals that is large enough."""
        all_sums, all_literals = [], []
        for members, cells in self._tables(depth, [], None):
            shape = self._counts[members] + 1
            sealed = any(self._sealed[member] for member in members)
            table = losses.sum_by(cells, int(shape.prod()), sealed=sealed)
            named = table[0].reshape(shape)[(slice(-1),) * depth]
            places = np.nonzero(named >= self._min_size)
            all_sums.append(table[:, np.ravel_multi_index(places, shape)])
            all_literals.append(np.transpose(places) + self._first[members])
        sums, literals = np.hstack(all_sums), np.concatenate(all_literals, dtype=np.int32)
        usable = losses.large_enough(sums, self._min_size)
        return Level(sums[:, usable], literals[usable])

    def rows(self, literals: NDArray[np.int32]) -> NDArray[np.intp]:
        members = np.searchsorted(self._first, literals, "right") - 1
        values = (literals - self._first[members]).tolist()
        holds = [self._values[m] == value for m, value in zip(members, values, strict=True)]
        return np.flatnonzero(np.all(holds, axis=0))

    def _tables(
        self, depth: int, chosen: list[int], prefix: NDArray[np.uint32] | None
    ) -> Iterator[tuple[list[int], NDArray[np.uint32]]]:
        """Each set of `depth` attributes that extends `chosen`, with each row's joint cell."""
        start = chosen[-1] + 1 if chosen else 0
        for member in range(start, len(self._counts) - (depth - len(chosen)) + 1):
            cells = self._values[member].astype(np.uint32)
            if prefix is not None:
                cells += prefix * np.uint32(self._counts[member] + 1)
            if len(chosen) + 1 == depth:
                yield [*chosen, member], cells
            else:
                yield from self._tables(depth, [*chosen, member], cells)


def _value_of_each_row(attribute: Attribute) -> NDArray[np.unsignedinteger]:
    """Each row's position in `attribute.values`, or one past the end if its cell has no name."""
    count = len(attribute.values)
    position = np.full(attribute.cell_count, count, dtype=attribute.cells.dtype)
    position[[value.cell for value in attribute.values]] = np.arange(count)
    return position.take(attribute.cells)
