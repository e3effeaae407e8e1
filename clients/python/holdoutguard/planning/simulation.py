"""Runs the vault's own code on a made-up model with a given score, to see what it would answer."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.measuring import UPPER, Bound, Measurement
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import certifying, tuning
from holdoutguard_core.vault.answers import Charge, Forecast
from holdoutguard_core.vault.gates import Outcome
from holdoutguard_core.vault.risk import Wear, critical_value
from holdoutguard_core.vault.terms import Memory, Terms

Predictions = NDArray[Any]

_FEWEST_ROWS, _MOST_VALUES = 4000, 200_000
_ROWS_OF_RAREST_KIND = 100
_RAREST_CLASS = 1e-4  # which leaves it 20 rows
_LEVELS = 1 << 22
_USUAL_DISAGREEMENT = 0.1


def class_shares(classes: int, positives: float | None) -> Floats:
    if positives is None:
        return np.full(classes, 1 / classes)
    return np.array([1 - positives, positives])


def synthetic_model(
    metric: Metric, loss: float | None, classes: int, positives: float | None
) -> "SyntheticModel":
    """With no `loss`, the model is a mediocre one. Raises InvalidRequest if none scores that."""
    if metric.takes == "values":
        return _Regressor(metric, loss, np.ones(1))
    if metric.definition.counts_errors and metric.takes in ("labels", "texts"):
        return _Classifier(metric, loss, class_shares(2, None))  # the classes make no difference
    if positives is not None and min(positives, 1 - positives) < _RAREST_CLASS * 0.999:
        raise InvalidRequest(
            f"{metric.name} cannot be planned for a class that is rarer than {_RAREST_CLASS:g}. "
            "Plan with that share as `positives`, and add rows in proportion."
        )
    kind = _Classifier if metric.takes == "labels" else _Scorer
    return kind(metric, loss, class_shares(classes, positives))


class SyntheticModel(ABC):
    """A family of models, which get worse as their `badness` goes from 0 to 1."""

    labels: Labels

    def __init__(self, metric: Metric, loss: float | None, shares: Floats) -> None:
        self._metric, self._shares = metric, shares
        rows = min(_ROWS_OF_RAREST_KIND / self._rarest_kind(loss), self._most_rows)
        counts = np.maximum(np.round(shares * max(rows, _FEWEST_ROWS)), 2).astype(int)
        # Luck is spread evenly within each class, so that few rows are typical.
        self._rng = np.random.default_rng(0)
        order = self._rng.permutation(counts.sum())
        self._luck = np.concatenate([(np.arange(n) + 0.5) / n for n in counts])[order]
        self._codes: NDArray[Any] = np.repeat(np.arange(len(shares)), counts)[order]
        self.labels = Labels(self._label_values())
        summary = LabelSummary(len(order), len(order), len(shares), limits.LABEL_MAGNITUDE)
        # A bias says nothing of a model's noise, so `loss` is then its mean absolute error.
        is_signed = metric.definition.signed
        ranked_by = Metric("mae") if is_signed else metric
        self._scorer = scorer_for(scale_for(ranked_by, summary), self.labels)
        self._badness = self._mediocre if loss is None else self._badness_for(loss)
        self.model = self._predict(self._badness)
        self.loss = 0.0 if is_signed else self._scorer.loss(self.model) if loss is None else loss

    def bound(self, rows: float, cap: float | None, rival: Predictions | None = None) -> Bound:
        """On the loss, or its excess over a `rival`'s, as if there were so many `rows`."""
        models = [self.model] if rival is None else [self.model, rival]
        classes = len(self._shares) * (self._metric.takes != "values")
        measured = Measurement(self._metric, self.labels, classes, models, cap)
        return measured.bound(units=math.ceil(rows))

    def spread(self, rival: Predictions | None = None) -> float:
        """The standard error on one row."""
        return self.bound(1, None, rival).standard_error

    @property
    def usual_disagreement(self) -> float:
        return _USUAL_DISAGREEMENT

    @abstractmethod
    def rival(self, disagreement: float) -> Predictions:
        """A model that is just as good, but errs elsewhere."""

    @abstractmethod
    def _predict(self, badness: float) -> Predictions: ...

    _mediocre = 0.5
    _most_rows: float = _MOST_VALUES

    def _rarest_kind(self, loss: float | None) -> float:
        return float(self._shares.min())

    def _label_values(self) -> NDArray[Any]:
        return self._codes.astype(bool) if len(self._shares) == 2 else self._codes

    def _badness_for(self, loss: float) -> float:
        def loss_at(level: int) -> float:
            return self._scorer.loss(self._predict(level / _LEVELS))

        if loss > (worst := loss_at(_LEVELS)) * 1.001:
            raise InvalidRequest(
                f"Guessing beats {self._metric.name} {self._metric.from_loss(loss):g} here. Give "
                f"the `value` that you expect of a model: {self._metric.from_loss(worst):.3g} or "
                "better."
            )
        return bisect_left(range(_LEVELS), loss * (1 - 1e-9), key=loss_at) / _LEVELS


