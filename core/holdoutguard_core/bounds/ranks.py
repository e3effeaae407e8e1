"""Bounds on metrics of a ranking: ROC AUC and average precision."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound, Risk, first_crossing
from holdoutguard_core.bounds.betting import BettingBound, Ratio, quadratic_shortfall, shortfall
from holdoutguard_core.bounds.intervals import Interval, band, mean_limits
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.labels import Floats, Labels

_BAND_SHARE = 0.05


def _choose(mask: NDArray[np.bool_], if_true: Floats, if_false: Floats) -> Floats:
    """`np.where`, which is several times slower on a mask with no pattern."""
    return if_true * mask + if_false * ~mask


class Ranking:
    """Rows in the order of their scores, lowest first, with each one's share of the weight."""

    def __init__(self, scores: Floats, positive: NDArray[np.bool_], labels: Labels) -> None:
        self.order = np.argsort(scores)
        self.positive, rows = positive[self.order], len(scores)
        shares = 1 / rows if labels.weights is None else labels.weights[self.order] / rows
        self.positives: Floats = self.positive * shares
        self.negatives: Floats = ~self.positive * shares
        ordered = scores[self.order]
        self._starts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))

    def below(self, shares: Floats, ties: float) -> Floats:
        """For each row, the sum of `shares` that score less, plus `ties` times those that tie."""
        sums = np.cumsum(shares)
        if len(self._starts) > len(shares):
            return sums if ties == 1 else sums - (1 - ties) * shares
        upto = np.concatenate(([0.0], sums[self._starts[1:] - 1]))
        return np.repeat((1 - ties) * upto[:-1] + ties * upto[1:], np.diff(self._starts))

    def misordered(self, positives: Floats, negatives: Floats) -> Floats:
        """For each row, the share of the other class that is on the wrong side of it."""
        above = negatives.sum() - self.below(negatives, 0.5)
        return _choose(self.positive, above, self.below(positives, 0.5))

    def at_or_above(self) -> tuple[Floats, Floats]:
        """For each row, the shares of positives and of negatives that score at least as much."""
        above = (each.sum() - self.below(each, 0) for each in (self.positives, self.negatives))
        positives, negatives = (np.maximum(each, 0) for each in above)
        return positives, negatives

    def in_row_order(self, values: Floats) -> Floats:
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


