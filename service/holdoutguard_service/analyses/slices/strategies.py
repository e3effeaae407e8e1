"""The two ways to list candidate slices, one level of depth at a time.

Each says beforehand, from the attributes alone, how many slices of a depth it could return
(`choices`), how many it examines (`candidates`) and how often it reads all rows (`passes`).
It is `adaptive` if the losses steer which candidates it lists.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_service.analyses.slices.attributes import Attribute, Condition, Value
from holdoutguard_service.analyses.slices.significance import Losses


@dataclass(frozen=True)
class Level:
    """Candidates of one depth that are large enough: their sums, and their literals' numbers."""

    sums: Floats
    literals: NDArray[np.int32]  # one row a candidate

    def containing(self, literals: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which candidates have all these literals."""
        return np.asarray(np.isin(self.literals, literals).sum(axis=1) == len(literals))


class Lattice:
    """Every conjunction of values of distinct attributes, so slices may overlap.

    It sums all slices of a set of attributes at once, as one contingency table.
    """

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


@dataclass(frozen=True)
class _Node:
    literals: tuple[int, ...]
    rows: NDArray[np.intp] | None  # None at the root, which holds them all
    sums: Floats
    sealed: bool = False


class Tree:
    """A regression tree on the loss, whose nodes are slices that never overlap.

    Each value offers one split: a category against the others, or a bin and those below it
    against those above. Rows missing a number go to a third child.
    """

    adaptive = True

    def __init__(self, attributes: Sequence[Attribute], min_size: int) -> None:
        self._attributes = attributes
        self._min_size = min_size
        # Value i of all the attributes' values has literal 2 i, and 2 i + 1 for its other side.
        self.literals = [side for a in attributes for value in a.values for side in _sides(value)]
        self._first = np.cumsum([0, *(2 * len(a.values) for a in attributes)]).tolist()
        self._nodes: list[_Node] = []

    def choices(self, depth: int) -> int:
        """Any set of literals, since the losses decide which are reached."""
        return math.comb(len(self.literals), depth)

    def candidates(self, depth: int) -> int:
        """Both sides of every split, at every node of the level above."""
        return int(3 ** (depth - 1) * len(self.literals))

    def passes(self, depth: int) -> int:
        """One for each attribute, and as much again to gather each node's rows."""
        return 2 * len(self._attributes)

    def level(self, depth: int, losses: Losses) -> Level:
        """The children of the last level's nodes."""
        if depth == 1:
            self._nodes = [_Node((), None, np.empty(0))]
        self._nodes = [child for node in self._nodes for child in self._split(node, losses)]
        sums = np.array([node.sums for node in self._nodes]).reshape(-1, losses.width).T
        literals = np.array([node.literals for node in self._nodes], dtype=np.int32)
        return Level(sums, literals.reshape(-1, depth))

    def rows(self, literals: NDArray[np.int32]) -> NDArray[np.intp]:
        rows = next(node.rows for node in self._nodes if node.literals == tuple(literals))
        assert rows is not None
        return rows

    def _split(self, node: _Node, losses: Losses) -> Iterator[_Node]:
        tables = [
            losses.sum_by(a.cells, a.cell_count, node.rows, sealed=node.sealed or a.sealed)
            for a in self._attributes
        ]
        gains = [self._gains(*pair, losses) for pair in zip(self._attributes, tables, strict=True)]
        member = int(np.argmax([gain.max() for gain in gains]))
        if gains[member].max() == -np.inf:
            return
        attribute = self._attributes[member]
        cells = attribute.cells if node.rows is None else attribute.cells[node.rows]
        for literal, holds in _children(attribute, int(gains[member].argmax())):
            sums = tables[member][:, holds].sum(axis=1)
            if losses.large_enough(sums[:, None], self._min_size)[0]:
                inside = np.flatnonzero(holds.take(cells))
                rows = inside if node.rows is None else node.rows[inside]
                literals = (*node.literals, self._first[member] + literal)
                yield _Node(literals, rows, sums, node.sealed or attribute.sealed)

    def _gains(self, attribute: Attribute, table: Floats, losses: Losses) -> Floats:
        """The error that each value's split explains, or -inf if a side is too small."""
        cells = [value.cell for value in attribute.values]
        ordered = np.array([value.at_most is not None for value in attribute.values])
        left = np.where(ordered, table.cumsum(axis=1)[:, cells], table[:, cells])
        missing = table[:, -1:] * ordered
        right = table.sum(axis=1, keepdims=True) - left - missing
        gains = sum(losses.explained(side) for side in (left, right, missing))
        allowed = [losses.large_enough(side, self._min_size) for side in (left, right)]
        return np.where(allowed[0] & allowed[1], gains, -np.inf)


def _sides(value: Value) -> list[tuple[Condition, ...]]:
    condition = value.at_most or value.conditions[0]
    # The lowest bin reads better as itself: `x = 0`, not `x <= 0`.
    return [value.conditions if value.cell == 0 else (condition,), (condition.negated(),)]


def _children(attribute: Attribute, index: int) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """For each child of a value's split, its literal within the attribute and its cells."""
    value, cells = attribute.values[index], np.arange(attribute.cell_count)
    if value.at_most is None:
        yield 2 * index, cells == value.cell
        yield 2 * index + 1, cells != value.cell
        return
    missing = cells == cells[-1]
    yield 2 * index, cells <= value.cell
    yield 2 * index + 1, (cells > value.cell) & ~missing
    if attribute.values[-1].cell == cells[-1]:
        yield 2 * (len(attribute.values) - 1), missing
