"""Seals a holdout: checks the labels, encrypts them, opens a ledger and claims the name."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import label_facts, limits, wire
from holdoutguard_core.description import Description
from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.groups import Groups, read_groups
from holdoutguard_core.inputs.labels import read_labels
from holdoutguard_core.label_leaks import Names
from holdoutguard_core.labels import Labels
from holdoutguard_core.log import entries
from holdoutguard_core.metrics.metric import choose_metric
from holdoutguard_core.pricing import codes
from holdoutguard_core.wire import Categorical, Label
from holdoutguard_service.analyses import row_keys
from holdoutguard_service.analyses.row_keys import CERTIFIED, SEARCHED, Integers
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.store.ledger.keyring import Cipher
from holdoutguard_service.store.ledger.ledgers import Author
from holdoutguard_service.store.redis.keys import HOLDOUT_ID, in_edition
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.sealing import checks, dealing, inheritance
from holdoutguard_service.usecases.sealing.overlap import OverlapFinder
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact

_Named = tuple[ids.Keys, Names] | tuple[None, None]

_AS_GIVEN = ("note", "features", "features_digest", "recipe", "period")


@dataclass(repr=False)
class Sealing:
    """All that is stored at once. `dealt` is each row's part, and `parts` are what is sealed."""

    record: Description
    parts: dict[str, dict[str, Any]]
    total: int
    finder: OverlapFinder
    override: Collection[str] = ()
    overridden: list[str] = field(default_factory=list)
    dealt: Integers = field(default_factory=lambda: np.empty(0, np.uint8))
    reserve: int = 0
    cost: int = 0
    vault_cost: int = 0
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(repr=False)
class Rows:
    """A request's rows. `ids` line up predictions, and `keys` recognise rows."""

    labels: Labels
    classes: list[Label]
    groups: Groups | None
    ids: _Named
    keys: _Named

    def identity(self) -> row_keys.Identity:
        return row_keys.of_holdout(self.labels.values, self.keys[0], self.keys[1], self.groups)


def new_id() -> str:
    return f"h-{secrets.token_hex(8)}"


def seal_holdout(session: Session, request: Mapping[str, Any]) -> Reply:
    session.require_service_wide()
    sealing = prepare(session, request)
    if sealing.cost > sealing.total:
        raise InvalidRequest(
            f"Describing these labels costs {codes.to_bits(sealing.cost):.1f} bits, as that hinges "
            "on a few rare rows, and the budget is smaller. Seal more rows, merge rare classes, "
            'or set `budget_bits`. For free answers, set task="text".'
        )
    return seal(session, sealing)


def read_rows(request: Mapping[str, Any]) -> Rows:
    labels, classes = read_labels(
        request["labels"], request.get("weights"), request.get("task"), request.get("classes")
    )
    rows = len(labels.values)
    given_ids, keys = (_read_keys(request.get(name), name, rows) for name in ("ids", "keys"))
    if given_ids[0] is not None:
        ids.require_distinct(given_ids[0])
    groups = None if request.get("groups") is None else read_groups(request["groups"], rows)
    if groups and (request.get("recipe") or {}).get("block") is not None:
        groups = replace(groups, are_periods=True)
    if groups and len(groups) < rows:  # groups of one row each only name the rows
        labels = replace(labels, groups=groups.codes)
    return Rows(labels, classes, groups, given_ids, given_ids if keys[0] is None else keys)


def prepare(
    session: Session, request: Mapping[str, Any], old: Description | None = None
) -> Sealing:
    """A holdout, or the edition after `old`, checked and dealt. It stores nothing."""
    given, override = read_rows(request), request.get("override", ())
    labels, classes, rows = given.labels, given.classes, len(given.labels.values)
    columns = read_columns(request.get("attributes") or {}, rows)
    overridden = checks.check_labels(labels, given.ids[1], given.groups, override)
    ledger = old.id if old else new_id()
    finder = OverlapFinder(session.service, given.identity(), ledger)
    chosen = request.get("vault")
    share, mask = dealing.choose(session.service, labels, given.groups, finder, chosen, old)
    search, vault, dealt = labels, None, np.full(rows, SEARCHED | CERTIFIED, np.uint8)
    parts: dict[str, dict[str, Any]] = {}
    if mask is not None:
        search, vault = dealing.deal(labels, mask)
        dealt = np.where(mask, np.uint8(SEARCHED), np.uint8(CERTIFIED))
        parts = {"vault": _stored(vault), "search_mask": {"mask": mask}}
        if columns:
            in_vault = {name: _take(column, ~mask) for name, column in columns.items()}
            parts["vault_columns"] = {"columns": in_vault}
        columns = {name: _take(column, mask) for name, column in columns.items()}
    dealing.require_enough_groups(labels, vault or labels)
    parts["labels"] = _stored(search)
    if given.ids[0] is not None:
        parts["ids"] = {"keys": given.ids[0]}
    if columns:
        parts["columns"] = {"columns": columns}

    cap, vault_rows = request.get("loss_cap"), rows - len(search.values)
    declared = request.get("classes") is not None
    numbered = any(classes == list(range(first, first + len(classes))) for first in (0, 1))
    facts = label_facts.describe(
        search, len(classes), declared=declared, cap=cap, vault_rows=vault_rows, numbered=numbered
    )
    record = Description(
        ledger,
        request["name"],
        request.get("task") or ("classification" if classes else "regression"),
        rows=rows,
        effective_rows=facts.summary.effective_rows,
        classes=classes,
        loss_cap=facts.summary.loss_cap,
        balance=facts.summary.balance,
        default_budget=facts.default_budget,
        has_ids="ids" in parts,
        weighted=labels.weights is not None,
        columns=list(columns),
        vault=share,
        vault_rows=vault_rows,
        vault_effective_rows=label_facts.effective_units(vault) if vault else 0,
        groups=0 if labels.groups is None else labels.units,
        classes_declared=declared,
        loss_cap_chosen=cap is not None,
        **{name: request[name] for name in _AS_GIVEN if name in request},
    )
    return Sealing(
        record,
        parts,
        codes.to_amount(request.get("budget_bits", facts.default_budget)),
        finder,
        override,
        overridden,
        dealt,
        entries.vault.reserve_for(record, choose_metric(None, record)),
        label_facts.sealing_price(rows, facts.revealing),
        label_facts.vault_price(rows, facts.revealing),
        {"revealing": facts.revealing},
    )


