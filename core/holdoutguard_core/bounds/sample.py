"""The rows that a bound reads, seen as independent units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.labels import Floats, Labels


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """`units` is how many the bound counts: search rows stand in for the vault's number.

    No unit weighs more than `heaviest` times the average. Where rows come in a few `kinds`, such
    as the cells of a confusion matrix, quantities are given for each kind instead of each row.
    """

    labels: Labels
    units: int
    heaviest: float
    kinds: NDArray[np.intp] | None = None
    kind_count: int = 0

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(labels, labels.units, labels.heaviest_unit)

    def by_kind(self, kinds: NDArray[np.intp], count: int) -> Self:
        return replace(self, kinds=kinds, kind_count=count)

    @cached_property
    def shares(self) -> Floats:
        """Each kind's share of the rows' weight."""
        assert self.kinds is not None
        return np.bincount(self.kinds, self.labels.weights, self.kind_count) / len(self.kinds)

    def by_unit(self, given: NDArray[Any]) -> Floats:
        """Each unit's total, in the form that `mean` takes."""
        if self.labels.is_plain:
            return given
        return self.labels.by_unit(given if self.kinds is None else given[self.kinds])

    def mean(self, by_unit: Floats, factor: Floats | None = None) -> float:
        """The mean over units, or that of the product with `factor`."""
        if self.labels.is_plain and self.kinds is not None:
            return float(self.shares @ (by_unit if factor is None else by_unit * factor))
        return float(by_unit.sum() if factor is None else by_unit @ factor) / len(by_unit)
