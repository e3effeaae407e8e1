"""The planner's arithmetic: a search's bits, and a stand-in model for the service's bounds."""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.names import Metric
from holdoutguard_core.metrics.scales import Scale, scale_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.summary import LabelSummary
from holdoutguard_core.vault import format_1

_QUANTILES = 1000
_ALMOST = 1e-9

Model = tuple[Labels, NDArray[Any]]
"""A few weighted rows that stand for a whole holdout, and predictions on them."""


@dataclass(frozen=True)
class Plan:
    """The certificate that a holdout score of `value` would get, after `disclosed_bits`.

    `margin` is the farther that the interval reaches from `value`. The search and its certificate
    take a budget of at most `needed_bits`, and the holdout has, or would get, `budget_bits`.
    """

    rows: int
    metric: str
    value: float
    low: float
    high: float
    margin: float
    queries: int
    corrections: int
    disclosed_bits: float
    needed_bits: float
    budget_bits: float

    @property
    def fits_budget(self) -> bool:
        return self.needed_bits <= self.budget_bits

    def __str__(self) -> str:
        search = f" ({self.queries:,} queries, {self.corrections:,} corrected)" * bool(self.queries)
        verdict = "within" if self.fits_budget else "more than"
        return (
            f"{self.rows:,} rows, after {self.disclosed_bits:,.1f} bits{search}\n"
            f"{self.metric} {self.value:.4g} ±{self.margin:.3g}: "
            f"95% interval [{self.low:.4g}, {self.high:.4g}]\n"
            f"It takes up to {self.needed_bits:,.1f} bits, {verdict} the budget of "
            f"{self.budget_bits:,.1f}."
        )


@dataclass(frozen=True)
class Searching:
    """One run, and `bits` from elsewhere, before the holdout's certificate `number`."""

    queries: int
    corrections: int
    bits: float
    number: int = 1

    def disclosed(self, scale: Scale) -> float:
        """At most. The adaptive code's total does not depend on the order of the outcomes."""
        if not self.queries:
            return self.bits
        outcomes = math.lgamma(self.queries + 1) + sum(
            math.lgamma(0.5) - math.lgamma(count + 0.5)
            for count in (self.corrections, self.queries - self.corrections)
        )
        rounding = self.queries
        cells = self.corrections * codes.worst_cell(scale.grid.cells)
        return self.bits + outcomes / math.log(2) + codes.to_bits(cells + rounding)

    def needed(self, scale: Scale) -> float:
        """A query is answered only if its worst case, and a certificate, would still be covered."""
        last = format_1.price(scale)
        if self.queries:
            worst = codes.adaptive(0, self.queries) + codes.worst_cell(scale.grid.cells)
            last = worst + last
        return self.disclosed(scale) + codes.to_bits(last)


@dataclass(frozen=True)
class Population:
    """`classes` is 0 for regression. They are equally common, unless `positives` is given."""

    classes: int
    positives: float | None

    @classmethod
    def like(cls, summary: LabelSummary, positives: float | None) -> Self:
        """A holdout's public balance, 4q(1 - q), gives the share q of its rarer class roughly."""
        if positives is None and summary.classes == 2:
            positives = (1 - math.sqrt(1 - summary.balance)) / 2
        return cls(summary.classes, positives)

    @property
    def shares(self) -> Floats:
        if self.positives is None:
            return np.full(self.classes, 1 / self.classes)
        return np.array([1 - self.positives, self.positives])

    def sealed(self, rows: int, loss_cap: float | None) -> description.Description:
        """What the service would say of so many rows."""
        values: NDArray[Any] = (np.arange(rows) + 0.5) / rows
        if self.classes:
            values = np.cumsum(self.shares).searchsorted(values)
        return description.describe(Labels(values), self.classes, declared=True, cap=loss_cap)

    def classifier(self, loss_name: str, loss: float) -> Model:
        """Each class is mistaken for the next: at equal rates, or for F1, in equal numbers."""
        shares = self.shares
        if loss_name == "balanced_accuracy":
            wrong = loss * shares
        else:
            averaged = shares[1:] if loss_name == "f1" else shares
            wrong = np.full(self.classes, loss / np.mean(1 / averaged))
            if (wrong > shares + _ALMOST).any():
                raise InvalidRequest(
                    f"With these shares of the classes, guessing beats {loss_name} {1 - loss:g}. "
                    "Give the `value` that you expect of a model."
                )
            wrong = np.minimum(wrong, shares)
        truth = np.arange(self.classes)
        predictions = np.concatenate((truth, np.roll(truth, -1)))
        return _weighted(np.tile(truth, 2), np.concatenate((shares - wrong, wrong))), predictions

    def ranker(self, loss: float) -> Model:
        """Each class's scores are normal, as far apart as gives this AUC."""
        normal = NormalDist()
        gap = math.sqrt(2) * normal.inv_cdf(min(max(1 - loss, _ALMOST), 1 - _ALMOST))
        scores = np.array([normal.inv_cdf((i + 0.5) / _QUANTILES) for i in range(_QUANTILES)])
        truth, weights = np.repeat([False, True], _QUANTILES), np.repeat(self.shares, _QUANTILES)
        return _weighted(truth, weights), np.concatenate((scores, scores + gap))


def _weighted(truth: NDArray[Any], weights: Floats) -> Labels:
    return Labels(truth, weights / weights.mean())


@dataclass(frozen=True)
class Forecast:
    metric: Metric
    value: float | None
    population: Population
    searching: Searching
    cap: float | None = None

    def margin(self, summary: LabelSummary) -> float:
        return self.plan(summary, 0.0).margin

    def plan(self, summary: LabelSummary, budget: float) -> Plan:
        scale = scale_for(self.metric.loss, summary, self.cap)
        loss, bits = self._loss(scale), self.searching.disclosed(scale)
        lowest, highest = self._interval(scale, loss, bits)
        low, high = sorted(map(self.metric.from_loss, (lowest, highest)))
        return Plan(
            rows=summary.rows,
            metric=self.metric.name,
            value=self.metric.from_loss(loss) if self.value is None else self.value,
            low=low,
            high=high,
            margin=max(loss - lowest, highest - loss),
            queries=self.searching.queries,
            corrections=self.searching.corrections,
            disclosed_bits=bits,
            needed_bits=self.searching.needed(scale),
            budget_bits=budget,
        )

    def _loss(self, scale: Scale) -> float:
        if scale.loss == "r2":
            raise InvalidRequest(
                "The interval of r2 depends on the targets' variance, which is sealed. "
                "Plan for mse or rmse."
            )
        if self.value is None:
            return scale.cap / 2
        if not (isinstance(self.value, Real) and 0 <= self.metric.to_loss(self.value) <= scale.cap):
            least, most = sorted(map(self.metric.from_loss, (0.0, scale.cap)))
            raise InvalidRequest(
                f"`value` is {self.value!r:.40}. Give the {self.metric.name} that you expect, "
                f"from {least:g} to {most:g}."
            )
        return self.metric.to_loss(self.value)

    def _interval(self, scale: Scale, loss: float, bits: float) -> tuple[float, float]:
        cell = scale.grid.cell(loss)
        return format_1.interval(scale, cell, bits, self.searching.number) or (0.0, 1.0)
