"""Seals a holdout: checks the labels, encrypts them, opens a ledger and claims the name."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import label_facts, limits, wire
from holdoutguard_core.description import Description
from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.groups import read_groups
from holdoutguard_core.inputs.labels import read_labels
from holdoutguard_core.label_leaks import Names
from holdoutguard_core.labels import Labels
from holdoutguard_core.log import entries
from holdoutguard_core.metrics.metric import choose_metric
from holdoutguard_core.pricing import codes
from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses import traits
from holdoutguard_service.analyses.traits import Traits
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.ledgers import Author
from holdoutguard_service.store.redis.keys import HOLDOUT_ID
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.sealing import checks, dealing, inheritance
from holdoutguard_service.usecases.sealing.overlap import TwinFinder
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact


@dataclass(repr=False)
class Sealing:
    """All that is stored at once. Twins are found by `canonical_forms` and by `traits`."""

    record: Description
    parts: dict[str, dict[str, Any]]
    total: int
    canonical_forms: Iterable[bytes]
    override: Collection[str] = ()
    overridden: list[str] = field(default_factory=list)
    reserve: int = 0
    cost: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    vault_cost: int = 0
    traits: Traits = field(default_factory=dict)


def new_id() -> str:
    return f"h-{secrets.token_hex(8)}"


def seal_holdout(session: Session, request: Mapping[str, Any]) -> Reply:
    session.require_service_wide()
    declared, override = request.get("classes"), request.get("override", ())
    labels, classes = read_labels(
        request["labels"], request.get("weights"), request.get("task"), declared
    )
    rows = len(labels.values)
    keys, id_names = _read_ids(request.get("ids"), rows)
    groups = None if request.get("groups") is None else read_groups(request["groups"], rows)
    if groups and len(groups) < rows:  # groups of one row each only name the rows
        labels = replace(labels, groups=groups.codes)
    columns = read_columns(request.get("attributes") or {}, rows)
    overridden = checks.check_labels(labels, id_names, groups, override)

    unit_keys = groups.keys if groups else np.arange(rows) if keys is None else keys
    lots = dealing.draw_lots(sealed_data.cipher(session), unit_keys)
    lots = lots[groups.codes] if groups else lots
    finder = TwinFinder(
        session.service,
        _canonical_forms(labels.values, id_names),
        traits.of_holdout(labels.values, keys, groups, lots),
        unit_keys,
    )
    share = request["vault"] if "vault" in request else _default_share(session, finder, labels)
    search, vault = labels, None
    parts: dict[str, dict[str, Any]] = {}
    if share:
        mask, search, vault = dealing.deal(labels, lots, share)
        parts = {"vault": _stored(vault), "search_mask": {"mask": mask}}
        if columns:
            in_vault = {name: _take(column, ~mask) for name, column in columns.items()}
            parts["vault_columns"] = {"columns": in_vault}
        columns = {name: _take(column, mask) for name, column in columns.items()}
    dealing.require_enough_groups(labels, vault or labels)
    parts["labels"] = _stored(search)
    if keys is not None:
        parts["ids"] = {"keys": keys}
    if columns:
        parts["columns"] = {"columns": columns}

    cap, vault_rows = request.get("loss_cap"), rows - len(search.values)
    numbered = any(classes == list(range(first, first + len(classes))) for first in (0, 1))
    described = label_facts.describe(
        search,
        len(classes),
        declared=declared is not None,
        cap=cap,
        vault_rows=vault_rows,
        numbered=numbered,
    )
    summary = described.summary
    record = Description(
        new_id(),
        request["name"],
        request.get("task") or ("classification" if classes else "regression"),
        rows=rows,
        effective_rows=summary.effective_rows,
        classes=classes,
        loss_cap=summary.loss_cap,
        balance=summary.balance,
        default_budget=described.default_budget,
        has_ids=keys is not None,
        weighted=labels.weights is not None,
        columns=list(columns),
        vault=share,
        vault_rows=vault_rows,
        vault_effective_rows=label_facts.effective_units(vault) if vault else 0,
        groups=0 if labels.groups is None else labels.units,
        classes_declared=declared is not None,
        loss_cap_chosen=cap is not None,
        note=request.get("note"),
        features=request.get("features"),
        features_digest=request.get("features_digest"),
        recipe=request.get("recipe"),
        period=request.get("period"),
    )
    budget = request.get("budget_bits")
    sealing = Sealing(
        record,
        parts,
        codes.to_amount(described.default_budget if budget is None else budget),
        (),
        override,
        overridden,
        entries.vault.reserve_for(record, choose_metric(None, record)),
        label_facts.sealing_price(rows, described.telling),
        {"telling": described.telling},
        label_facts.vault_price(rows, described.telling),
    )
    if sealing.cost > sealing.total:
        raise InvalidRequest(
            f"Describing these labels costs {codes.to_bits(sealing.cost):.1f} bits, as that hinges "
            "on a few rare rows, and the budget is smaller. Seal more rows, merge rare classes, "
            'or set `budget_bits`. For free answers, set task="text".'
        )
    return _store(session, sealing, finder)


def _default_share(session: Session, finder: TwinFinder, labels: Labels) -> float:
    """No larger than a twin's, since rows that its searches read would then enter the vault."""
    alike = (twin for twin, overlap in finder.find().items() if overlap.same_parts)
    earlier = (session.service.ledgers.record(twin).vault for twin in alike)
    usual = label_facts.default_vault(labels.units, grouped=labels.groups is not None)
    return min([usual, *filter(None, earlier)])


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
    finder = TwinFinder(session.service, sealing.canonical_forms, sealing.traits)
    return _store(session, sealing, finder)


