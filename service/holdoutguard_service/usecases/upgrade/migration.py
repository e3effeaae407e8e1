"""Brings a store of format 1 or 2 to the current format, at a start or after a restore.

Each ledger is upgraded by one commit, which adds its `upgrade` entry and sets its format. That
commit goes ahead only if the ledger is still as it was read. So an interrupted upgrade goes on at
the next start, and two replicas may upgrade at once.
"""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import orjson

from holdoutguard_core import limits, wire
from holdoutguard_core.description import Description
from holdoutguard_core.errors import ConfigurationError
from holdoutguard_core.log.checkpoints import Transcript
from holdoutguard_core.log.entries import admin
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_service.analyses.tables.single_rows import protect
from holdoutguard_service.analyses.tables.variables import Variables
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger import changes, vault_memory
from holdoutguard_service.store.ledger.changes import Change, Write
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.store.ledger.records import Entry, Snapshot
from holdoutguard_service.store.recovery.lost_spending import Loss, LostSpending, unchanged
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.keys import SERVICE, Part
from holdoutguard_service.usecases.admin.audit import describe_entry
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.standing.past import day_of
from holdoutguard_service.usecases.upgrade import links, old_entries

Step = Callable[[Service, str, Snapshot, Change], None]
"""Adds its effects and details to a ledger's upgrade. Any other write must be safe to repeat."""

_TIME = r"(\d\S*(?: \d\S*)?)"
_CUT_IN_TIME = re.compile(rf"The holdout runs from (.+?) {_TIME} to {_TIME}, in [\d,]+ blocks")
_SEALED_BEFORE = (
    "Its labels had been sealed before, under a release that did not count what was spent there. "
    "Certificates from that release may be too narrow."
)
_RESTORED = (
    "On {} it was restored from a backup, under a release that counted nothing as lost. Later "
    "certificates from that release may be too narrow."
)


def upgrade(service: Service) -> int:
    """Returns how many ledgers it upgraded. Without the sealing key it raises ConfigurationError.

    It reads every ledger, which counts whatever that has lost. The service's own goes first, so
    that an earlier release refuses the whole store.
    """
    upgraded = 0
    for ledger in (SERVICE, *service.registry.holdouts()):
        count_old_restores(service, ledger)
        while (snapshot := service.ledgers.snapshot(ledger)) and snapshot.format < FORMAT:
            _require_key(service)
            effects = [unchanged(snapshot.account), changes.set_account("format", FORMAT)]
            change = Change(admin.Upgrade, {"from": snapshot.format, "to": FORMAT}, effects)
            for step in _STEPS if ledger != SERVICE else [_fix_log]:
                step(service, ledger, snapshot, change)
            upgraded += service.ledgers.commit_as_operator(ledger, change)
    links.link_earlier(service)
    return upgraded


def count_old_restores(service: Service, ledger: str) -> None:
    """Format 1 cut the budget at a restore, and counted nothing as lost."""
    read = Ledgers(service.backend).snapshot  # which, unlike the service's, counts no loss itself
    while (snapshot := read(ledger)) and snapshot.format == 1 and not snapshot.account.retired:
        cuts = _budget_cuts(service, ledger)
        if snapshot.account.losses or not cuts:
            return
        losses, last = LostSpending(service.ledgers, ledger, snapshot), cuts[-1]
        certified = service.log.tagged(ledger, "kind:certificate")
        kept = admin.Lost(
            last.spent, last.spent, sum(e.sequence < last.sequence for e in certified)
        )
        lost = losses.most(sum(to_amount(cut.details["before"]) - cut.total for cut in cuts))
        loss = Loss(last.time_ms, kept, lost, kept.amount, "it was restored from a backup")
        service.ledgers.commit_as_operator(ledger, losses.change(admin.Loss, loss))


def _require_key(service: Service) -> None:
    try:
        service.own_cipher()
    except ConfigurationError:
        raise ConfigurationError(
            "The stored data is from an earlier release, and upgrading it needs the sealing key "
            "that it was sealed with. Put that key back, and start again. Nothing was changed."
        ) from None