class MisorderedPairs(BettingBound):
    """1 - AUC, or its excess over a baseline's, by two bets on the pairs across two halves.

    The first half's units are scored against the second half as observed: X = misordered share -
    loss × opposite share. Given the second half, their mean is that of Z, its own units' scores
    against the whole population, which in turn averages 0. Betting on both, the unknown mean of
    Z cancels, and only the second bet's small shortfall needs bands on each Z.
    """

    span = 1.0

    def __init__(self, sample: Sample, positive: NDArray[np.bool_], *models: Floats) -> None:
        self.sample, labels = sample, sample.labels
        # Any split that ignores the data will do; alternating would not, if the rows are sorted.
        self._second = np.random.default_rng(0).integers(0, 2, labels.units, bool)
        second = self._second if labels.groups is None else self._second[labels.groups]
        self._first_share = max(1 - float(self._second.mean()), 1e-300)
        self._second_rows, self._second_positive = second, positive.compress(second)
        share = labels.mean(positive)
        self._classes = np.array([share, labels.mean(~positive)])
        per_unit = 1 / max(1 - self._first_share, 1e-300)
        across = [labels.mean(second & each) * per_unit for each in (positive, ~positive)]
        self._largest_across = max(across)
        opposite = np.take(across, positive.view(np.int8))

        losses, misordered, self._observed = [], [], []
        for scores in models:
            ranking = Ranking(scores, positive, labels)
            in_second = second[ranking.order]
            of_all = ranking.misordered(ranking.positives, ranking.negatives)
            of_second = ranking.misordered(
                ranking.positives * in_second, ranking.negatives * in_second
            )
            pairs = self._classes.prod()
            losses.append(float(ranking.positives @ of_all / pairs) if pairs else 0.5)
            by_row = ranking.in_row_order(_choose(in_second, of_all, of_second * per_unit))
            misordered.append(by_row)
            self._observed.append(by_row.compress(second))
        self._paired = len(models) > 1
        self.value = losses[0] - losses[1] if self._paired else losses[0]
        excess = misordered[0] - misordered[1] if self._paired else misordered[0]
        self._misordered, self._opposite = labels.by_unit(excess), labels.by_unit(opposite)
        self._first_misordered = self._misordered.compress(~self._second)
        self._first_opposite = self._opposite.compress(~self._second)
        self.slope = float(self._classes.prod())
        self._bands: dict[float, tuple[Interval, Interval, Interval]] = {}

    @cached_property
    def payoffs(self) -> Floats:
        return self._misordered - self.value * self._opposite

    def worst_payoff(self, side: int, risk: Risk) -> float:
        return self._worst_at(side, self.value, min(1.0, 1.05 * self._classes.max()))

    def _worst_at(self, side: int, loss: float, larger_class: float) -> float:
        end = 1.0 if side > 0 or self._paired else 0.0
        return self.sample.heaviest * larger_class * (end - side * loss)

    def main_risk(self, risk: Risk) -> Risk:
        return risk.share(1 - _BAND_SHARE)

    def limit_by(self, bet: float, side: int, needed: float, risk: Risk) -> float:
        end = 1.0 if side > 0 else -1.0 * self._paired
        if not (self.slope and self._first_opposite.any()):
            return end
        misordered, opposite, classes = self._second_half(risk.share(_BAND_SHARE).nats)
        # Each half's bets add up to bet × units / 2, so that the mean of Z cancels.
        first, second = bet / 2 / self._first_share, bet / 2 / (1 - self._first_share)
        larger = max(first * self._largest_across, second * min(float(classes.high.max()), 1.0))
        per_unit = self.sample.units / len(self._second)

        def surplus(distance: float) -> float:
            loss = self.value + side * distance
            if self._worst_at(side, loss, larger) >= 1:
                return -math.inf
            returns = side * first * (loss * self._first_opposite - self._first_misordered)
            more, less = (opposite.high, opposite.low)[:: 1 if loss >= 0 else -1]
            ends = (loss * less - misordered.high, loss * more - misordered.low)
            floor = -self._worst_at(side, loss, larger)
            lost = _shortfall([returns], floor)
            lost += _shortfall([side * second * each for each in ends], floor)
            return per_unit * (float(returns.sum()) - lost) - needed

        # The surplus is concave, so it rules out all between two losses that it rules out.
        farthest = side * (end - self.value)
        rate = self.sample.units * bet * self.slope
        guess = (needed + 0.01 + 0.6 * self.sample.units * (bet * self.spread) ** 2) / rate
        if farthest <= 0 or surplus(farthest) < 0:
            return end
        return self.value + side * first_crossing(surplus, guess, rate, farthest)

    def _second_half(self, nats: float) -> tuple[Interval, Interval, Interval]:
        """Its units' true misordered and opposite shares, and the true share of each class."""
        if nats not in self._bands:
            units, heaviest = self.sample.units, self.sample.heaviest
            each = nats + math.log(4 * len(self._observed) + 4)
            classes = mean_limits(self._classes, units, heaviest, each)
            bands = [band(observed, units, heaviest, each) for observed in self._observed]
            excess = bands[0] - bands[1] if self._paired else bands[0]
            opposite = classes[self._second_positive.view(np.int8)]
            self._bands[nats] = (
                self._by_second_unit(excess),
                self._by_second_unit(opposite),
                classes,
            )
        return self._bands[nats]

    def _by_second_unit(self, by_row: Interval) -> Interval:
        if self.sample.labels.is_plain:
            return by_row
        padded = np.zeros((2, len(self._second_rows)))
        padded[0, self._second_rows], padded[1, self._second_rows] = by_row.low, by_row.high
        return Interval(*(self.sample.labels.by_unit(each)[self._second] for each in padded))


def _shortfall(alternatives: list[Floats], floor: float) -> float:
    """The sum over units of the largest among `alternatives`, none truly below `floor`."""
    sizes = (
        np.abs(alternatives[0]) if len(alternatives) == 1 else np.maximum(*map(abs, alternatives))
    )
    if factor := quadratic_shortfall(float(sizes.max(initial=0))):
        return factor * float(sizes @ sizes)
    each = [shortfall(np.maximum(returns, floor)) for returns in alternatives]
    return float(np.maximum(each[0], each[-1]).sum())


class MissedPrecision(Bound):
    """1 - average precision: the positives' mean share of false alarms at their own score.

    Bands hold that share at every score, and a bet bounds its mean over the positives.
    """

    def __init__(self, sample: Sample, positive: NDArray[np.bool_], scores: Floats) -> None:
        self._sample, self._positive = sample, positive
        self._positive_rows = np.flatnonzero(positive)
        ranking = Ranking(scores, positive, sample.labels)
        self._found, self._alarms = (
            ranking.in_row_order(each).compress(positive) for each in ranking.at_or_above()
        )
        observed = Interval.point(self._alarms).share_beside(Interval.point(self._found))
        self._mean = self._mean_of(observed.low)
        self.value = self._mean.value if self._mean.slope else 1.0

    @property
    def standard_error(self) -> float:
        return self._mean.standard_error

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        units, heaviest, nats = self._sample.units, self._sample.heaviest, risk.share(1 / 4).nats
        alarms, found = (band(each, units, heaviest, nats) for each in (self._alarms, self._found))
        worst = self._mean_of(alarms.share_beside(found).end(side))
        return worst.limit(side, risk.share(1 / 2), guide and guide._mean)

    def _mean_of(self, of_positives: Floats) -> Ratio:
        numerators = np.zeros(len(self._positive))
        numerators[self._positive_rows] = of_positives
        return Ratio(self._sample, numerators, 1.0 * self._positive, [(0, 1), (1, 1)], 0, 1)
