"""Seals a holdout: checks the labels, encrypts them, opens a ledger and claims the name."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from holdoutguard_core import certificates, description, limits, wire
from holdoutguard_core.errors import Conflict, InvalidRequest, UnsafeLabels
from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.labels import read_labels
from holdoutguard_core.labels import Labels
from holdoutguard_core.log import entries
from holdoutguard_core.pricing import codes
from holdoutguard_service.analyses import label_leaks
from holdoutguard_service.store import changes
from holdoutguard_service.store.changes import Change
from holdoutguard_service.store.holdout_record import Record
from holdoutguard_service.store.ledgers import Author
from holdoutguard_service.usecases import authentication, holdouts, sealed_data
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact

CHECKS = ("order", "duplicate", "weights")

_OBJECTIONS = {
    "order": "The order of the rows, or of their ids, gives the labels away, as when they are "
    "sorted. Shuffle the rows, features and labels alike, and number them afresh",
    "weights": "The weights give the labels away, as class weights do. Leave them out and use "
    "balanced_accuracy or f1_macro",
    "duplicate": "These labels were sealed before, as {twin!r}, and a second sealing would reset "
    "their budget. Use that holdout or raise its budget",
}


@dataclass(repr=False)
class Sealing:
    """All that is stored at once. `canonical_forms` are the forms by which a twin is recognised."""

    record: Record
    parts: dict[str, dict[str, Any]]
    total: int
    canonical_forms: Iterable[bytes]
    override: Collection[str] = ()
    overridden: list[str] = field(default_factory=list)
    reserve: int = 0
    cost: int = 0
    details: dict[str, Any] = field(default_factory=dict)


def new_id() -> str:
    return f"h-{secrets.token_hex(8)}"


def seal_holdout(session: Session, request: Mapping[str, Any]) -> Reply:
    session.require_service_wide()
    declared, override = request.get("classes"), request.get("override", ())
    labels, classes = read_labels(
        request["labels"], request.get("weights"), request.get("task"), declared
    )
    rows = len(labels.values)
    parts: dict[str, dict[str, Any]] = {
        "labels": {"values": labels.values, "weights": labels.weights}
    }
    by_id = None
    if request.get("ids") is not None:
        keys, by_id = _read_ids(request["ids"], rows)
        parts["ids"] = {"keys": keys}
    columns = read_columns(request.get("attributes") or {}, rows)
    if columns:
        parts["columns"] = {"columns": columns}
    overridden = [_overrule(check, override) for check in _failed_checks(labels, by_id)]

    described = description.describe(
        labels, len(classes), declared=declared is not None, cap=request.get("loss_cap")
    )
    summary = described.summary
    record = Record(
        new_id(),
        request["name"],
        "classification" if classes else "regression",
        rows=rows,
        effective_rows=summary.effective_rows,
        classes=classes,
        loss_cap=summary.loss_cap,
        balance=summary.balance,
        default_budget=described.default_budget,
        has_ids=by_id is not None,
        weighted=labels.weights is not None,
        columns=list(columns),
    )
    budget = request.get("budget_bits")
    sealing = Sealing(
        record,
        parts,
        codes.to_amount(described.default_budget if budget is None else budget),
        label_leaks.canonical_forms(labels.values, by_id),
        override,
        overridden,
        certificates.basic_reserve(summary),
        description.sealing_price(rows, described.telling),
        {"telling": described.telling},
    )
    if sealing.cost > sealing.total:
        raise InvalidRequest(
            f"Describing these labels costs {codes.to_bits(sealing.cost):.1f} bits, as that hinges "
            "on a few rare rows, and the budget is smaller. Seal more rows, merge rare classes, "
            "or set `budget_bits`."
        )
    return seal(session, sealing)


def read_columns(given: Mapping[str, Any], rows: int | None = None) -> dict[str, Column]:
    """Named columns, all of `rows` rows or else as long as the first."""
    limits.check(len(given), limits.COLUMNS, "columns", "Send fewer.")
    columns = {}
    for name, values in given.items():
        limits.check(len(name), limits.TEXT_LENGTH, "characters in a column's name", "Shorten it.")
        column = columns[name] = arrays.to_column(values, f"column {name!r}")
        rows = len(column) if rows is None else rows
        if len(column) != rows:
            problem = f"it has {len(column):,} rows, not {rows:,}. Give each row one value."
            raise arrays.refusal(f"column {name!r}", None, problem)
    return columns


def seal(session: Session, sealing: Sealing) -> Reply:
    """Store `sealing` under its name, and return its description."""
    service, record, began_ms = session.service, sealing.record, session.snapshot.now_ms
    if authentication.HOLDOUT_ID.fullmatch(record.name):
        raise InvalidRequest("That name has the form of a holdout's id. Choose another.")
    fingerprints = [
        sealed_data.cipher(session).fingerprint(canonical_form)
        for canonical_form in sealing.canonical_forms
    ]
    stored = False

    def decide() -> Change:
        nonlocal stored
        holder = service.registry.find(record.name)
        held = holder and service.ledgers.snapshot(holder)
        if held and not held.account.retired:
            raise Conflict(
                f"The name {record.name!r} is taken. Choose another, or retire that holdout."
            )
        twins = {
            fingerprint: service.registry.sealed_as(fingerprint) for fingerprint in fingerprints
        }
        twin = max(twins.values(), default="")
        overridden = sealing.overridden + (
            [_overrule("duplicate", sealing.override, twin)] if twin else []
        )
        details = {
            "id": record.id,
            "name": record.name,
            "overridden": overridden,
            "twin": twin or None,
        }
        if not stored:
            stored = True
            service.registry.abandon_stalled(began_ms)
            service.registry.begin(record.id, began_ms)
            _open_ledger(session, sealing, details)
        return Change(
            entries.sealing.Seal,
            details,
            service.registry.claim(record.id, began_ms, record.name, holder, twins),
        )

    try:
        sealed_id = transact(session, decide)["id"]
    finally:
        if stored:
            service.registry.abandon(record.id, session.grant)
    return holdouts.describe_ledger(service, sealed_id)


def _open_ledger(session: Session, sealing: Sealing, details: dict[str, Any]) -> None:
    service, record = session.service, sealing.record
    service.own_cipher()  # learns of a key rotation that began during the upload
    wrapped_key = service.keyring.new_data_key(record.id)
    cipher = service.keyring.cipher(record.id, wrapped_key)
    effects = changes.open_account(record, wrapped_key, sealing.reserve)
    for name, part in sealing.parts.items():
        pieces = wire.encode(part)
        # What is stored must be readable again, so the limits of a request hold for it too.
        limits.check(len(pieces[0]), limits.JSON_BYTES, "bytes of categories", "Drop free text.")
        limits.check(sum(map(len, pieces)), limits.BODY_BYTES, "bytes to seal", "Seal a sample.")
        effects.append(changes.put_sealed(name, cipher.encrypt(name, b"".join(pieces))))
    details = {**details, "task": record.task, "rows": record.rows, **sealing.details}
    change = Change(entries.sealing.Seal, details, effects, cost=sealing.cost, total=sealing.total)
    service.ledgers.commit(record.id, change, Author(session.grant))


def _read_ids(given: Any, rows: int) -> tuple[ids.Keys, ids.Order]:
    """The ids' keys, and the order that sorts the ids."""
    keys = ids.to_keys(given)
    if len(keys) != rows:
        raise arrays.refusal("ids", None, f"{len(keys):,} for {rows:,} labels. Give each row one.")
    ids.require_distinct(keys)
    items = given.items if isinstance(given, wire.Texts) else given
    if isinstance(items[0], str):
        return keys, np.argsort(np.array(items, np.dtypes.StringDType()), kind="stable")
    return keys, np.argsort(keys)


def _failed_checks(labels: Labels, by_id: ids.Order | None) -> list[str]:
    symbols = label_leaks.symbols(labels.values)
    orders = [symbols] if by_id is None else [symbols, symbols[by_id]]
    failed = ["order"] if any(map(label_leaks.order_gives_away, orders)) else []
    if labels.weights is not None and label_leaks.weights_give_away(symbols, labels.weights):
        failed.append("weights")
    return failed


def _overrule(check: str, override: Collection[str], twin: str = "") -> str:
    """Refuse the sealing, unless the custodian overrides `check`."""
    if check not in override:
        raise UnsafeLabels(
            f"{_OBJECTIONS[check].format(twin=twin)}, or override {check!r}, which is logged.",
            check=check,
        )
    return check
