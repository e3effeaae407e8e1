"""A holdout that answers certificates and gates in process, by the service's own code.

Thousands of them take seconds, which simulations need.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from holdoutguard_core.description import Description
from holdoutguard_core.labels import Labels
from holdoutguard_core.log.entries.vault import Certificate, Gate
from holdoutguard_core.metrics import SCORERS
from holdoutguard_core.metrics.measuring import Measurement
from holdoutguard_core.metrics.metric import METRICS, Metric, choose_metric
from holdoutguard_core.vault import answers, certifying, gates
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Memory, Terms

_PARAMETERS = {
    "cost": {"matrix": [[0, 1], [8, 0]]},
    "pinball": {"quantile": 0.9},
    "top_k_error": {"k": 1},
}
EVERY_METRIC = [Metric(name, **_PARAMETERS.get(name, {})) for name in SCORERS]
EVERY_METRIC += [Metric("f1", threshold=0.4), Metric("precision", top=0.3)]
RANKING_METRICS = [
    each for each in EVERY_METRIC if not (each.definition.signed or "k" in each.parameters)
]
"""Those that can compare models on two classes, or on numbers."""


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
            rows=len(labels),
            vault_rows=len(self.vault.values) if vault else 0,
            effective_rows=_effective(self.search),
            vault_effective_rows=_effective(self.vault) if vault else 0,
            loss_cap=10.0 if classes else float(np.ptp(labels)),
            weighted=weights is not None,
            groups=0 if groups is None else everything.units,
        )
        self.rng, self.memories, self.wear, self.spent = rng, {}, Wear(), 0

    def terms(self, metric="error", paired=False, cap=None, **settings):
        terms = Terms.asked(self.description, choose_metric(metric, self.description), paired, cap)
        memory = self.memories.get(terms.series, Memory())
        return replace(terms, **{"wear": self.wear, "memory": memory, **settings})

    def bounds(self, terms, predictions, baseline=None):
        """On the vault, and on the search rows if there are any."""
        models = [predictions] if baseline is None else [predictions, baseline]

        def on(labels, rows):
            classes, taken = len(self.description.classes), [each[rows] for each in models]
            measured = Measurement(terms.metric, labels, classes, taken, terms.chosen_cap)
            return measured.bound(units=self.vault.units)

        if self.mask is None:
            return on(self.vault, slice(None)), None
        on_vault, on_search = on(self.vault, ~self.mask), on(self.search, self.mask)
        on_vault.allow_for(on_search)
        return on_vault, on_search

    def certify(self, predictions, metric="error", baseline=None, cap=None, **settings):
        """None if its `margin` is out of reach."""
        terms = self.terms(metric, baseline is not None, cap, **settings)
        bounds = self.bounds(terms, predictions, baseline)
        answer = certifying.certify(terms, *bounds, self.rng.random())
        if isinstance(answer, answers.OutOfReach):
            return None
        issued = self._pay(Certificate, terms, answer.disclosed())
        for name, missing in (("value", np.nan), ("low", -np.inf), ("high", np.inf)):
            if getattr(issued, name) is None:
                setattr(issued, name, missing)
        issued.answer = answer
        return issued

    def gate(self, predictions, metric="error", baseline=None, limit=0.0, cap=None):
        terms = self.terms(metric, baseline is not None, cap)
        bounds = self.bounds(terms, predictions, baseline)
        return self._pay(Gate, terms, vars(gates.gate(terms, *bounds, terms.to_loss(limit))))

    def _pay(self, kind, terms, disclosed):
        fields, charge = kind.fields(terms, disclosed)
        self.memories[terms.series], self.spent = charge.memory, self.spent + charge.cost
        wear = self.wear
        self.wear = Wear(wear.certificates + kind.is_numbered, wear.amount + charge.vault_cost)
        return SimpleNamespace(**fields)


def terms_for(metric, rows, vault=2 / 3, **settings):
    classes = 0 if METRICS[metric].task == "regression" else 2
    holdout = LocalHoldout(np.arange(rows) % 2.0, classes, np.random.default_rng(0), vault=vault)
    return holdout.terms(metric, **settings)


class NormalBound:
    """A known bound. It notes each z that it is `asked`, and the end `given`."""

    def __init__(self, value, standard_error, skew=1.0, worst_row=None):
        self.value, self.standard_error, self.worst_row = value, standard_error, worst_row
        self.skew, self.asked, self.given = skew, [], []

    def limit(self, side, z):
        self.asked.append(z)
        self.given.append(self.value + side * z * self.standard_error * self.skew**side)
        return self.given[-1]


def _effective(labels):
    return float(labels.units / np.mean(labels.unit_weights**2))
