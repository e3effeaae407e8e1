"""The polyhedral lemma: an estimate's distribution, given that it stays inside a polyhedron."""

import math
from dataclasses import dataclass

import numpy as np

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.tails import log_tail

FLAT = 1e-11  # a slope this small is rounding error
TIE = 0.005  # standard errors; the dither parts a tie by less
FARTHEST = 1e6  # standard errors; a bound beyond it is reported as infinite


@dataclass(frozen=True)
class Truncated:
    """An estimate, and how far it could fall or rise under the same selection; in standard errors.

    With σ known (infinite `df`) it is a truncated normal. With σ estimated it is a truncated t,
    and still exact: see `_moved`.
    """

    estimate: float
    fall: float
    rise: float
    df: float = math.inf

    @classmethod
    def within(cls, estimate: float, slack: Floats, slopes: Floats, df: float) -> "Truncated":
        """Under constraints `slack >= 0`, each of which gains its slope for a standard error."""
        fall, rise = (
            float((slack[side] / np.abs(slopes[side])).min(initial=math.inf))
            for side in (slopes > FLAT, slopes < -FLAT)
        )
        return cls(estimate, fall, rise, df)

    @property
    def is_tied(self) -> bool:
        """Discrete data can tie in the selection, which would read as a p-value of 0."""
        return min(self.fall, self.rise) < TIE

    def p_value(self) -> float:
        """Two-sided, for a true value of zero."""
        return 1.0 if self.is_tied else min(1.0, 2 * min(self._tails(0.0)))

    def chance_of_selection(self) -> float:
        """That a true value of zero gives an estimate as far out as this selection requires."""
        least = self.estimate - self.fall if self.estimate > 0 else -self.estimate - self.rise
        return 2 * math.exp(log_tail(max(least, 0.0), self.df))

    def interval(self, alpha: float) -> tuple[float, float]:
        """The true values that a two-sided test at `alpha` does not reject."""
        if self.is_tied:
            return -math.inf, math.inf
        return self._bound(-1, alpha / 2), self._bound(1, alpha / 2)

    def _bound(self, direction: int, level: float) -> float:
        from scipy.optimize import brentq  # slow to import

        def excess(distance: float) -> float:
            below, above = self._tails(self.estimate + direction * distance)
            return (below if direction > 0 else above) - level

        # Next to a limit, the whole interval can lie to one side of the estimate.
        outward = 1 if excess(0.0) > 0 else -1
        near, far = 0.0, float(outward)
        while excess(far) * outward > 0:
            if abs(far) > FARTHEST:
                return direction * outward * math.inf
            near, far = far, far * 2
        return self.estimate + direction * float(brentq(excess, near, far, xtol=1e-10))

    def _tails(self, mean: float) -> tuple[float, float]:
        """The chances of an estimate below and above this one, if the true value is `mean`."""
        t = self.estimate - mean
        low, high = -self._moved(-t, self.fall), self._moved(t, self.rise)
        below, above = _log_mass(low, t, self.df), _log_mass(t, high, self.df)
        total = np.logaddexp(below, above)
        if total == -math.inf:
            return 0.5, 0.5  # the selection pins the estimate down, so it is no evidence
        return math.exp(below - total), math.exp(above - total)

    def _moved(self, t: float, rise: float) -> float:
        """The t statistic of an estimate that is higher by `rise`.

        The test conditions on the squared error plus the residual sum of squares, which is
        sufficient for σ. So what the one gains, the other loses.
        """
        if rise == math.inf:
            return math.inf
        left = 1 - rise * (2 * t + rise) / self.df
        return (t + rise) / math.sqrt(left) if left > 0 else math.copysign(math.inf, t + rise)


def _log_mass(low: float, high: float, df: float) -> float:
    """log P(low < T < high), from whichever tail keeps its digits."""
    if not low < high:
        return -math.inf
    if high < -low:
        low, high = -high, -low
    outer, inner = log_tail(low, df), log_tail(high, df)
    return outer + math.log(-math.expm1(inner - outer)) if inner < outer else -math.inf
