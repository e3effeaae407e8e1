"""Bounds by betting (Waudby-Smith and Ramdas, 2024).

To rule out a value, stake a constant share of one's wealth on each unit's falling on one side of
it. If the value is true the game is fair, so the wealth reaches 1 / risk with at most that
probability. Only the final wealth counts, and so the order of the rows does not matter.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from holdoutguard_core.bounds.base import Bound, Risk, first_crossing
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.labels import Floats

LARGEST_STAKE = 0.95
"""The most of its wealth that a bet may lose on one unit."""

_GUIDED_SHARE = 0.95
_SPARE_BETS = [2.0**power for power in range(-2, 14)]
_SMALL_STAKE = 0.1


def shortfall(returns: Floats) -> Floats:
    """How far the log-wealth falls short of `returns`. It is convex, and never negative."""
    return np.subtract(returns, np.log1p(returns))


def quadratic_shortfall(largest: float) -> float | None:
    """A factor on the square that covers the shortfall, where no return is beyond ±`largest`.

    On many rows all returns are small, and a few sums then replace a logarithm for each row.
    """
    return 0.5 / (1 - 2 * largest / 3 / (1 - largest)) if largest <= _SMALL_STAKE else None


class BettingBound(Bound):
    """A unit's payoff has the standard deviation `spread`, and grows by `slope` with the loss.

    `span` is the size of a payoff that is known beforehand, from which the spare bets follow.
    """

    sample: Sample
    span: float
    slope: float = 1.0

    @property
    @abstractmethod
    def payoffs(self) -> Floats:
        """Each unit's, at the observed value. Their mean is 0."""

    @abstractmethod
    def worst_payoff(self, side: int, risk: Risk) -> float:
        """The most that a unit could cost a bet of 1, about where the interval will end."""

    @abstractmethod
    def limit_by(self, bet: float, side: int, needed: float, risk: Risk) -> float:
        """The end beyond which `bet` wins the log-wealth `needed`."""

    def main_risk(self, risk: Risk) -> Risk:
        """What the bet may spend, if the bound has other uses for some of `risk`."""
        return risk

    @cached_property
    def spread(self) -> float:
        return math.sqrt(self.sample.mean(self.payoffs, self.payoffs))

    @cached_property
    def _skew(self) -> float:
        squares = self.payoffs * self.payoffs
        return self.sample.mean(squares, self.payoffs) / self.spread**2 if self.spread**2 else 0.0

    @property
    def standard_error(self) -> float:
        return self.spread / math.sqrt(self.sample.units) / self.slope if self.slope else 0.0

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        """By the guide's bet, or by the best of a fixed list in case the guide misleads."""
        main, root = self.main_risk(risk), math.sqrt(self.sample.units)
        strength = guide.spread * root if guide else 0.0
        best = side * math.inf
        if guide:
            guided = main.share(_GUIDED_SHARE)
            bet = guide.best_bet(side, guided)
            best = self.limit_by(bet, side, guided.log_wealth_needed(side, bet * strength), risk)
        scale = self.span * self.sample.heaviest
        bets = [LARGEST_STAKE / scale, *(each / scale / root for each in _SPARE_BETS)]
        spare = main.share((1 - _GUIDED_SHARE if guide else 1) / len(bets))
        if side * (best - self.value) <= 1.2 * spare.best_strength * self.standard_error:
            return best
        ideal = self.best_bet(side, spare)
        worst = self.worst_payoff(side, spare)
        safe = [each for each in bets if each * worst < 0.99] or [min(bets)]
        bet = min(safe, key=lambda each: abs(math.log(each / ideal)))
        other = self.limit_by(bet, side, spare.log_wealth_needed(side, bet * strength), risk)
        return side * min(side * best, side * other)

    def best_bet(self, side: int, risk: Risk) -> float:
        largest = LARGEST_STAKE / max(self.worst_payoff(side, risk), 1e-6 * self.span)
        if not self.spread:
            return largest
        bet = risk.best_strength / (self.spread * math.sqrt(self.sample.units))
        return min(bet / (1 + 2 / 3 * bet * max(side * self._skew, 0)), largest)


class Ratio(BettingBound):
    """The mean of `numerators` over that of `denominators`, which are 1 by default.

    No denominator is negative. Any row's pair lies within the `corners`, which should be of
    about size 1, and the ratio within `least` to `most`. Weights and groups make even a plain
    mean such a ratio, and the bet is that numerator - ratio × denominator averages 0.
    """

    span = 1.0

    def __init__(
        self,
        sample: Sample,
        numerators: Floats,
        denominators: Floats | None,
        corners: Sequence[tuple[float, float]],
        least: float,
        most: float,
    ) -> None:
        self.sample, self._corners, self._least, self._most = sample, corners, least, most
        self._above = sample.by_unit(numerators)
        if denominators is None:
            self._below = None if sample.labels.is_plain else sample.labels.unit_weights
        else:
            self._below = sample.by_unit(denominators)
        self.slope = 1.0 if self._below is None else sample.mean(self._below)
        self.value = sample.mean(self._above) / self.slope if self.slope else 0.0

    @cached_property
    def payoffs(self) -> Floats:
        return self._above - (self.value if self._below is None else self.value * self._below)

    def worst_payoff(self, side: int, risk: Risk) -> float:
        # Even the largest safe bet needs some distance to win, and the worst is milder there.
        reach = risk.nats * self.sample.heaviest / (self.sample.units * self.slope or math.inf)
        least = max(reach * side * (a - self.value * b) / (1 + reach * b) for a, b in self._corners)
        return self._worst_at(side, self.value + side * max(least, 0.0))

    def _worst_at(self, side: int, ratio: float) -> float:
        return self.sample.heaviest * max(side * (a - ratio * b) for a, b in self._corners)

    def limit_by(self, bet: float, side: int, needed: float, risk: Risk) -> float:
        end = self._most if side > 0 else self._least
        farthest, units = side * (end - self.value), self.sample.units
        if not self.slope or farthest <= 0:
            return end

        def surplus(distance: float) -> float:
            # A bet that is safe here is safe, and wins more, farther out.
            if bet * self._worst_at(side, self.value + side * distance) >= 1:
                return -math.inf
            return units * self._mean_log_wealth(bet, side, distance) - needed

        rate = units * bet * self.slope
        guess = (needed + 0.01 + units * (bet * self.spread) ** 2 / 2) / rate
        distance = first_crossing(surplus, guess, rate, farthest)
        return end if distance >= farthest else self.value + side * distance

    def _mean_log_wealth(self, bet: float, side: int, distance: float) -> float:
        largest_payoff, largest_below, together, below_squared = self._moments
        if factor := quadratic_shortfall(bet * (largest_payoff + distance * largest_below)):
            squares = self.spread**2 - 2 * side * distance * together + distance**2 * below_squared
            return bet * distance * self.slope - factor * bet**2 * squares
        returns = self.payoffs * (-side * bet)
        returns += bet * distance * (1.0 if self._below is None else self._below)
        return self.sample.mean(np.log1p(returns, out=returns))

    @cached_property
    def _moments(self) -> tuple[float, float, float, float]:
        largest, below = float(max(self.payoffs.max(), -self.payoffs.min())), self._below
        if below is None:
            return largest, 1.0, 0.0, 1.0
        mean = self.sample.mean
        return largest, float(below.max()), mean(self.payoffs, below), mean(below, below)
