"""How precise a holdout's next certificate would be, in the metric of its latest."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from holdoutguard_core.log.entries.vault import terms_of
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.vault import outlook
from holdoutguard_core.vault.certificate_code import Disclosure
from holdoutguard_core.vault.terms import Terms
from holdoutguard_service.store.ledger import vault_memory
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.standing.past import REMEMBERED_HOLDOUTS

_LATEST = LogFilter(("kind:certificate",), newest_first=True, limit=5)
_ENDS = ("low", "value", "high")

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
    service: Service, ledger: str, number: int, vault_amount: int, losses: int
) -> ExpectedMargin:
    """Of answer `number`. With the other counts, that tells when to work it out again."""
    description = service.ledgers.record(ledger)
    usual = Terms(description, METRICS["error"], number=number, vault_amount=vault_amount)
    for entry in service.log.page(ledger, _LATEST).entries:
        # A damaged entry is for `verify` to name, and it needs the budget to do so.
        with suppress(LookupError, TypeError, ValueError):
            if None not in (entry.details[name] for name in _ENDS):
                return _like(service, ledger, usual, entry.details)
    return _before_any_certificate(usual)


def _like(
    service: Service, ledger: str, usual: Terms, certificate: dict[str, Any]
) -> ExpectedMargin:
    then = terms_of(usual.description, certificate)
    memory = vault_memory.read(service.backend, ledger, then.series)
    terms = replace(then, number=usual.number, vault_amount=usual.vault_amount, memory=memory)
    said = Disclosure(**certificate["disclosed"]) if "disclosed" in certificate else None
    ends = sorted(terms.to_loss(certificate[name]) for name in _ENDS)
    margin = outlook.next_margin(terms, then, said, ends)
    if said is None and not terms.exact_rows:
        # Format 1's bounds were far wider, so the status goes by the rows and the rarest class.
        coarseness = _before_any_certificate(usual).coarseness / usual.description.balance**0.5
        return ExpectedMargin(margin, terms.metric.name, coarseness, at_worst=True)
    # A margin is narrow enough if it is so on any scale that suits the metric.
    kind, scales = terms.metric.definition, []
    if not kind.relative or terms.is_unbounded:  # a rate, or R²
        scales.append(_WIDE_RATE)
    if kind.relative and not terms.paired and ends[1]:
        scales.append(_WIDE_SHARE_OF_LOSS * ends[1])
    coarseness = margin / max(scales) if scales else _before_any_certificate(usual).coarseness
    return ExpectedMargin(margin, terms.metric.name, coarseness, terms.paired)


def _before_any_certificate(terms: Terms) -> ExpectedMargin:
    """No capped loss varies more, as a share of its cap, than an error of a half does."""
    reach = outlook.next_error_margin(terms)
    found = ExpectedMargin(reach, terms.metric.name, reach / _WIDE_AT_WORST, at_worst=True)
    if terms.description.task != "regression":
        return found
    margin, share = reach * terms.description.loss_cap, reach * _NORMAL_ERRORS
    return replace(found, margin=margin, metric="mae", share_of_loss=share)
