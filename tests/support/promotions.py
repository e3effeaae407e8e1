"""Promotions in process, by the service's own rule and prices."""

from holdoutguard_core.log.entries.vault import Promotion
from holdoutguard_core.vault import promotion
from tests.support.vault import LocalHoldout


class LocalContest(LocalHoldout):
    """Its caller keeps the champion's predictions, and passes them as the baseline."""

    lag = promotion.Lag()

    def promote(self, predictions, baseline, metric="error"):
        terms = self.terms(metric, paired=True)
        decision, lag = promotion.decide(
            terms, *self.bounds(terms, predictions, baseline), self.lag
        )
        self._pay(Promotion, terms, vars(decision))
        if decision.promoted:
            self.lag = lag
        return decision.promoted
