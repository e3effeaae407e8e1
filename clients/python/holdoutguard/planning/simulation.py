"""Runs the vault's own code on a stand-in model, to see what a holdout would answer."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist, fmean

import numpy as np

from holdoutguard.planning.synthetic_rows import Predictions, StandIn
from holdoutguard_core.labels import Labels
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import certificate_code, certifying, gates
from holdoutguard_core.vault.certificate_code import Layout
from holdoutguard_core.vault.choices import Caps
from holdoutguard_core.vault.measuring import Measurement
from holdoutguard_core.vault.terms import Memory, Terms

POWER = 0.8
"""How often a gate passes a gain that it is said to detect."""

# What earlier answers are taken to be. Of nightly retrains, one in twelve misses its forecast, and
# a third are better; each pair is a gate's chance as the search rows put it, and its outcome.
_MISSES_EVERY = 12
_NIGHTS = [(0.004, False), (0.5, True), (0.03, False), (0.004, False), (0.97, True), (0.03, False)]
_HINT_DRIFT = codes.to_amount(1.5)  # real models differ, so their hints cost more than a repeat's
_REHEARSED = 96
_SHIFTS = (1 / 8, 3 / 8, 5 / 8, 7 / 8)
_REACHES = [1.01**power for power in range(1400)]  # in standard errors

Answer = Callable[[Terms, int], tuple[int, int, Memory]]
"""The answer at this index: its cost to the budget and to the vault, and what is remembered."""


class Rehearsal:
    """A holdout that answers on `terms`, and keeps count of what it `spent` of the budget."""

    def __init__(self, terms: Terms, stand_in: StandIn) -> None:
        self.terms, self.spent, self._stand_in = terms, 0, stand_in
        self._gate_terms = replace(terms, paired=True, memory=Memory())
        self._measured = self._measure(terms, [stand_in.model])

    def certify(self, count: int) -> None:
        if not count:
            return
        window = certifying.certify(replace(self.terms, memory=Memory()), *self._measured, 0.5)
        loss = self._measured[0].bound(Layout(self.terms, window).caps.cap(window.doublings)).value

        def answer(terms: Terms, index: int) -> tuple[int, int, Memory]:
            layout, said = Layout(terms, window), window
            if window.shift is not None:
                said = replace(said, cell=layout.cell(layout.to_axis(loss), window.shift))
            if layout.stand_chance:
                said = replace(said, stands=bool((index + 1) % _MISSES_EVERY))
            reading = certificate_code.read(terms, said)
            centred = replace(reading.memory, gaps=[0.0] * len(reading.memory.gaps))
            drift = _HINT_DRIFT * len(layout.hints()) * terms.has_vault
            return reading.cost + drift, reading.vault_cost, centred

        self.terms = self._after(self.terms, answer, count)

    def gate(self, count: int) -> None:
        terms = self._terms_of_next_gate
        start = Caps.start_above(terms, 0.0) if terms.finds_cap and terms.has_vault else None

        def answer(terms: Terms, index: int) -> tuple[int, int, Memory]:
            chance, passed = _NIGHTS[index % len(_NIGHTS)]
            hint = chance if terms.has_vault else None
            return gates.read(terms, gates.GateDisclosure(start, hint, passed=passed))

        self._gate_terms = after = self._after(terms, answer, count)
        self.terms = replace(self.terms, number=after.number, vault_amount=after.vault_amount)

    def next_reaches(self) -> tuple[float, float]:
        """How far the next certificate's interval would reach below and above its loss."""
        answers = (certifying.certify(self.terms, *self._measured, shift) for shift in _SHIFTS)
        readings = [certificate_code.read(self.terms, said) for said in answers]
        return (
            fmean(each.value - each.low for each in readings),
            fmean(each.high - each.value for each in readings),
        )

    def next_detectable_gain(self, rival: Predictions) -> float:
        """The true gain over such a baseline that the next gate would pass, with `POWER`."""
        terms = self._terms_of_next_gate
        vault, search = self._measure(terms, [self._stand_in.model, rival])
        observed = vault.bound(terms.chosen_cap or max(vault.cap_needed, 1e-50)).value
        error = self._stand_in.spread(rival) / math.sqrt(terms.rows)
        unit = error or 1 / terms.rows

        # To lower the limit by some amount is much the same as to gain that amount.
        def passes(reach: float) -> bool:
            return gates.gate(terms, vault, search, observed + reach * unit, 0.0).passed

        within = [each for each in _REACHES if observed + each * unit < terms.metric.worst_loss]
        found = bisect_left(within, True, key=passes)
        if found == len(within):
            return math.inf
        return within[found] * unit + NormalDist().inv_cdf(POWER) * error

    @property
    def _terms_of_next_gate(self) -> Terms:
        now = self.terms
        return replace(self._gate_terms, number=now.number, vault_amount=now.vault_amount)

    def _after(self, terms: Terms, answer: Answer, count: int) -> Terms:
        """Prices soon settle, so the later half of a long rehearsal stands for all the rest."""
        for index in range(min(count, _REHEARSED)):
            cost, vault_cost, memory = answer(terms, index)
            half = _REHEARSED // 2
            times = 1 if index < half else len(range(index, count, half))
            self.spent += cost * times
            number, amount = terms.number + times, terms.vault_amount + vault_cost * times
            terms = replace(terms, number=number, vault_amount=amount, memory=memory)
        return terms

    def _measure(
        self, terms: Terms, models: list[Predictions]
    ) -> tuple[Measurement, Measurement | None]:
        """The stand-in's rows count as if they were as many as the vault's, and guide it too."""
        labels = self._stand_in.labels
        if terms.description.weighted or terms.description.groups:
            labels = Labels(labels.values, np.ones(labels.units))
        vault = Labels(np.broadcast_to(False, math.ceil(terms.rows)))
        measured = Measurement(terms, labels, models, vault, labels)
        return measured, measured if terms.has_vault else None
