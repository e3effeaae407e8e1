"""A holdout that answers certificates and gates in process, by the service's own code.

Thousands of them take seconds, which simulations need.
"""

from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np

from holdoutguard_core.description import Description
from holdoutguard_core.labels import Labels
from holdoutguard_core.log.entries.vault import Certificate, Gate
from holdoutguard_core.metrics.metric import choose_metric
from holdoutguard_core.pricing.codes import to_amount
from holdoutguard_core.vault import certifying, gates
from holdoutguard_core.vault.measuring import measure
from holdoutguard_core.vault.terms import Memory, Terms


class LocalHoldout:
    """`labels` are class codes or targets. Predictions are as the service has them once checked."""

    def __init__(self, labels, classes, rng, *, vault=2 / 3, weights=None, groups=None):
        values = labels.astype(bool) if classes == 2 else labels
        scaled = None if weights is None else weights / weights.mean()
        everything = Labels(values, scaled, groups)
        self.mask, self.search, self.vault = None, everything, everything
        if vault:
            units = rng.permutation(everything.units) >= vault * everything.units
            self.mask = units if groups is None else units[groups]
            self.search, self.vault = everything.take(self.mask), everything.take(~self.mask)
        self.description = Description(
            "h",
            "local",
            task="classification" if classes else "regression",
            classes=list(range(classes)),
            classes_declared=False,
            rows=len(labels),
            vault_rows=len(self.vault.values) if vault else 0,
            effective_rows=_effective(self.search),
            vault_effective_rows=_effective(self.vault),
            loss_cap=10.0 if classes else float(np.ptp(labels)),
            loss_cap_chosen=False,
            balance=1.0,
            weighted=weights is not None,
            groups=0 if groups is None else everything.units,
        )
        self.rng, self.memories = rng, {}
        self.answers = self.vault_amount = self.spent = 0

    def certify(self, predictions, metric="error", baseline=None, cap=None):
        def disclose(terms, *measured):
            return certifying.certify(terms, *measured, self.rng.random())

        answer = self._answer(Certificate, disclose, predictions, metric, baseline, cap)
        for name, missing in (("value", np.nan), ("low", -np.inf), ("high", np.inf)):
            if getattr(answer, name) is None:
                setattr(answer, name, missing)
        return answer

    def gate(self, predictions, metric="error", baseline=None, limit=0.0, cap=None):
        def disclose(terms, *measured):
            return gates.gate(terms, *measured, terms.to_loss(limit), self.rng.uniform(-1, 1))

        return self._answer(Gate, disclose, predictions, metric, baseline, cap)

    def _answer(self, kind, disclose, predictions, metric, baseline, cap):
        chosen = choose_metric(metric, self.description)
        terms = Terms.asked(self.description, chosen, baseline is not None, cap)
        memory = self.memories.get(terms.series, Memory())
        terms = replace(
            terms, number=self.answers + 1, vault_amount=self.vault_amount, memory=memory
        )
        models = [predictions] if baseline is None else [predictions, baseline]
        guided = self.mask is not None
        measured = measure(terms, models, self.vault, self.search if guided else None, self.mask)
        said = disclose(terms, *measured)
        fields, self.memories[terms.series] = kind.fields(terms, asdict(said))
        cost = to_amount(fields["cost_bits"])
        assert cost <= kind.worst_case(terms, guided=guided)
        self.answers, self.spent = self.answers + 1, self.spent + cost
        self.vault_amount += to_amount(fields["vault_cost_bits"])
        return SimpleNamespace(**fields, said=said)


def _effective(labels):
    return float(labels.units / np.mean(labels.unit_weights**2))