class _Classifier(SyntheticModel):
    """Each class loses as many rows to the next, so each is predicted as often as it occurs."""

    @property
    def usual_disagreement(self) -> float:
        return min(_USUAL_DISAGREEMENT, float(f"{self._error:.2g}") or 1)

    def rival(self, disagreement: float) -> Predictions:
        most = 2 * self._error * (1 if self._badness <= 0.5 else 1 / self._badness - 1)
        if disagreement > most * 1.001:
            raise InvalidRequest(
                f"Two models with this `value` disagree on at most {most:.2g} of the rows. "
                "Give a smaller `disagreement`."
            )
        return self._predict(self._badness, disagreement / 2 / len(self._shares))

    @property
    def _error(self) -> float:
        return float(np.mean(self.model != self.labels.values))

    def _rarest_kind(self, loss: float | None) -> float:
        return super()._rarest_kind(loss) * min(loss or 1, 1)

    def _predict(self, badness: float, start: float = 0.0) -> Predictions:
        place = self._luck * self._shares[self._codes] - start
        wrong = (place >= 0) & (place < badness * self._shares.min())
        return np.asarray((self._codes + wrong) % len(self._shares), self.labels.values.dtype)


class _Noisy(SyntheticModel):
    """Its noise is normal. A rival's correlates with that by 1 - `disagreement`."""

    def rival(self, disagreement: float) -> Predictions:
        own = math.sqrt(1 - (1 - disagreement) ** 2) * self._rng.permutation(self._noise)
        return self._from_noise(self._badness, (1 - disagreement) * self._noise + own)

    @cached_property
    def _noise(self) -> Floats:
        if len(self._shares) > 2:
            return self._rng.normal(size=(len(self._luck), len(self._shares)))
        return np.array(list(map(NormalDist().inv_cdf, self._luck.tolist())))

    def _predict(self, badness: float) -> Predictions:
        return self._from_noise(badness, self._noise)

    @abstractmethod
    def _from_noise(self, badness: float, noise: Floats) -> Predictions: ...


class _Scorer(_Noisy):
    """A row's own class scores higher by `skill`. Above 0, its probabilities are calibrated."""

    _mediocre = 0.45

    @property
    def _most_rows(self) -> float:  # type: ignore[override]
        return _MOST_VALUES / (len(self._shares) - 1)

    def _from_noise(self, badness: float, noise: Floats) -> Predictions:
        skill, priors = 10 - 20 * badness, np.log(self._shares)
        certainty = abs(skill) if self._metric.takes == "probabilities" else 1.0
        if noise.ndim == 1:
            logits = certainty * (skill * (self._codes - 0.5) + noise) + priors[1] - priors[0]
            return np.asarray(1 / (1 + np.exp(-logits)))
        own = self._codes[:, None] == np.arange(len(priors))
        odds = np.exp(certainty * (skill * own + noise))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class _Regressor(_Noisy):
    """Its targets are normal, with a variance of 1, and far from 0 for the sake of MAPE."""

    _mediocre = 0.197  # an R² of about a half

    def _label_values(self) -> NDArray[Any]:
        return np.asarray(100 + self._rng.permutation(self._noise))

    def _from_noise(self, badness: float, noise: Floats) -> Predictions:
        return np.asarray(self.labels.values + 10 ** (50 * badness - 10) * noise)


