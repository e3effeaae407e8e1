"""The entries of certificates that are asked for together: reports, and a holdout's closing."""

import string
from collections.abc import Sequence
from dataclasses import replace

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

    is_numbered = True
    read, worst_case = staticmethod(Certificate.read), staticmethod(Certificate.worst_case)

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        details = self.details
        answered = [each for each in details["certificates"] if not each.get("too_small")]
        count = len(answered) + len(details.get("unanswered", ()))
        if details["questions"] != count:
            raise Discrepancy(f"it lists {count} questions, not {details['questions']}")
        shared = {"questions": count, "is_final": isinstance(self, Closing)}
        return [
            (replace(terms_of(description, each), is_segment=_is_segment(each), **shared), each)  # type: ignore[arg-type]
            for each in answered
        ]


def _is_segment(details: Details) -> bool:
    return details["segment"] is not None


class Report(_Together):
    """One by a sealed attribute names its `levels`, or has None if they could not be paid for."""

    name = "report"

    def summary(self) -> str:
        model, scores = self.details["model"], counted(self.details["questions"], "score")
        return f"{model}: {scores}" if model else scores

    def price(self, history: History) -> int:
        details = self.details
        if "levels" not in details:
            return super().price(history)
        listed = [*details["certificates"], *details["unanswered"]]
        if not {each["segment"] for each in listed} <= {None, *(details["levels"] or ())}:
            raise Discrepancy("it names a segment that it did not pay for")
        cost = levels_price(details["levels"])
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

    name = "closing"

    def summary(self) -> str:
        first, *others = results.certificates_in(self.details)
        if not others:
            return results.summary(first)
        return f"final {results.metric_name(first)} of {len(others) + 1} models"

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        return super().questions(all_rows(description) if self.details["all_rows"] else description)

    def price(self, history: History) -> int:
        if self.details["all_rows"] and (history.spent or history.vault_spent):
            raise Discrepancy("it read the search rows, although the holdout had been used")
        return super().price(history)


def all_rows(description: Description) -> Description:
    """The same holdout, if its vault and its search rows answer as one."""
    rows = description.effective_rows + description.vault_effective_rows
    return replace(description, effective_rows=rows, vault_rows=0, vault_effective_rows=0)