def _store(session: Session, sealing: Sealing, finder: TwinFinder) -> Reply:
    service, record, began_ms = session.service, sealing.record, session.snapshot.now_ms
    registry, fingerprints = service.registry, finder.sketch.fingerprints
    if HOLDOUT_ID.fullmatch(record.name):
        raise InvalidRequest("That name has the form of a holdout's id. Choose another.")
    sketch = finder.sketch.encrypt(sealed_data.cipher(session), record.id)
    stored = False

    def decide() -> Change:
        nonlocal stored
        holder = registry.find(record.name)
        held = holder and service.ledgers.snapshot(holder)
        if held and not held.account.retired:
            raise Conflict(
                f"The name {record.name!r} is taken. Choose another, or retire that holdout."
            )
        overridden = list(sealing.overridden)
        if duplicate := max(map(registry.sealed_as, fingerprints), default=""):
            overridden.append(checks.overrule("duplicate", sealing.override, twin=duplicate))
        twins = finder.find()
        details: dict[str, Any] = {"id": record.id, "name": record.name, "overridden": overridden}
        if not stored:
            stored = True
            registry.abandon_stalled(began_ms)
            registry.begin(record.id, began_ms)
            notices = [*record.notices, *checks.notices(overridden)]
            notices += [inheritance.notice(record)] if twins else []
            noted = replace(sealing, record=replace(record, notices=notices))
            # This log's readers may have a token for this holdout alone, so it names no other.
            _open_ledger(session, noted, {**details, "twin": bool(twins or duplicate) or None})
        effects = [
            # Any sealing that got in first may be a twin.
            changes.expect_account("entries", session.account.entries),
            *registry.claim(record.id, began_ms, record.name, holder),
            *registry.remember(record.id, record.name, fingerprints, sketch, twins),
        ]
        details |= {"twin": duplicate or None, "twins": sorted(twins)}
        return Change(entries.sealing.Seal, details, effects)

    try:
        session.refresh()
        sealed_id = transact(session, decide)["id"]
    finally:
        if stored:
            registry.abandon(record.id, session.grant)
    inheritance.inherit(service, sealed_id)
    return holdouts.describe_ledger(service, sealed_id)


def _open_ledger(session: Session, sealing: Sealing, details: dict[str, Any]) -> None:
    service, record = session.service, sealing.record
    service.own_cipher()  # learns of a key rotation that began during the upload
    wrapped_key = service.keyring.new_data_key(record.id)
    cipher = service.keyring.cipher(record.id, wrapped_key)
    effects = changes.open_account(record, wrapped_key, sealing.reserve)
    effects += changes.charge_vault(sealing.vault_cost, sealing.vault_cost)
    for name, part in sealing.parts.items():
        pieces = wire.encode(part)
        # What is stored must be readable again, so the limits of a request hold for it too.
        limits.check(len(pieces[0]), limits.JSON_BYTES, "bytes of categories", "Drop free text.")
        limits.check(sum(map(len, pieces)), limits.BODY_BYTES, "bytes to seal", "Seal a sample.")
        effects.append(changes.put_sealed(name, cipher.encrypt(name, b"".join(pieces))))
    details = {**details, "task": record.task, "rows": record.rows, **sealing.details}
    details["facts"] = entries.sealing.Seal.facts(record)
    change = Change(entries.sealing.Seal, details, effects, cost=sealing.cost, total=sealing.total)
    service.ledgers.commit(record.id, change, Author(session.grant))


def _read_ids(given: Any, rows: int) -> tuple[ids.Keys | None, Names | None]:
    """The ids' keys, and the ids as they were given."""
    if given is None:
        return None, None
    keys = ids.to_keys(given)
    if len(keys) != rows:
        raise arrays.refusal("ids", None, f"{len(keys):,} for {rows:,} labels. Give each row one.")
    ids.require_distinct(keys)
    items = given.items if isinstance(given, wire.Texts) else given
    return keys, items if isinstance(items[0], str) else keys


def _canonical_forms(values: NDArray[Any], id_names: Names | None) -> Iterator[bytes]:
    """Forms in which the same labels are recognised after renaming classes or moving rows."""
    if values.dtype.itemsize == 8:
        if len(np.unique(values)) > min(64, len(values) / 2):
            yield (np.sort(values) + 0.0).tobytes()
            return
        values = np.unique(values, return_inverse=True)[1]
    orders = [values]
    if id_names is not None:
        text = isinstance(id_names, list)
        sortable = np.array(id_names, np.dtypes.StringDType()) if text else id_names
        orders.append(values[np.argsort(sortable, kind="stable")])
    for ordered in orders:
        class_codes = ordered.astype(np.uint16)
        present, first_rows = np.unique(class_codes, return_index=True)
        by_appearance = np.zeros(present[-1] + 1, "<u2")
        by_appearance[present[np.argsort(first_rows)]] = np.arange(len(present))
        yield by_appearance[class_codes].tobytes()