POWER = 0.8
"""How often a gate passes a gain that it is said to detect."""

# What earlier answers are taken to be. Of nightly retrains, one in thirty misses its forecast, and
# a third are better; each pair is a gate's chance as the search rows put it, and its outcome.
_MISSES_EVERY = 30
_NIGHTS = [(0.004, False), (0.5, True), (0.03, False), (0.004, False), (0.97, True), (0.03, False)]
_HINT_DRIFT = codes.to_amount(1.5)  # real models differ, so each hint costs more than a repeat's
_SIMULATED = 120


class Simulation:
    """A holdout that answers on `terms`, and keeps count of what it `spent` of the budget."""

    def __init__(self, terms: Terms, model: SyntheticModel) -> None:
        self.terms, self.spent, self._model = terms, 0, model
        self._gate_memory, self._bound = Memory(), model.bound(terms.rows, terms.chosen_cap)

    def certify(self, count: int) -> None:
        search = self._bound if self.terms.has_vault else None
        hints = tuning.hints_from(self.terms, self._bound)
        drift = _HINT_DRIFT * (1 if self.terms.counted_rows else len(hints))

        def charge_of(terms: Terms, index: int) -> Charge:
            usual = tuning.usual_stand_chance(terms)
            if usual and (index + 1) % _MISSES_EVERY:
                charge = Forecast(hints).read(terms).charge
                return charge._replace(cost=charge.cost + drift)
            # A model whose forecast falls costs what a window does, and the fall on top.
            fresh = replace(terms, memory=replace(terms.memory, windows=0))
            charge = certifying.certify(fresh, self._bound, search, 0.0).read(fresh).charge
            fall, memory = codes.price(1 - usual), terms.memory
            memory = replace(charge.memory, gap=0.0, checks=memory.checks + bool(usual))
            return Charge(charge.cost + fall, charge.vault_cost + fall, 0, memory)

        self.terms = self._after(self.terms, charge_of, count, is_numbered=True)

    def gate(self, count: int) -> None:
        def charge_of(terms: Terms, index: int) -> Charge:
            chance, passed = _NIGHTS[index % len(_NIGHTS)]
            return Outcome(chance if terms.has_vault else None, passed).charge(terms.memory)

        before = replace(self.terms, memory=self._gate_memory)
        after = self._after(before, charge_of, count, is_numbered=False)
        self._gate_memory, self.terms = after.memory, replace(self.terms, wear=after.wear)

    def next_reaches(self) -> tuple[float, float]:
        """How far the next certificate's interval would reach below and above its loss."""
        terms = replace(self.terms, memory=replace(self.terms.memory, gap=0.0))
        return tuning.next_reaches(terms, tuning.hints_from(terms, self._bound))

    def next_detectable_gain(self, rival: Predictions) -> float:
        """The true gain over such a baseline that the next gate would pass, with `POWER`."""
        bound = self._model.bound(self.terms.rows, self.terms.chosen_cap, rival)
        chance = Outcome(0.5 if self.terms.has_vault else None).pass_chance(self._gate_memory)
        end = bound.limit(UPPER, critical_value(self.terms.wear.gate_nats(chance)))
        if end >= replace(self.terms, paired=True).extremes[1]:
            return math.inf
        return end - bound.value + NormalDist().inv_cdf(POWER) * bound.standard_error

    def _after(
        self, terms: Terms, charge_of: Callable[[Terms, int], Charge], count: int, is_numbered: bool
    ) -> Terms:
        """Prices soon settle, so the later half of a long simulation stands for all the rest."""
        for index in range(min(count, _SIMULATED)):
            charge, half, wear = charge_of(terms, index), _SIMULATED // 2, terms.wear
            times = 1 if index < half else len(range(index, count, half))
            self.spent += charge.cost * times
            wear = Wear(
                wear.certificates + times * is_numbered, wear.amount + charge.vault_cost * times
            )
            terms = replace(terms, wear=wear, memory=charge.memory)
        return terms