def _stored(labels: Labels) -> dict[str, Any]:
    return {"values": labels.values, "weights": labels.weights, "groups": labels.groups}


def _take(column: Column, rows: NDArray[np.bool_]) -> Column:
    """These rows alone, without the categories that only other rows have."""
    if not isinstance(column, Categorical):
        return column[rows]
    taken = Categorical(column.codes[rows], column.categories)
    present, first_rows = np.unique(taken.codes[taken.codes >= 0], return_index=True)
    by_appearance = present[np.argsort(first_rows)].tolist()
    return arrays.recode(taken, [column.categories[code] for code in by_appearance])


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
    registry, stored = service.registry, False
    if HOLDOUT_ID.fullmatch(record.name):
        raise InvalidRequest("That name has the form of a holdout's id. Choose another.")

    def decide() -> Change:
        nonlocal stored
        holder = registry.find(record.name)
        held = holder and service.ledgers.snapshot(holder)
        if held and not held.account.retired:
            raise Conflict(
                f"The name {record.name!r} is taken. Choose another, or first retire what has it. "
                "To give a holdout new rows, refresh it."
            )
        details, effects = listing(session, sealing)
        if not stored:
            stored = True
            registry.abandon_stalled(began_ms)
            registry.begin(record.id, began_ms)
            # A reader of this log may have a token for this holdout alone, so it names no other.
            _open_ledger(session, sealing, details | {"overlaps": bool(details["overlaps"])})
        if details["overlaps"]:
            registry.set_in_account(record.id, "linked", 1)
        effects += registry.claim(record.id, began_ms, record.name, holder)
        return Change(entries.sealing.Seal, details, effects)

    try:
        session.refresh()
        sealed_id = transact(session, decide)["id"]
    finally:
        if stored:
            registry.abandon(record.id, session.grant)
    return holdouts.describe_ledger(service, sealed_id)


def listing(session: Session, sealing: Sealing, oldest: int = 1) -> tuple[Reply, list[Effect]]:
    """The details and effects with which the service's ledger takes note of these rows.

    It refuses a duplicate, and otherwise sets the record's notices.
    """
    service, record, overlaps = session.service, sealing.record, sealing.finder.find()
    overlaps.pop(record.id, None)
    duplicates = [ledger for ledger, overlap in overlaps.items() if overlap.duplicate]
    is_new_holdout = record.edition == 1 and record.budget_unit.certifies  # a table just inherits
    if duplicates and is_new_holdout and "duplicate" not in sealing.overridden:
        name = service.ledgers.record(duplicates[0]).name
        sealing.overridden.append(checks.overrule("duplicate", sealing.override, earlier=name))
    notices = checks.notices(sealing.overridden) + [inheritance.notice(record)] * bool(overlaps)
    sealing.record = replace(record, notices=notices)
    details = {"id": record.id, "name": record.name, "overridden": sealing.overridden}
    return details | {"overlaps": sorted(overlaps)}, [
        changes.expect_account("entries", session.account.entries),  # no sealing got in between
        *sealing.finder.remember(record.edition, sealing.dealt),
        *inheritance.link(service, record, overlaps, sealing.dealt, oldest),
    ]


def sealed_writes(sealing: Sealing, cipher: Cipher, edition_id: str = "") -> list[Effect]:
    effects = []
    for name, part in sealing.parts.items():
        pieces, place = wire.encode(part), in_edition(name, edition_id)
        # What is stored must be readable again, so the limits of a request hold for it too.
        limits.check(len(pieces[0]), limits.JSON_BYTES, "bytes of categories", "Drop free text.")
        limits.check(sum(map(len, pieces)), limits.BODY_BYTES, "bytes to seal", "Seal a sample.")
        effects.append(changes.put_sealed(place, cipher.encrypt(place, b"".join(pieces))))
    return effects


def _open_ledger(session: Session, sealing: Sealing, details: dict[str, Any]) -> None:
    service, record = session.service, sealing.record
    service.own_cipher()  # learns of a key rotation that began during the upload
    wrapped_key = service.keyring.new_data_key(record.id)
    effects = changes.open_account(record, wrapped_key, sealing.reserve)
    effects += changes.charge_vault(sealing.vault_cost, sealing.vault_cost)
    effects += sealed_writes(sealing, service.keyring.cipher(record.id, wrapped_key))
    details = {**details, "task": record.task, "rows": record.rows, **sealing.details}
    details["facts"] = entries.sealing.Seal.facts(record)
    change = Change(entries.sealing.Seal, details, effects, cost=sealing.cost, total=sealing.total)
    service.ledgers.commit(record.id, change, Author(session.grant))


def _read_keys(given: Any, subject: str, rows: int) -> _Named:
    """Ids or the like as 64-bit keys, and as they were given."""
    if given is None:
        return None, None
    names = ids.as_integers_or_text(given, subject)
    if len(names) != rows:
        problem = f"{len(names):,} for {rows:,} labels. Give each row one."
        raise arrays.refusal(subject, None, problem)
    return ids.to_keys(wire.Texts(names) if isinstance(names, list) else names), names