def _fix_log(service: Service, ledger: str, snapshot: Snapshot, change: Change) -> None:
    """Note the checkpoint of the entries so far, and all of them that later prices depend on."""
    record, account, details = service.ledgers.record(ledger), snapshot.account, change.details
    facts = {} if ledger == SERVICE else record.public
    whole, without_name = Transcript(ledger, facts), Transcript(ledger, facts)
    has_name = any(map(old_entries.names_another_holdout, service.log.tagged(ledger, "kind:seal")))
    for entry in service.log.entries(ledger, LogFilter(limit=limits.PAGE_ENTRIES)):
        whole.add(describe_entry(entry, record.unit))
        if has_name:
            without_name.add(describe_entry(old_entries.without_other_name(entry), record.unit))
        if entry.kind == "inherit":
            details["inherited"] = entry.details
        elif "lost" in entry.details:
            details["loss"] = entry.details
        elif record.task == "table" and "alpha" in entry.details:
            details.setdefault("paid", []).append([entry.kind, entry.details["id"]])
    details |= {
        "checkpoint": str(whole.checkpoint()),
        "vault_spent": to_bits(account.vault_spent),
        "vault_paid": to_bits(account.vault_paid),
        "certificates": account.certificates,
    }
    # What format 1 did not count, for whoever reads its certificates.
    details["doubts"] = [_RESTORED.format(day_of(cut)) for cut in _budget_cuts(service, ledger)]
    if has_name:
        details["doubts"].insert(0, _SEALED_BEFORE)
        details["checkpoint_without_name"] = str(without_name.checkpoint())


def _forget_forecasts(service: Service, ledger: str, snapshot: Snapshot, change: Change) -> None:
    """What format 2 remembered of earlier certificates means nothing to today's pricing."""
    names = service.backend.read(ledger, "HKEYS", Part.ACCOUNT)
    if remembered := tuple(each for each in names if each.startswith(b"memory ")):
        change.effects.append(Write("HDEL", Part.ACCOUNT, remembered))


def _carry_runs(service: Service, ledger: str, snapshot: Snapshot, change: Change) -> None:
    """Log the public state of each open run, from which `verify` prices its later answers."""
    runs = {}
    for name in service.ledgers.documents(ledger):
        public = service.backend.read(ledger, "HGET", keys.document(name), "public")
        if public and name.startswith("run:"):
            carried = carry_on(service.ledgers.record(ledger), orjson.loads(public))
            runs[name.removeprefix("run:")] = carried
            stored = "public", orjson.dumps(carried)
            change.effects.append(Write("HSET", keys.document(name), stored))
    change.effects += vault_memory.reset_answer_counts()
    change.details["runs"] = runs


def _recover_recipe(service: Service, ledger: str, snapshot: Snapshot, change: Change) -> None:
    """Format 2's `split --time` recorded its cut only in the note. A later split must know it."""
    record = service.ledgers.record(ledger)
    if record.features_digest and (cut := _CUT_IN_TIME.search(record.note or "")):
        record = replace(record, recipe={"time": cut[1]}, period=[cut[2], cut[3]])
        change.effects.append(changes.set_account("record", orjson.dumps(record.public)))


def _protect_table(service: Service, ledger: str, snapshot: Snapshot, change: Change) -> None:
    """Format 1 stored a table's values as they came, where an extreme one could show."""
    ciphertext = service.ledgers.sealed(ledger, "variables")
    if ciphertext and snapshot.account.wrapped_key:
        cipher = service.keyring.cipher(ledger, snapshot.account.wrapped_key)
        part = wire.decode(cipher.decrypt("variables", ciphertext))
        if "secret" in part:
            return
        stored = Variables(part["names"], part["values"].copy(), part["of_column"])
        variables = protect(stored, cipher.fingerprint(b"noise "))
        frame = wire.encode(
            {each.name: getattr(variables, each.name) for each in fields(variables)}
        )
        protected = cipher.encrypt("variables", b"".join(frame))
        change.effects.append(changes.put_sealed("variables", protected))


_STEPS: list[Step] = [
    _fix_log,
    _forget_forecasts,
    _recover_recipe,
    _protect_table,
    _carry_runs,
    links.carry_inheritance,
]


def _budget_cuts(service: Service, ledger: str) -> list[Entry]:
    changed = service.log.tagged(ledger, "kind:budget")
    return [each for each in changed if "restored_from" in each.details]


def carry_on(record: Description, public: dict[str, Any]) -> dict[str, Any]:
    """The run's new public state, from which `verify` prices its later answers.

    Its encrypted state stays as it is. The holdout's answer counts start again at the upgrade, so
    the run gives up the prior that it took from them.
    """
    settings = dict(public["settings"])
    if settings.pop("code", None) is None:
        settings = _missing_from_format_1(record, settings) | settings
    tally = {name: each for name, each in public["tally"].items() if name != "version"}
    settings |= {"parameters": {}, "prior": [0, 0]}
    return public | {"settings": settings, "tally": tally}


def _missing_from_format_1(record: Description, settings: dict[str, Any]) -> dict[str, Any]:
    """The last class was always the positive one, and a cap not the holdout's was chosen."""
    kind, cap = Metric(settings["metric"]).definition, settings["cap"]
    chosen = kind.takes_cap and cap != kind.default_cap(record.summary)
    return {
        "pos_label": record.classes[-1] if kind.has_positive_class else None,
        "chosen_cap": cap if chosen else None,
    }
