"""Deals a holdout's units into search rows and the vault, regardless of their labels."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import Description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.groups import Groups
from holdoutguard_core.label_facts import FEWEST_GROUPS, VAULT_GROUPS, default_vault
from holdoutguard_core.labels import Labels
from holdoutguard_service.analyses.row_keys import CERTIFIED, SEARCHED, Flags
from holdoutguard_service.usecases.sealing.overlap import Overlap, OverlapFinder
from holdoutguard_service.usecases.service import Service

_FEWEST_UNITS = 2


def choose(
    service: Service,
    labels: Labels,
    groups: Groups | None,
    finder: OverlapFinder,
    chosen: float | None,
    old: Description | None,
) -> tuple[float, Flags | None]:
    """The vault's share, and which rows are search rows, unless there is no vault."""
    others, search = finder.find(), None
    own = others.pop(old.id, None) if old else None
    if own and not own.is_matched:
        raise InvalidRequest(
            "These rows do not have the keys that they had in the last edition, so they could not "
            "keep their part. Pass `ids` or `keys` that stay with each row, unlike row numbers. If "
            "the labels mean something else now, seal a new holdout."
        )
    if share := _usual_share(labels, old, own) if chosen is None else chosen:
        assert finder.identity.rows is not None
        unit_keys = groups.keys[groups.codes] if groups else finder.identity.rows.keys
        search = _draw_lots(service, unit_keys, share)
        search = _keep_parts(labels, search, others if chosen is None else {}, own)
    for ledger, overlap in others.items():
        if (snapshot := service.ledgers.snapshot(ledger)) and snapshot.account.closed:
            search = _without_closed(labels, search, overlap)
    return share, search


def _usual_share(labels: Labels, old: Description | None, own: Overlap | None) -> float:
    """A refreshed holdout's share grows with its size, unless the custodian chose the share.

    It also stays if only a sample of the old keys is known, since the other rows would change part.
    """
    share = default_vault(labels.units, grouped=labels.groups is not None)
    if old is None:
        return share
    was_usual = old.vault == default_vault(old.groups or old.rows, grouped=bool(old.groups))
    return max(share, old.vault) if was_usual and not (own and own.sample) else old.vault


def _draw_lots(service: Service, unit_keys: NDArray[Any], share: float) -> Flags:
    """Which units are for searches, by their keys alone. A key rotation does not change that."""
    secret = service.own_cipher().fingerprint(b"dealing")
    hashes = scramble(scramble(unit_keys, int(secret[:16], 16)), int(secret[16:32], 16))
    return hashes >> np.uint64(48) >= share * (1 << 16)


def _keep_parts(
    labels: Labels, search: Flags, others: Mapping[str, Overlap], own: Overlap | None
) -> Flags:
    """`search`, changed so that rows and groups keep the part that they had in earlier holdouts.

    If groups cut across the old parts, little of the vault is left. Then only `own` parts are kept.
    """
    kept = _kept(labels, search, [each for each in others.values() if each.is_complete])
    kept = _kept(labels, search if kept is None else kept, [own] if own else [])
    if kept is None:
        raise InvalidRequest(
            "These groups mix rows of the vault with rows that searches have read. Keep each row "
            "in the group that it had, or seal a new holdout."
        )
    return kept


def _kept(labels: Labels, search: Flags, earlier: Collection[Overlap]) -> Flags | None:
    kept = search
    for part in (CERTIFIED, SEARCHED):  # what any search has read stays out of the vault
        for overlap in earlier:
            kept = np.where(_whole_units(labels, overlap.parts[part]), part == SEARCHED, kept)
    return kept if 3 * np.count_nonzero(~kept) >= np.count_nonzero(~search) else None


def _without_closed(labels: Labels, search: Flags | None, closed: Overlap) -> Flags:
    """A closing showed its rows' scores exactly, so they may be search rows and no more."""
    if search is not None and closed.is_complete:
        search = search | _whole_units(labels, np.logical_or.reduce(closed.parts))
        if not search.all():
            return search
    raise InvalidRequest(
        "These rows were in a holdout that is closed, so no certificate can rest on them. Seal "
        "new rows. The old ones may come too if they keep their ids and there is a vault."
    )


def _whole_units(labels: Labels, rows: Flags) -> Flags:
    return rows if labels.groups is None else (np.bincount(labels.groups, rows) > 0)[labels.groups]


def deal(labels: Labels, search: Flags) -> tuple[Labels, Labels]:
    """The search rows' labels, and the vault's."""
    return _part(labels, search, "search rows"), _part(labels, ~search, "vault")


def require_enough_groups(labels: Labels, certified: Labels) -> None:
    """`certified` are the rows that certificates would read."""
    if labels.groups is not None and certified.units < FEWEST_GROUPS:
        larger_vault = "Set `vault` to 0, seal" if labels.units >= FEWEST_GROUPS else "Seal"
        raise InvalidRequest(
            f"Certificates would rest on {certified.units} groups, and it takes {FEWEST_GROUPS} to "
            f"certify anything. {larger_vault} more groups ({VAULT_GROUPS} get a vault), or, if "
            "the model will only ever meet these same groups, leave `groups` out."
        )


def _part(labels: Labels, rows: NDArray[np.bool_], name: str) -> Labels:
    part = labels.take(rows) if rows.any() else None
    if part is None or part.units < _FEWEST_UNITS:
        lacking = f"fewer than {_FEWEST_UNITS} {'rows' if labels.groups is None else 'groups'}"
    elif part.weights is not None and not part.weights.any():
        lacking = "no row with a weight above zero"
    else:
        return part
    raise InvalidRequest(
        f"The {name} would get {lacking}. Seal more rows, or choose another `vault`; with 0, "
        "searches and certificates both read all rows."
    )
