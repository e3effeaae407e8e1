"""How precise a holdout's next certificate would be, in the metric of its latest."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from holdoutguard_core.log.entries.vault import terms_of
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.vault import outlook
from holdoutguard_core.vault.outlines import Outline
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Terms
from holdoutguard_core.vault.tuning import count_hint
from holdoutguard_service.store.ledger import vault_memory
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.standing.past import REMEMBERED_HOLDOUTS

_LATEST = LogFilter(("kind:certificate",), newest_first=True, limit=5)

# The margins from which a certificate is too wide to tell most models apart.
_WIDE_RATE, _WIDE_SHARE_OF_LOSS, _WIDE_AT_WORST = 0.05, 0.25, 0.1
# The margin of normal errors' mean size, as a share of it, over that of an error of a half.
_NORMAL_ERRORS = 2.0


@dataclass(frozen=True)
class ExpectedMargin:
    """`margin` is for a model like the latest certified, or else `at_worst`, for any model.

    `coarseness` is the margin as a multiple of one that is too wide. A regression's worst case is
    far off, so it has a likelier `share_of_loss` too.
    """

    margin: float
    metric: str
    coarseness: float
    is_gain: bool = False
    at_worst: bool = False
    share_of_loss: float | None = None


@lru_cache(maxsize=REMEMBERED_HOLDOUTS)
def precision_of(
    service: Service, ledger: str, edition: int, number: int, vault_amount: int, losses: int
) -> ExpectedMargin:
    """Of certificate `number`. With the other counts, that tells when to work it out again."""
    description = service.ledgers.record(ledger)
    usual = Terms(description, METRICS["error"], wear=Wear(number - 1, vault_amount))
    for entry in service.log.page(ledger, _LATEST).entries:
        # A damaged entry is for `verify` to name, and it needs the budget to do so.
        with suppress(LookupError, TypeError, ValueError):
            terms = replace(terms_of(description, entry.details), margin=None, wear=usual.wear)
            memory = vault_memory.read(service.backend, ledger, terms.series)
            if found := _like(usual, replace(terms, memory=memory), entry.details["value"]):
                return found
    return _before_any_certificate(usual)


def _like(usual: Terms, terms: Terms, value: float) -> ExpectedMargin | None:
    """For a model like the series' last, whose value was `value`. None if nothing bounds it."""
    loss = terms.to_loss(value)
    hints = Outline._make(terms.memory.outline) if terms.memory.outline else None
    if terms.counted_rows:
        terms, hints = (
            replace(terms, memory=replace(terms.memory, gap=0.0)),
            count_hint(terms, loss),
        )
    margin = max(outlook.next_reaches(terms, hints)) if hints else math.inf
    if math.isinf(margin):
        return None
    # A margin is narrow enough if it is so on any scale that suits the metric.
    kind, scales = terms.metric.definition, []
    if not (kind.relative and kind.takes_cap):  # a rate, or R²
        scales.append(_WIDE_RATE)
    if terms.is_relative and loss:
        scales.append(_WIDE_SHARE_OF_LOSS * loss)
    coarseness = margin / max(scales) if scales else _before_any_certificate(usual).coarseness
    return ExpectedMargin(margin, terms.metric.name, coarseness, terms.paired)


def _before_any_certificate(terms: Terms) -> ExpectedMargin:
    """No capped loss varies more, as a share of its cap, than an error of a half does."""
    rows = math.ceil(terms.rows)
    as_plain = replace(terms.description, weighted=False, groups=0, vault_rows=0, rows=rows)
    plain = replace(terms, description=as_plain)
    reach = max(outlook.next_reaches(plain, count_hint(plain, 0.5)))
    found = ExpectedMargin(reach, terms.metric.name, reach / _WIDE_AT_WORST, at_worst=True)
    if terms.description.task != "regression":
        return found
    margin, share = reach * terms.description.loss_cap, reach * _NORMAL_ERRORS
    return replace(found, margin=margin, metric="mae", share_of_loss=share)
