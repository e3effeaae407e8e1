"""The entries of certificates that are asked for together: reports, and a holdout's closing."""

import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from holdoutguard_core import results
from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.base import Details, Discrepancy, History
from holdoutguard_core.log.entries.vault import Certificate, VaultAnswer, terms_of
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault.terms import Terms
from holdoutguard_core.wording import counted

_USUAL_BYTES = frozenset((string.ascii_lowercase + string.digits + " .,[)<>=").encode())
_USUAL, _OTHER, _END_OF_NAME = 0.7 / len(_USUAL_BYTES), 0.15 / 256, 0.15


class _Together(VaultAnswer):
    """Its `questions` share one certificate's risk. Some may have been left `unanswered`."""

    is_numbered, is_final = True, False
    read, worst_case = staticmethod(Certificate.read), staticmethod(Certificate.worst_case)

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        details = self.details
        answered = issued_in(details)
        count = len(answered) + len(details.get("unanswered", ()))
        if details["questions"] != count:
            raise Discrepancy(f"it lists {count} questions, not {details['questions']}")

        def terms(each: Details) -> Terms:
            alone, is_segment = terms_of(description, each), each["segment"] is not None
            return replace(alone, questions=count, is_segment=is_segment, is_final=self.is_final)

        return [(terms(each), each) for each in answered]


def issued_in(details: Details) -> list[dict[str, Any]]:
    """Its certificates, without those that were `too_small` or that an earlier report issued."""
    return [each for each in details["certificates"] if not {"too_small", "repeated"} & each.keys()]


def answers_in(details: Details) -> list[dict[str, Any]]:
    """Those that any entry of the vault's issued, each whole."""
    if "certificates" not in details:
        return [dict(details)]
    return results.certificates_in({**details, "certificates": issued_in(details)})


class _PaidLevels(set[tuple[str, str]]):
    """Each sealed attribute and level that a report has named."""


class Report(_Together):
    """The first by a sealed attribute pays to name its `levels`, or has None if it could not."""

    name = "report"

    def summary(self) -> str:
        model, scores = self.details["model"], counted(len(self.details["certificates"]), "score")
        return f"{model}: {scores}" if model else scores

    def price(self, history: History) -> int:
        details, by, paid = self.details, self.details["by"], history.kept(_PaidLevels)
        paid.update((by, name) for name in details.get("levels") or ())
        named = {each["segment"] for each in (*details["certificates"], *details["unanswered"])}
        if by in history.description.columns and {(by, name) for name in named - {None}} - paid:
            raise Discrepancy("it names a sealed attribute's level that was not paid for")
        cost = levels_price(details["levels"]) if "levels" in details else 0
        history.charge_vault(0, cost)
        return cost + super().price(history)


def levels_price(names: Sequence[str] | None) -> int:
    """A bit says whether they are listed, and one more before each name whether there is another.

    Names are then spelled out, at about 6 bits a letter.
    """
    if names is None:
        return codes.UNIT
    spelled = (byte for name in names for byte in name.encode())
    letters = sum(codes.price(_USUAL if byte in _USUAL_BYTES else _OTHER) for byte in spelled)
    return 2 * codes.UNIT + len(names) * codes.price(_END_OF_NAME / 2) + letters


class Closing(_Together):
    """If the budget could not pay for it, it raised that from `before` to `after`."""

    name, is_final = "closing", True

    def summary(self) -> str:
        first, *others = results.certificates_in(self.details)
        if not others:
            return results.summary(first)
        return f"final {results.metric_name(first)} of {len(others) + 1} models"

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        return super().questions(all_rows(description) if self.details["all_rows"] else description)

    def price(self, history: History) -> int:
        is_used = history.spent or history.vault_spent
        if self.details["all_rows"] and history.description.vault_rows and is_used:
            raise Discrepancy("it read the search rows, although the holdout had been used")
        return super().price(history)


CERTIFYING: tuple[type[VaultAnswer], ...] = (Certificate, Report, Closing)
"""The kinds of entry that issue certificates."""


def all_rows(description: Description) -> Description:
    """The same holdout, if its vault and its search rows answer as one."""
    rows = description.effective_rows + description.vault_effective_rows
    return replace(description, effective_rows=rows, vault_rows=0, vault_effective_rows=0)
