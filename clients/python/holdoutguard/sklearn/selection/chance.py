"""How much of a stepwise search's gain is luck, judged by how many features help on their own.

Gains are put on a scale where a useless feature's is about χ², so the best of p gains 2 log p. For
a mean loss that is rows · log(before / after), a likelihood ratio. A rate, such as error or AUC,
moves by whole rows and is far noisier, so its gains are counted in standard errors.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from holdoutguard.sklearn.selection.features import Subset

_LARGEST_PLAIN_TOL, _PLAIN_GAIN = 0.005, 8
_LARGEST_EXPONENT = 700  # beyond this, exp overflows
_COIN_TOSS = 0.5  # a constant model's F1 can be 0, and to beat that shows nothing

# These were set by simulation, on other splits than the benchmark reports.
_MEAN_MARGIN, _RATE_MARGIN = 1, 4
_RARITY_WEIGHT = 4
_IN_SAMPLE_GAIN = 6  # what a useless feature gains more on the rows that it was fitted to
_GAIN_PER_SQUARED_ERROR = 32  # a step's two models err on mostly the same rows
_LUCK_PER_LOG_FEATURES = 2.5


def plain_tol(rows: int) -> float:
    """The least share of the loss that a feature must save."""
    return min(_LARGEST_PLAIN_TOL, _PLAIN_GAIN / rows)


def with_tol(loss: float, size: int, tol: float) -> float:
    """A set's merit, lower being better, if each feature must save a share `tol` of the loss."""
    return math.log(loss) + size * math.log1p(tol) if loss > 0 else -math.inf


@dataclass(frozen=True)
class Chance:
    """For estimates from `rows` training rows, which are `in_sample` if there are no folds.

    After `screened`, `helpful` are those of the `features` that beat chance on their own.
    """

    rows: int
    in_sample: bool
    is_rate: bool
    features: int = 1
    helpful: Subset = frozenset()

    def screened(self, loss_without: float, losses_with: Mapping[int, float]) -> Self:
        """A step-up test, as Benjamini and Hochberg's: the k-th best must gain 2 log(p / k)."""
        ranked, count = sorted(losses_with, key=losses_with.__getitem__), 0
        for rank, feature in enumerate(ranked, 1):
            if self._gains(loss_without, losses_with[feature], 2 * math.log(len(ranked) / rank)):
                count = rank
        return replace(self, features=len(ranked), helpful=frozenset(ranked[:count]))

    def merit(self, loss: float, size: int) -> float:
        """Lower is better. The rarer helpful features are, the more each feature must gain."""
        rarity = _RARITY_WEIGHT * math.log(self.features / max(len(self.helpful), 1))
        gain = max(rarity, self.rows * plain_tol(self.rows)) + self.in_sample * _IN_SAMPLE_GAIN
        if self.is_rate:
            return self._standard_errors(loss) + size * math.sqrt(gain / _GAIN_PER_SQUARED_ERROR)
        return with_tol(loss, size, math.expm1(gain / self.rows))

    def discount(self, chosen: int, added: int) -> float:
        """The factor on a wider set's loss that puts it level with a stepwise set's.

        The `chosen` features each won a contest, which flatters their estimate. A wider set loses
        that luck only as far as the `added` ones dilute it. The 2 is for the choice of the size.
        With no folds, each added feature flatters the wider set in turn.
        """
        luck = _LUCK_PER_LOG_FEATURES * math.log(self.features) * min(chosen + 2, added)
        flattery = self.in_sample * _IN_SAMPLE_GAIN * added
        return math.exp(min((flattery - luck) / self.rows, _LARGEST_EXPONENT))

    def _gains(self, before: float, after: float, needed: float) -> bool:
        needed += self.in_sample * _IN_SAMPLE_GAIN
        if not self.is_rate:
            return after < before * math.exp(-(needed + _MEAN_MARGIN) / self.rows)
        drop = self._standard_errors(min(before, _COIN_TOSS)) - self._standard_errors(after)
        return drop > math.sqrt((needed + _RATE_MARGIN) / 2)

    def _standard_errors(self, rate: float) -> float:
        """On this scale, a Poisson count's noise is 1."""
        return 2 * math.sqrt(self.rows * max(rate, 0))
