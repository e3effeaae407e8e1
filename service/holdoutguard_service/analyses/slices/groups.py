"""How much a slice's mean loss varies when rows come in groups, such as one customer's."""

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats


class GroupTest:
    """Takes losses whose weighted mean is zero."""

    def __init__(self, losses: Floats, weights: Floats | None, groups: NDArray[np.integer]) -> None:
        weights = np.ones(len(losses)) if weights is None else weights
        self._groups = groups.astype(np.intp)
        self._count = int(groups.max()) + 1
        self._terms = np.array([weights, weights * losses, weights**2])
        self._totals = self._by_group(self._groups, self._terms)
        weight, loss, squared_weight = self._totals
        pairs = weight @ weight - squared_weight.sum()
        expected = pairs * np.average(losses**2, weights=weights)
        products = loss @ loss - self._terms[1] @ self._terms[1]
        # Between the losses of two rows of one group.
        self._correlation = float(np.clip(products / expected, 0, 1)) if expected > 0 else 0.0

    def spread(self, rows: NDArray[np.intp]) -> tuple[float, float, float]:
        """For the mean of `rows` less that of the rest: its cluster-robust variance, the degrees
        of freedom of that, and how many rows are worth one independent row."""
        inside = self._by_group(self._groups.take(rows), self._terms.take(rows, axis=1))
        shares, residuals, independent, inverse_freedom = [], [], 0.0, 0.0
        for weight, loss, squared_weight in (inside, self._totals - inside):
            total = max(weight.sum(), 1e-9)
            share = weight / total
            # A group pulls the mean towards itself, so its residual understates its noise.
            residual = (loss - share * loss.sum()) / total / np.sqrt(np.maximum(1 - share, 1e-9))
            inverse_groups = share @ share
            if not 0 < inverse_groups < 0.99:
                return np.inf, 1.0, 1.0
            inverse_freedom += (residual @ residual) ** 2 / (1 / inverse_groups - 1)
            independent += squared_weight.sum() / total**2
            shares.append(share)
            residuals.append(residual)
        variance = np.sum((residuals[0] - residuals[1]) ** 2)
        freedom = np.sum(np.square(residuals)) ** 2 / inverse_freedom if inverse_freedom else 1.0
        dependent = np.sum((shares[0] - shares[1]) ** 2)
        design_effect = 1 + self._correlation * max(dependent / independent - 1, 0)
        return max(variance, 1e-30), freedom, design_effect

    def _by_group(self, groups: NDArray[np.intp], terms: Floats) -> Floats:
        return np.array([np.bincount(groups, term, self._count) for term in terms])
