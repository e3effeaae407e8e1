"""Reads and writes what a ledger keeps encrypted: its sealed parts, and its documents' secrets."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits, wire
from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import RowIds
from holdoutguard_core.labels import Labels
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Effect
from holdoutguard_service.store.ledger.keyring import Cipher
from holdoutguard_service.store.ledger.records import Account
from holdoutguard_service.store.redis.keys import in_edition
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Session

T = TypeVar("T")


def cipher(session: Session) -> Cipher:
    session.require_active()
    return session.service.keyring.cipher(session.ledger, session.account.wrapped_key or b"")


def frame(service: Service, ledger: str, account: Account, name: str) -> bytes | None:
    """A sealed part of the edition that `account` is in. None if it has none, or it is erased."""
    field = in_edition(name, account.edition_id)
    ciphertext = service.ledgers.sealed(ledger, field)
    if ciphertext is None:
        return None
    return service.keyring.cipher(ledger, account.wrapped_key).decrypt(field, ciphertext)


def cached(session: Session, name: str, make: Callable[[], tuple[T, int]]) -> T:
    """What `make` works out from this edition's rows. It gives that, and its size in bytes."""
    cipher(session)  # so that nothing cached is served once the data key cannot be had
    session.require_edition()
    field = in_edition(name, session.account.edition_id)
    return session.service.cache.get(session.ledger, field, make)


def read(session: Session, name: str, build: Callable[[dict[str, Any]], T]) -> T:
    """A sealed part, as `build` makes it from the stored arrays. The worker caches it."""

    def make() -> tuple[T, int]:
        stored = frame(session.service, session.ledger, session.account, name)
        if stored is None:
            session.refresh()
            session.require_active()
            session.require_edition()
            raise NotFound(f"No {name} were sealed with {session.record.name!r}.")
        return build(wire.decode(stored)), len(stored) + session.record.rows

    return cached(session, name, make)


def decrypt_document(session: Session, field: str, ciphertext: bytes) -> bytes:
    return cipher(session).decrypt(f"{session.call.document} {field}", ciphertext)


def save_document(session: Session, public: dict[str, Any], **secrets: bytes) -> list[Effect]:
    """Effects that write the open document, with its `secret` and `bulk` if they are given."""
    name, before, now_ms = session.call.document, session.snapshot.document, session.snapshot.now_ms
    if before is None:
        live = session.service.ledgers.document_count(session.ledger, now_ms)
        remedy = f"Join an existing one; each expires after {limits.RUN_IDLE_DAYS} idle days."
        limits.check(live + 1, limits.RUNS, "runs", remedy)
    key = cipher(session)
    fields = {field: key.encrypt(f"{name} {field}", data) for field, data in secrets.items()}
    return changes.put_document(name, before, public, fields, now_ms)


def search_labels(session: Session) -> Labels:
    return read(session, "labels", lambda part: Labels(**part))


def vault_labels(session: Session) -> Labels:
    """For certificates and gates alone. A holdout with no vault answers them from all its rows."""
    name = "vault" if session.record.vault_rows else "labels"
    return read(session, name, lambda part: Labels(**part))


def search_mask(session: Session) -> NDArray[np.bool_] | None:
    """Which rows are search rows, or None if all are. This is public."""
    session.require_edition()
    if not session.record.vault_rows:
        return None
    return read(session, "search_mask", lambda part: np.asarray(part["mask"]))


def sealed_ids(session: Session) -> RowIds:
    if not session.record.has_ids:
        raise InvalidRequest(
            f"{session.record.name!r} was sealed without ids. Send predictions in its row order."
        )
    return read(session, "ids", lambda part: RowIds(part["keys"]))


def sealed_columns(session: Session) -> dict[str, Column]:
    """The search rows' sealed attributes, or a table's columns."""
    return read(session, "columns", _columns) if session.record.columns else {}


def vault_columns(session: Session) -> dict[str, Column]:
    """The sealed attributes of the rows that `vault_labels` gives. Never hand them to a search."""
    if not (session.record.vault_rows and session.record.columns):
        return sealed_columns(session)
    try:
        return read(session, "vault_columns", _columns)
    except NotFound:
        raise InvalidRequest(
            f"{session.record.name!r} has sealed attributes for its search rows only. Pass each "
            "row's value instead of a name, or have its custodian refresh it with `attributes`."
        ) from None


def _columns(part: dict[str, Any]) -> dict[str, Column]:
    return dict(part["columns"])
