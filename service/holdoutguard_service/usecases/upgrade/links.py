"""Gives the holdouts and tables of formats 1 and 2 their marks, and links those that share rows.

A live one is marked from its sealed data. Of a retired one, format 2 kept samples of 256 keys, and
format 1 only a fingerprint of all its labels. Every write is safe to repeat.
"""

from typing import Any

import numpy as np
import orjson

from holdoutguard_core import wire
from holdoutguard_core.description import Description
from holdoutguard_core.hashing import Hashes
from holdoutguard_core.pricing.codes import to_amount
from holdoutguard_service.analyses import row_keys
from holdoutguard_service.analyses.row_keys import CERTIFIED, SEARCHED, Integers
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Effect, Write
from holdoutguard_service.store.ledger.records import Snapshot
from holdoutguard_service.store.ledger.registry import Link
from holdoutguard_service.store.redis.keys import SERVICE, key
from holdoutguard_service.store.redis.node_connection import pairs
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.sealing import inheritance, overlap
from holdoutguard_service.usecases.service import Service

_FINGERPRINTS, _SKETCHES = "fingerprints", "sketches"


def carry_inheritance(service: Service, ledger: str, snapshot: Snapshot, change: Change) -> None:
    """Older formats lack `vault_full`. What its own answers cost the budget is an upper bound."""
    account, inherited = snapshot.account, change.details.get("inherited", {})
    vault = to_amount(inherited.get("vault_bits", 0))
    full = max(
        account.vault_paid - account.inherited_spent, account.vault_spent - account.inherited_vault
    )
    change.effects += [
        changes.set_account("vault_full", full),
        changes.set_account("inherited_vault", vault),
    ]


def link_earlier(service: Service) -> None:
    """The fingerprints go last, so an interrupted call goes on next time."""
    names = pairs(service.backend.read(SERVICE, "HGETALL", _FINGERPRINTS))
    if not names:
        return
    holdouts = service.registry.holdouts()
    marked = {batch.split()[0] for batch in service.registry.batches()}
    for ledger, name in holdouts.items():
        _keep_links(service, ledger)
        if ledger not in marked:
            named = [fingerprint for fingerprint, first in names.items() if first == name]
            _write(service, _sampled_marks(service, ledger, named))
    for ledger in holdouts:
        _mark_sealed_rows(service, ledger)
    old = (_SKETCHES, _FINGERPRINTS, *(f"twins:{ledger}" for ledger in holdouts))
    service.backend.call(SERVICE, ("UNLINK", *(key(SERVICE, each) for each in old)), durable=True)


def _keep_links(service: Service, ledger: str) -> None:
    registry, share = service.registry, service.ledgers.record(ledger).vault
    twins = pairs(service.backend.read(SERVICE, "HGETALL", f"twins:{ledger}"))
    for source, stored in twins.items():
        _, same_parts = orjson.loads(stored)
        apart = same_parts and 0 < share <= service.ledgers.record(source).vault
        registry.set_in_account(ledger, "linked", 1)
        _write(service, [registry.put_link(ledger, source, Link(not apart))])


def _sketch(service: Service, ledger: str) -> dict[str, Any]:
    stored = service.backend.read(SERVICE, "HGET", _SKETCHES, ledger)
    return wire.decode(service.own_cipher().decrypt(f"sketch {ledger}", stored)) if stored else {}


def _sampled_marks(service: Service, ledger: str, fingerprints: list[str]) -> list[Effect]:
    """Format 1 kept a fingerprint under a holdout's name, which several may have had."""
    record, sketch = service.ledgers.record(ledger), _sketch(service, ledger)
    samples, is_sealed = dict(sketch.get("samples", {})), bool(_sealed_rows(service, ledger))
    by_kind = {"whole": overlap.whole_marks(sketch.get("fingerprints") or fingerprints)}
    has_keys = "id" in samples or "group" in samples
    for trait, sample in samples.items():
        if trait == "group" or not (is_sealed or (trait == "position" and has_keys)):
            # `split` named each row by a group of one.
            names_rows = trait in ("id", "position") or (trait == "group" and not record.groups)
            by_kind[trait] = _short_marks("row" if names_rows else trait, sample, record)
    return overlap.store_marks(service, ledger, 1, by_kind)


def _short_marks(kind: str, sample: Any, record: Description) -> Hashes:
    """An item was a hash's high half, then a label's symbol, then the lot that decided its part."""
    hashes = (sample.view(np.uint64) ^ row_keys.salt_of(kind)) & ~row_keys.LOW_HALF
    parts = _parts(sample.astype(np.uint16) >= record.vault * (1 << 16), record)
    return row_keys.to_marks(hashes, (sample >> 16) % row_keys.TAGS, parts)


def _mark_sealed_rows(service: Service, ledger: str) -> None:
    if sealed := _sealed_rows(service, ledger):
        identity, parts = sealed
        finder = overlap.OverlapFinder(service, identity, ledger)
        known = {ledger, *service.registry.links(ledger)}
        found = {other: each for other, each in finder.find().items() if other not in known}
        if found:
            service.registry.set_in_account(ledger, "linked", 1)
        links = inheritance.link(service, service.ledgers.record(ledger), found, parts)
        _write(service, [*links, *finder.remember(1, parts)])


def _sealed_rows(service: Service, ledger: str) -> tuple[row_keys.Identity, Integers] | None:
    """None if it is retired, or if its samples know its rows better than what is sealed."""
    snapshot, record = service.ledgers.snapshot(ledger), service.ledgers.record(ledger)
    sampled = _sketch(service, ledger).get("samples", {})
    if "table row" in sampled or ("group" in sampled and not record.has_ids):
        return None

    def part(name: str) -> dict[str, Any]:
        frame = snapshot and sealed_data.frame(service, ledger, snapshot.account, name)
        return wire.decode(frame) if frame else {}

    if table := part("variables"):
        columns = dict(zip(table["names"], table["values"], strict=True))
        whole = np.sort(table["values"], axis=1).tobytes()
        return row_keys.of_table(columns, whole), np.empty(0, np.uint8)
    if not (search := part("labels")):
        return None
    mask = part("search_mask").get("mask", np.ones(record.rows, bool))
    values = np.empty(record.rows, search["values"].dtype)
    values[mask], values[~mask] = search["values"], part("vault").get("values", [])
    return row_keys.of_holdout(values, part("ids").get("keys"), None, None), _parts(mask, record)


def _parts(is_search_row: Any, record: Description) -> Integers:
    parts = np.where(is_search_row, SEARCHED, CERTIFIED)
    return parts if record.vault_rows else parts | SEARCHED | CERTIFIED


def _write(service: Service, effects: list[Effect]) -> None:
    writes = (each for each in effects if isinstance(each, Write))
    if commands := [(each.command, key(SERVICE, each.part), *each.arguments) for each in writes]:
        service.backend.call(SERVICE, *commands, durable=True)
