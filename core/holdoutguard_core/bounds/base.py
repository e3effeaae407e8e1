"""What every bound offers. All that it returns is exact, and so secret until it is paid for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from holdoutguard_core.bounds.intervals import Interval

LOWER, UPPER = -1, 1

_TOLERANCE = 0.002


@dataclass(frozen=True)
class Risk:
    """One end of an interval may be wrong with probability exp(-`nats`).

    A window shows the value moved by `jitter` half steps, with `jitter` uniform from -1 to 1.
    `step` is in standard errors. A bet that counts this noise is centred on the value shown.
    """

    nats: float
    jitter: float = 0.0
    step: float = 0.0

    def share(self, part: float) -> Self:
        return replace(self, nats=self.nats - math.log(part))

    @property
    def best_strength(self) -> float:
        """The size of the best bet, per standard error."""
        smoothing = math.log(max(1.0, self.step * math.sqrt(2 * self.nats)))
        return math.sqrt(2 * max(self.nats - smoothing, 1.0))

    def log_wealth_needed(self, side: int, strength: float) -> float:
        """What a bet of this `strength` must win.

        Noise that is uniform on [-a, a] turns Markov's step into a ramp, and the ramp lies
        below exp(x + allowance). So a little noise makes a bet more powerful, not less.
        """
        a = strength * self.step / 2
        allowance = a - 1 - math.log(2 * a) if a > 0.5 else -a
        return max(self.nats + allowance + side * a * self.jitter, 0.0)


class Bound(ABC):
    """A loss on some rows, or its excess over a baseline's, and how far off the true one can be.

    A `guide` is the same bound on the search rows. It only tunes bets, so a bad one costs
    width and never validity.
    """

    value: float

    @property
    @abstractmethod
    def standard_error(self) -> float: ...

    @abstractmethod
    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        """The LOWER or the UPPER end of the interval."""

    def interval(self, risk: Risk, guide: Any) -> Interval:
        return Interval(self.limit(LOWER, risk, guide), self.limit(UPPER, risk, guide))


class Combined(Bound):
    """A function of several bounded quantities, which share the risk.

    `formula` takes an interval for each part. Of a part that it `rises_with`, only the end on
    the side in question is needed; both ends of any other part spend risk.
    """

    def __init__(
        self,
        value: float,
        standard_error: Callable[[], float],
        formula: Callable[..., Interval],
        rises_with: Sequence[Bound],
        others: Sequence[Bound] = (),
    ) -> None:
        self.value, self._standard_error, self._formula = value, standard_error, formula
        self._rising, self._others = rises_with, others

    @cached_property
    def standard_error(self) -> float:
        return self._standard_error()

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        main = risk.share((0.9 if self._others else 1) / len(self._rising))
        ends = [
            Interval.point(part.limit(side, main, guide and guide._rising[index]))
            for index, part in enumerate(self._rising)
        ]
        spare = Risk(risk.nats).share(0.05 / max(len(self._others), 1))
        ends += [
            part.interval(spare, guide and guide._others[index])
            for index, part in enumerate(self._others)
        ]
        end = float(self._formula(*ends).end(side))
        return side * math.inf if math.isnan(end) else end


class Negated(Bound):
    def __init__(self, inner: Bound) -> None:
        self.value, self._inner = -inner.value, inner

    @property
    def standard_error(self) -> float:
        return self._inner.standard_error

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        flipped = replace(risk, jitter=-risk.jitter)
        return -self._inner.limit(-side, flipped, guide and guide._inner)


def difference(challenger: Bound, baseline: Bound, standard_error: Callable[[], float]) -> Bound:
    """For a metric with no paired bound. It gains nothing from the models' agreeing."""
    value = challenger.value - baseline.value
    return Combined(value, standard_error, Interval.__add__, [challenger, Negated(baseline)])


def first_crossing(
    surplus: Callable[[float], float], guess: float, slope: float, farthest: float
) -> float:
    """A distance at which the rising `surplus` is not negative, just past the least such one.

    It is `farthest` if there is none before that. `slope` is a guess as well.
    """
    inside, outside, distance = 0.0, farthest, min(guess, farthest)
    previous = math.nan, math.nan
    for _ in range(80):
        found = surplus(distance)
        inside, outside = (inside, distance) if found >= 0 else (distance, outside)
        if 0 <= found <= 2 * _TOLERANCE * slope * distance or inside >= outside * (1 - _TOLERANCE):
            break
        secant = (found - previous[1]) / (distance - previous[0] or math.nan)
        slope, previous = secant if 0 < secant < math.inf else slope, (distance, found)
        distance += _TOLERANCE * distance - found / slope
        if not inside < distance < outside:
            distance = min(4 * inside or math.inf, (inside + outside) / 2)
    return outside
