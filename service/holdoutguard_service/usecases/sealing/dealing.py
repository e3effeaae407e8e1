"""Deals a holdout's units into search rows and the vault, regardless of their labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.label_facts import FEWEST_GROUPS, VAULT_GROUPS
from holdoutguard_core.labels import Labels
from holdoutguard_service.analyses.sketches import Lots
from holdoutguard_service.store.ledger.keyring import Cipher

_FEWEST_UNITS = 2


def draw_lots(cipher: Cipher, unit_keys: NDArray[Any]) -> Lots:
    """A number for each row, by its unit's key alone. The lowest go to the vault.

    `cipher` has the service's data key, which a rotation rewraps but does not change.
    """
    secret = cipher.fingerprint(b"dealing")
    hashes = scramble(scramble(unit_keys, int(secret[:16], 16)), int(secret[16:32], 16))
    return (hashes >> np.uint64(48)).astype(np.uint16)


def deal(labels: Labels, lots: Lots, share: float) -> tuple[NDArray[np.bool_], Labels, Labels]:
    """Which rows are search rows, their labels, and the vault's."""
    mask = lots >= share * (1 << 16)
    return mask, _part(labels, mask, "search rows"), _part(labels, ~mask, "vault")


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
