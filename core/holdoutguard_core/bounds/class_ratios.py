"""Bounds on a mean over classes of faults / (faults + hits), as in balanced accuracy or F1.

One bet covers all classes, each weighted by one over its true denominator. Those, and the true
ratios, are known only to lie in a box, and the bound takes the worst of that box. Since that
changes the result only in the second order, a crude box will do.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound, Risk
from holdoutguard_core.bounds.betting import LARGEST_STAKE, BettingBound, Ratio, shortfall
from holdoutguard_core.bounds.intervals import Interval, mean_limits
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.labels import Floats

_BOX_SHARE = 0.1
_FEW_KINDS = 1 << 12


@dataclass(frozen=True)
class Counting:
    """What a row counts for in a class: as a member missed, as a false alarm, and as a hit."""

    missed: int
    false_alarm: int
    hit: int

    def faults_and_hits(self, member: Any, predicted: Any) -> tuple[Floats, Floats]:
        faults = self.missed * (member & ~predicted) + self.false_alarm * (predicted & ~member)
        return 1.0 * faults, float(self.hit) * (member & predicted)


RECALL, PRECISION, F1 = Counting(1, 0, 1), Counting(0, 1, 1), Counting(1, 1, 2)


class Confusion:
    """Rows by kind: their true class, and each model's. `codes` holds those for each kind."""

    def __init__(self, sample: Sample, classes: int, *models: NDArray[Any]) -> None:
        self.classes, shape = classes, (classes,) * (1 + len(models))
        kinds = sample.labels.values.astype(np.intp)
        for predictions in models:
            kinds *= classes
            kinds += predictions
        if math.prod(shape) <= _FEW_KINDS:
            known = np.arange(math.prod(shape))
        else:
            known, kinds = np.unique(kinds, return_inverse=True)
        self.sample = sample.by_kind(kinds, len(known))
        self.codes = np.array(np.unravel_index(known, shape))

    def shares(self, model: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """For each class, the shares of rows that are hits, missed members and false alarms."""
        truth, predicted, shares = self.codes[0], self.codes[model], self.sample.shares
        wrong = shares * (truth != predicted)
        hits = np.bincount(truth, shares * (truth == predicted), self.classes)
        return (
            hits,
            np.bincount(truth, wrong, self.classes),
            np.bincount(predicted, wrong, self.classes),
        )

    def bound(self, counting: Counting, averaged: NDArray[np.bool_], *models: int) -> Bound:
        """The loss of one of the models, counted from 1, or its excess over a second's."""
        if len(models) > 1 or averaged.sum() > 1:
            return _ClassRatios(self, counting, averaged, models)
        is_class = self.codes == averaged.argmax()
        faults, hits = counting.faults_and_hits(is_class[0], is_class[models[0]])
        return Ratio(self.sample, faults, faults + hits, [(1, 1), (0, counting.hit)], 0, 1)


class _ClassRatios(BettingBound):
    """A kind of row bears on up to three classes. Arrays over (those, kinds) say how.

    With a baseline of true ratio r, a class's excess is the mean of Δfaults - r × Δdenominator
    over the challenger's denominator. That numerator is 0 wherever the two models agree.
    """

    def __init__(
        self,
        confusion: Confusion,
        counting: Counting,
        averaged: NDArray[np.bool_],
        models: tuple[int, ...],
    ) -> None:
        self.sample, self._counting, self._paired = confusion.sample, counting, len(models) > 1
        self._weights, self._classes = averaged / averaged.sum(), confusion.codes[[0, *models]]
        classes = self._classes
        first = np.array([(row != classes[:at]).all(axis=0) for at, row in enumerate(classes)])
        member = (classes == classes[0]) & first
        (self._faults, self._hits), *baseline = (
            counting.faults_and_hits(member, (classes == predicted) & first)
            for predicted in classes[1:]
        )
        self._old_faults, self._old_hits = baseline[0] if baseline else (0 * self._hits,) * 2
        self._denominators = self._faults + self._hits
        self._new_faults = self._faults - self._old_faults
        self._growth = self._denominators - self._old_faults - self._old_hits
        self._totals = self._by_class(self._denominators)
        self._old_ratios = self._ratios(self._old_faults, self._old_hits) * self._paired
        self._excesses = self._ratios(self._faults, self._hits) - self._old_ratios
        self.value = float(self._weights @ self._excesses)
        faults = counting.missed + counting.false_alarm
        # With a baseline, a row may leave one class for another, and the excess is up to 1.
        moved = counting.false_alarm * (averaged.sum() > 1)
        self.span = 2 * faults + moved if self._paired else faults

    def _by_class(self, values: Floats) -> NDArray[Any]:
        weighted = (values * self.sample.shares).ravel()
        return np.bincount(self._classes.ravel(), weighted, len(self._weights))

    def _ratios(self, faults: Floats, hits: Floats) -> Any:
        """A class that was never seen gets 1/2. Its box is all of 0 to 1."""
        return (self._by_class(faults) + 1e-300) / (self._by_class(faults + hits) + 2e-300)

    def _numerators(self, old_ratios: Interval) -> Interval:
        return self._new_faults - old_ratios[self._classes] * self._growth

    def _payoffs(self, stakes: Interval, old_ratios: Interval, excesses: Interval) -> Interval:
        parts = self._numerators(old_ratios) - excesses[self._classes] * self._denominators
        by_kind = (parts * stakes[self._classes]).sum(axis=0)
        return Interval(self.sample.by_unit(by_kind.low), self.sample.by_unit(by_kind.high))

    @cached_property
    def payoffs(self) -> Floats:
        stakes = self._weights / np.where(self._totals > 0, self._totals, np.inf)
        points = map(Interval.point, (stakes, self._old_ratios, self._excesses))
        return np.asarray(self._payoffs(*points).low)

    def worst_payoff(self, side: int, risk: Risk) -> float:
        return self.span * self.sample.heaviest  # a rare class's own stake is limited instead

    def main_risk(self, risk: Risk) -> Risk:
        return risk.share(1 - _BOX_SHARE)

    def limit_by(self, bet: float, side: int, needed: float, risk: Risk) -> float:
        totals, old_ratios, excesses = self._box(risk.share(_BOX_SHARE))
        largest = LARGEST_STAKE / self.worst_payoff(side, risk)
        stakes = (Interval.point(bet * self._weights) / totals).clip(0, largest)
        returns = self._payoffs(stakes, old_ratios, excesses) * -side
        returns = returns.clip(-LARGEST_STAKE, LARGEST_STAKE)
        lost = self.sample.mean(np.maximum(shortfall(returns.low), shortfall(returns.high)))
        drift = stakes * (self._old_ratios - old_ratios) * self._by_class(self._growth)
        staked = needed / self.sample.units + lost + side * drift.sum().end(side)
        # The bet limits a sum of the classes' errors, in weights that are nearly the right ones.
        errors, weights = (excesses - self._excesses) * side, stakes * self._totals
        by_box = self._weights @ errors.high
        if np.count_nonzero(self._weights) == 1:
            by_bet = max(staked, 0.0) / max(weights.low.sum(), 1e-300)
        else:
            by_bet = (staked + ((bet * self._weights - weights) * errors).sum().high) / bet
        return self.value + side * float(min(by_bet, by_box))

    def _box(self, risk: Risk) -> tuple[Interval, Interval, Interval]:
        """For each class: the true denominator, the baseline's ratio, and the excess over it."""
        ends = np.count_nonzero(self._weights) * (14 if self._paired else 6)
        nats, largest = risk.share(1 / ends).nats, self._counting.hit * self.sample.heaviest

        def mean(values: Any) -> Interval:
            given = Interval.point(values)
            observed = Interval(self._by_class(given.low), self._by_class(given.high))
            return mean_limits(observed, self.sample.units, largest, nats)

        ratios = mean(self._faults).share_beside(mean(self._hits))
        totals = (
            Interval.point(self._totals) if self._totals_are_given else mean(self._denominators)
        )
        if not self._paired:
            return totals, Interval.point(self._old_ratios), ratios
        old_ratios = mean(self._old_faults).share_beside(mean(self._old_hits))
        numerators, apart = self._numerators(old_ratios), ratios - old_ratios
        net = mean(numerators.clip(0, np.inf)) - mean((-numerators).clip(0, np.inf))
        excesses = (net / mean(self._denominators)).clip(apart.low, apart.high)
        return totals, old_ratios, excesses

    @property
    def _totals_are_given(self) -> bool:
        """Plain rows can be taken class by class, or prediction by prediction, as counted."""
        counting = self._counting
        by_one_thing = counting == RECALL or (counting == PRECISION and not self._paired)
        return by_one_thing and self.sample.labels.is_plain
