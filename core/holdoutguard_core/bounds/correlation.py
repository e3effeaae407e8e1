"""Bounds on 1 - the Matthews correlation."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from holdoutguard_core.bounds.base import Bound, Combined, Risk
from holdoutguard_core.bounds.betting import Ratio
from holdoutguard_core.bounds.class_ratios import PRECISION, RECALL, Confusion
from holdoutguard_core.bounds.intervals import Interval, mean_limits


def two_class_correlation(
    confusion: Confusion, value: float, standard_error: Callable[[], float], paired: bool
) -> Bound:
    """It is the root of informedness times markedness: mean recall and precision, rescaled."""

    def parts(*models: int) -> list[Bound]:
        return [confusion.bound(each, np.ones(2, bool), *models) for each in (RECALL, PRECISION)]

    if paired:
        return Combined(value, standard_error, _excess, parts(1, 2), parts(2))
    return Combined(value, standard_error, lambda a, b: 1 - _root(1 - a * 2, 1 - b * 2), parts(1))


def _root(informedness: Interval, markedness: Interval) -> Interval:
    """The two have one sign, so ends that differ in sign stand for 0."""
    ends = ((informedness.end(side), markedness.end(side)) for side in (-1, 1))
    return Interval(*(math.copysign(math.sqrt(max(a * b, 0.0)), a) for a, b in ends))


def _excess(recall: Interval, precision: Interval, *baseline: Interval) -> Interval:
    informed, marked = (1 - each * 2 for each in baseline)
    now_informed, now_marked = informed - recall * 2, marked - precision * 2
    before, now = _root(informed, marked), _root(now_informed, now_marked)
    if min(before.low, now.low) <= 0:
        return before - now
    # As a difference of squares over a sum, it is small wherever both changes are.
    return (recall * marked + precision * now_informed) * 2 / (before + now)


class ManyClassCorrelation(Bound):
    """With t and p the classes' true and predicted shares, and V(t) = 1 - t·t, the loss is

    (error - |t - p|² / 2 - (√V(t) - √V(p))² / 2) / √(V(t) V(p))
    """

    def __init__(
        self, confusion: Confusion, model: int, value: float, standard_error: Callable[[], float]
    ) -> None:
        self.value, self._standard_error, self._sample = value, standard_error, confusion.sample
        self._shares = confusion.shares(model)
        wrong = 1.0 * (confusion.codes[0] != confusion.codes[model])
        self._error = Ratio(confusion.sample, wrong, None, [(0, 1), (1, 1)], 0, 1)

    @property
    def standard_error(self) -> float:
        return self._standard_error()

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        hits, missed, alarms = self._shares
        nats = risk.share(0.2 / (8 * len(hits))).nats
        true, said, missed_limits, alarm_limits = (
            mean_limits(each, self._sample.units, self._sample.heaviest, nats).clip(0, 1)
            for each in (hits + missed, hits + alarms, missed, alarms)
        )
        # Shares sum to 1, so their squares may be taken about an even split, which is tighter.
        even = 1 / len(hits)
        roots = [(1 - even - (each - even).square().sum()).root() for each in (true, said)]
        if not roots[0].low * roots[1].low:
            return side * math.inf
        error = self._error.limit(side, risk.share(0.8), guide and guide._error)
        skew = (missed_limits - alarm_limits).square().sum() + (roots[0] - roots[1]).square()
        return float(((error - skew * 0.5) / (roots[0] * roots[1])).end(side))
