"""Entries that record what custodians and operators did, and refusals."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from holdoutguard_core.log.entries.base import KINDS, Details, Discrepancy, History, LogEntry
from holdoutguard_core.pricing.codes import LEAST_COST, to_amount, to_bits
from holdoutguard_core.wording import counted


class Oversight(LogEntry):
    """It is logged even in a full log. An `urgent` kind is, even in a full Redis."""

    urgent: ClassVar[bool] = False


class Start(Oversight):
    name = "start"

    def summary(self) -> str:
        return "the service's first start"


class Reset(Oversight):
    name = "reset"
    urgent = True

    def summary(self) -> str:
        return "replaced the admin token"


class Upgrade(Oversight):
    """Fixes the entries before it with a checkpoint, and carries their totals.

    Those entries were priced by an earlier release, so pricing starts again from here.
    """

    name = "upgrade"
    urgent = True

    def summary(self) -> str:
        return f"upgraded the store from format {self.details['from']} to {self.details['to']}"

    def price(self, history: History) -> int:
        details = self.details
        history.charge_vault(to_amount(details["vault_spent"]), to_amount(details["vault_paid"]))
        history.certificates = details["certificates"]
        for kind in KINDS.values():
            kind.resume(history, details)
        return 0


class Restore(Oversight):
    name = "restore"

    def summary(self) -> str:
        claim = "" if self.details.get("frozen", True) else ", stating that nothing happened since"
        return f"restored the backup of {self.details['taken']}{claim}{_aftermath(self.details)}"


class Lost(NamedTuple):
    """Spending: its amount, the part that counts against the vault, and its certificates."""

    amount: int = 0
    vault: int = 0
    certificates: int = 0

    @classmethod
    def most(cls, amount: int, *, certifies: bool) -> Self:
        """The worst that `amount` could have bought."""
        return cls(amount, amount, amount // LEAST_COST) if certifies else cls(amount)

    @classmethod
    def from_details(cls, details: Details) -> Self:
        amount, vault = to_amount(details["lost"]), to_amount(details["lost_vault_bits"])
        return cls(amount, vault, details["lost_certificates"])

    def minus(self, other: "Lost") -> "Lost":
        return Lost._make(mine - theirs for mine, theirs in zip(self, other, strict=True))

    def as_details(self) -> dict[str, Any]:
        return {
            "lost": to_bits(self.amount),
            "lost_vault_bits": to_bits(self.vault),
            "lost_certificates": self.certificates,
        }


@dataclass
class _LatestLoss:
    lost: Lost | None = None


class Loss(Oversight):
    """The store forgot entries. This charges the most that they could have held.

    One that `amends` replaces the figures of the loss before it, and costs the difference.
    """

    name = "loss"
    urgent = True

    def summary(self) -> str:
        details = self.details
        text = "the store was behind what it had answered"
        if "restored_from" in details:
            text = f"restored the backup of {details['restored_from']}"
        if "lost" in details:
            text += f"; {details['lost']:,.6g} {details['unit']} count as lost"
        return text + _aftermath(details)

    def price(self, history: History) -> int:
        details, latest = self.details, history.kept(_LatestLoss)
        if "lost" not in details:  # the service's own log, or a retired holdout's
            return 0
        lost = added = Lost.from_details(details)
        if details["amends"]:
            if latest.lost is None:
                raise Discrepancy("it amends a loss, and the log has none")
            added = lost.minus(latest.lost)
        self._check(lost, added)
        latest.lost = lost
        history.charge_vault(added.vault, added.amount)
        history.certificates += added.certificates
        return added.amount

    @staticmethod
    def resume(history: History, upgrade: Details) -> None:
        if "loss" in upgrade:
            history.kept(_LatestLoss).lost = Lost.from_details(upgrade["loss"])

    def _check(self, lost: Lost, added: Lost) -> None:
        most = Lost.most(lost.amount, certifies=self.details["unit"] == "bits")
        if min(added) < 0 or (any(added) and lost != most):
            raise Discrepancy("it counts less than could have been lost")


class Recount(Loss):
    """A custodian's true figures for the latest loss. Its cost is negative if they are lower."""

    name = "recount"

    def summary(self) -> str:
        details = self.details
        return f"{details['by']} recorded that {details['lost']:,.6g} {details['unit']} were lost"

    def _check(self, lost: Lost, added: Lost) -> None:
        if min(lost) < 0:
            raise Discrepancy("it takes back more than was counted as lost")


def _aftermath(details: Details) -> str:
    vanished, revoked = details.get("gone"), details.get("revoked")
    text = f"; gone: {', '.join(each['name'] for each in vanished)}" if vanished else ""
    return text + (f"; revoked {counted(len(revoked), 'token')} again" if revoked else "")


class Rotation(Oversight):
    name = "rotation"

    def summary(self) -> str:
        return "rotated the sealing key"


class Budget(Oversight):
    name = "budget"

    def summary(self) -> str:
        cause = ", as a backup was restored" if "restored_from" in self.details else ""
        return f"from {self.details['before']:,.10g} to {self.details['after']:,.10g}{cause}"


class Token(Oversight):
    name = "token"

    def summary(self) -> str:
        allowance = self.details["allowance"]
        limited = "" if allowance is None else f", allowance {allowance:g}"
        if (vault := self.details.get("vault_allowance_bits")) is not None:
            limited += f", vault allowance {vault:g}"
        return f"{self.details['role']} token for {self.details['name']}{limited}"


class Revocation(Oversight):
    name = "revocation"
    urgent = True

    def summary(self) -> str:
        return "of " + ", ".join(each["name"] for each in self.details["tokens"])


class Retire(Oversight):
    name = "retire"
    urgent = True

    def summary(self) -> str:
        return "deleted the sealed data"


class Erasure(Oversight):
    name = "erasure"
    urgent = True

    def summary(self) -> str:
        return "Redis has rewritten its files without the deleted labels"


class Refusal(Oversight):
    name = "refusal"

    def summary(self) -> str:
        needed, left = self.details["needed"], self.details["remaining"]
        return f"needed {needed:.4g}, with {left:.4g} left ({self.details['scope']})"
