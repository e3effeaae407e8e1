"""A holdout's labels in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """Class codes (booleans for two classes) or targets, with weights whose mean is 1."""

    values: NDArray[Any]
    weights: Floats | None = None

    def mean(self, per_row: NDArray[Any]) -> float:
        return float(np.average(per_row, weights=self.weights))

    def weighted(self, per_row: NDArray[Any]) -> Floats:
        weighted: Floats = per_row * (1.0 if self.weights is None else self.weights)
        return weighted

    @cached_property
    def variance(self) -> float:
        return self.mean((self.values - self.mean(self.values)) ** 2)
