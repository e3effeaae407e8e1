"""The entry of a promotion: a decision on whether a challenger replaces the champion."""

from holdoutguard_core import results
from holdoutguard_core.log.entries.base import Details
from holdoutguard_core.log.entries.vault import Fields, VaultAnswer
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.vault import promotion
from holdoutguard_core.vault.answers import Charge
from holdoutguard_core.vault.terms import Terms


class Promotion(VaultAnswer):
    name = "promotion"
    worst_case = staticmethod(promotion.worst_case)

    def summary(self) -> str:
        details = self.details
        outcome = "promoted" if details["promoted"] else "not promoted"
        against = details["baseline"] and f" over {details['baseline_model'] or 'the baseline'}"
        model = details["model"] or "the model"
        return f"{model} was {outcome}{against or ''}, judged by {results.metric_name(details)}"

    @classmethod
    def series(cls, terms: Terms) -> str:
        return f"{cls.name} {terms.series}"

    @staticmethod
    def read(terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        decision = promotion.Decision(**disclosed)
        fields = {"promoted": decision.promoted, "cap": terms.chosen_cap, "exact": False}
        return fields, decision.charge(terms)


def contest(details: Details) -> str:
    """Answers about the same contest concern the same champion. Error and accuracy are one."""
    metric = Metric.from_log(details)
    return f"{metric.loss} {metric.parameters} {details['pos_label'] if metric.binary_only else ''}"
