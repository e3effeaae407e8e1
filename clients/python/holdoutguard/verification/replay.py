"""Rebuilds a ledger from its log, an entry at a time, and notes where the two part."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.log.checkpoints import Checkpoint, Transcript
from holdoutguard_core.log.entries import KINDS
from holdoutguard_core.log.entries.base import Details, Discrepancy, History
from holdoutguard_core.log.entries.sealing import Seal
from holdoutguard_core.pricing.codes import to_amount, to_bits

_MOST_PROBLEMS = 20


class Replay:
    """Its memory grows with the number of runs and tokens, not with the log.

    The entries before number `upgrade` are checked against that entry, and are not repriced.
    """

    def __init__(
        self, ledger: str, description: Details, earlier: Iterable[Checkpoint], upgrade: int
    ) -> None:
        described = Description.parse(description) if description else Description(ledger, "", "")
        described = replace(described, **described.first_edition or {})
        self.transcript, self._history = Transcript(ledger, description), History(described)
        self.entries = self.repriced = self._answers = 0
        self.problems: list[str] = []
        self.restorations: list[str] = []
        self._earlier = set(earlier)
        self._marks = {checkpoint.entries for checkpoint in self._earlier}
        self._sequence = self._spent = self._total = self._unlisted = 0
        self._retired, self._upgrade = False, upgrade
        self.before_upgrade = self._stated_vault_cost = self._stated_certificates = 0
        self._sums: dict[str, Counter[str]] = {"token": Counter(), "run": Counter()}

    def add(self, entry: Details) -> None:
        if entry["sequence"] == self._upgrade:
            self._check_upgrade(entry)
        self.entries += 1
        self.transcript.add(entry)
        if self.entries in self._marks:
            self._compare_checkpoints()
        cost, spent, total = (to_amount(entry[name]) for name in ("cost", "spent", "total"))
        if entry["sequence"] < self._upgrade:
            self._take_as_stated(entry, cost)
        else:
            self._reprice(entry, cost)
        self._follow_balance(entry, cost, spent, total)
        self._sequence, self._spent, self._total = entry["sequence"], spent, total
        self._retired |= entry["kind"] in ("retire", "closing")
        if entry["kind"] in ("restore", "loss") or "restored_from" in entry["details"]:
            self.restorations.append(entry["time"])
        self._answers += entry["answers"]
        self._sums["token"][entry["token_id"]] += cost
        if entry["run"]:
            self._sums["run"][entry["run"]] += cost

    def _take_as_stated(self, entry: Details, cost: int) -> None:
        self.repriced += cost
        self.before_upgrade += 1
        self._stated_vault_cost += to_amount(entry["details"].get("vault_cost_bits", 0))
        self._stated_certificates += entry["kind"] in ("certificate", "gate")

    def _check_upgrade(self, entry: Details) -> None:
        details = entry["details"]
        if details.get("checkpoint") != str(self.transcript.checkpoint()):
            self._fault(entry, "the entries before it have changed since the upgrade")
        if (
            to_amount(details.get("vault_spent", 0)) < self._stated_vault_cost
            or to_amount(details.get("vault_paid", 0)) > self._spent
            or details.get("certificates", 0) < self._stated_certificates
        ):
            self._fault(entry, "its totals are not those of the entries before it")

    def _reprice(self, entry: Details, cost: int) -> None:
        try:
            price = self._price(entry)
        except Discrepancy as discrepancy:
            self._fault(entry, str(discrepancy))
            price = cost
        if price != cost:
            self._fault(entry, f"it was charged {entry['cost']}, and costs {to_bits(price)}")
        self.repriced += price

    def _price(self, entry: Details) -> int:
        if entry["kind"] not in KINDS:
            raise Discrepancy("this release does not know that kind. Upgrade holdoutguard here")
        self._history.spent = self._spent
        try:
            return KINDS[entry["kind"]](entry["details"], entry["run"]).price(self._history)
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise Discrepancy(f"its details cannot be priced ({error!r:.80})") from None

    def _follow_balance(self, entry: Details, cost: int, spent: int, total: int) -> None:
        if entry["sequence"] != self._sequence + 1:
            self._fault(entry, f"it follows entry {self._sequence:,}, so entries were removed")
        elif spent != self._spent + cost:
            self._fault(entry, f"its balance should be {to_bits(self._spent + cost)}")
        if total != self._total and self.entries > 1 and not self._records_new_budget(entry):
            self._fault(entry, f"the budget went to {entry['total']} with no entry that says so")
        if cost and spent > total:
            self._fault(entry, "it overdraws the budget")
        if self._retired and (cost or entry["answers"]) and entry["kind"] != "recount":
            self._fault(entry, "it was answered after retirement")

    def _records_new_budget(self, entry: Details) -> bool:
        change = entry["details"].get("before"), entry["details"].get("after")
        sets_budget = entry["kind"] in ("budget", "loss", "recount", "refresh", "closing")
        return sets_budget and change == (to_bits(self._total), entry["total"])

    def _compare_checkpoints(self) -> None:
        now = self.transcript.checkpoint()
        if any(each.entries == now.entries and each != now for each in self._earlier):
            self.problems.insert(
                0,
                f"History was changed: the first {now.entries:,} entries are not those of the "
                "checkpoint. Restoring a backup and going on from it does that.",
            )

    def compare_account(self, description: Details) -> None:
        budget = description["budget"]
        pairs = {
            "entries": (description["entries"], self.entries),
            f"{budget['unit']} spent": (budget["spent"], to_bits(self.repriced)),
            f"{budget['unit']} of budget": (budget["total"], to_bits(self._total)),
            "answers": (description["answers"], self._answers),
            "certificates": (description["certificates"], self._history.certificates),
        }
        if budget["vault_bits"] is not None:
            self._history.spent = self.repriced
            pairs["vault bits"] = budget["vault_bits"], to_bits(self._history.vault_amount)
        if description["edition"] > 1:
            for fact, logged in Seal.facts(self._history.description).items():
                if description[fact] != logged:
                    self.problems.append(f"The description's {fact} is not the last refresh's.")
        for what, (stated, replayed) in pairs.items():
            if stated != replayed:
                self.problems.append(
                    f"The account has {stated:,} {what}, and the log {replayed:,}."
                )

    def compare_sums(self, by: str, before: Counter[str], after: Counter[str]) -> None:
        """The log's sums lie between the running sums that were read before it and after."""
        replayed = self._sums[by]
        for name in sorted({*replayed, *before}):
            # One that overtakes others while the pages are read can be on none of them.
            overtook = name not in after and len(after) >= limits.PAGE_ENTRIES
            least, most = sorted((before[name], after[name]))
            if not (overtook or least <= replayed[name] <= most):
                self._note(
                    f"The total of {by} {name!r} is {to_bits(before[name])}, "
                    f"and its entries add up to {to_bits(replayed[name])}."
                )

    def finish(self) -> None:
        if (longest := max(self._marks, default=0)) > self.entries:
            self.problems.insert(
                0,
                f"History was cut: the checkpoint covers {longest:,} entries, and the log has "
                f"{self.entries:,}. Restoring a backup does that.",
            )
        if self._unlisted:
            self.problems.append(f"...and {self._unlisted:,} more.")

    def _fault(self, entry: Details, reason: str) -> None:
        self._note(f"Entry {entry['sequence']:,} ({entry['kind']!r:.40}): {reason}.")

    def _note(self, problem: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(problem)
        else:
            self._unlisted += 1
