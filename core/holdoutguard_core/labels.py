"""A holdout's labels in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """Class codes (booleans for two classes), targets, or the hashes of texts.

    `weights` have a mean of 1. `groups` number each row's group from 0, with no gaps. A **unit**
    is what is independent of the others: a group, or without groups, a row.
    """

    values: NDArray[Any]
    weights: Floats | None = None
    groups: NDArray[np.integer[Any]] | None = None

    @cached_property
    def units(self) -> int:
        return len(self.values) if self.groups is None else int(self.groups.max()) + 1

    @property
    def is_plain(self) -> bool:
        """Whether every row is a unit, and all count the same."""
        return self.weights is None and self.groups is None

    @cached_property
    def unit_weights(self) -> Floats:
        return self.by_unit(np.ones(len(self.values)))

    @cached_property
    def heaviest_unit(self) -> float:
        """As a multiple of the average."""
        return 1.0 if self.is_plain else max(1.0, float(self.unit_weights.max()))

    @cached_property
    def heavy_weight(self) -> float:
        """The mean weight, where each row counts by the variance that it adds."""
        if self.weights is None:
            return 1.0
        squares = self.weights**2
        return float(squares @ self.weights / squares.sum())

    @cached_property
    def large_group(self) -> float:
        """The root mean square of the groups' numbers of rows, as a multiple of their mean."""
        sizes = np.ones(1) if self.groups is None else np.bincount(self.groups)
        return float(np.linalg.norm(sizes) * len(sizes) ** 0.5 / sizes.sum())

    def take(self, rows: NDArray[np.bool_]) -> "Labels":
        """These rows alone, with their weights rescaled and their groups renumbered."""
        weights = None if self.weights is None else self.weights[rows]
        if weights is not None and weights.any():
            weights = weights / weights.mean()
        groups = None
        if self.groups is not None:
            groups = np.unique(self.groups[rows], return_inverse=True)[1].astype(np.int32)
        return Labels(self.values[rows], weights, groups)

    def by_unit(self, per_row: NDArray[Any]) -> Floats:
        """Each unit's weighted sum, scaled so that the units' mean is the rows' weighted mean."""
        weighted = self.weighted(per_row)
        if self.groups is None:
            return weighted
        return np.bincount(self.groups, weighted) * (self.units / len(self.values))

    def mean(self, per_row: NDArray[Any]) -> float:
        total = per_row.sum() if self.weights is None else per_row @ self.weights
        return float(total) / len(per_row)

    def weighted(self, per_row: NDArray[Any]) -> Floats:
        if self.weights is None:
            return np.asarray(per_row, np.float64)
        return np.multiply(per_row, self.weights)  # type: ignore[no-any-return]

    @cached_property
    def average(self) -> float:
        return self.mean(self.values)

    @cached_property
    def variance(self) -> float:
        return self.mean((self.values - self.average) ** 2)
