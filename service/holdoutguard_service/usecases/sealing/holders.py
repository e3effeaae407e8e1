"""Tells a custodian which holdouts hold a file's rows, so that `split` can keep their labels in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import wire
from holdoutguard_core.log.entries.sealing import Lookup
from holdoutguard_service.analyses.row_keys import Flags, Keys
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.sealing import sealing
from holdoutguard_service.usecases.sealing.overlap import Overlap, OverlapFinder
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact


def find_holders(session: Session, request: Mapping[str, Any]) -> Reply:
    """It is logged, since each answer says whether the caller's labels agree with sealed ones."""
    session.require_service_wide()
    service, identity = session.service, sealing.read_rows(request).identity()
    assert identity.rows is not None
    overlaps = OverlapFinder(service, identity).find()
    details = {"rows": len(identity.rows.order), "overlaps": sorted(overlaps)}
    transact(session, lambda: Change(Lookup, details))
    now = {each: held(service, each, overlap, identity.rows) for each, overlap in overlaps.items()}
    return {
        "holdouts": [holdouts.describe_ledger(service, each, session.grant) for each in overlaps],
        "held": now,
        "former": {each: overlap.rows & ~now[each] for each, overlap in overlaps.items()},
        "complete": [each for each, overlap in overlaps.items() if overlap.is_complete],
    }


def short_hashes(keys: Keys) -> NDArray[np.int32]:
    """Half of each key's hash: enough to tell a holdout's current rows from its former ones."""
    return ((keys.hashes >> np.uint64(32)).astype(np.int64) - (1 << 31)).astype(np.int32)


def held(service: Service, ledger: str, overlap: Overlap, keys: Keys) -> Flags:
    """Which of the rows with these `keys` are in the ledger's current edition."""
    while (snapshot := service.ledgers.snapshot(ledger)) and not snapshot.account.retired:
        if not snapshot.account.edition_id:
            return overlap.rows
        if frame := sealed_data.frame(service, ledger, snapshot.account, "keys"):
            current, wanted = wire.decode(frame)["hashes"], short_hashes(keys)
            found = np.empty(len(wanted), bool)
            found[keys.order] = current.take(current.searchsorted(wanted), mode="clip") == wanted
            return overlap.rows & found
    return np.zeros_like(overlap.rows)
