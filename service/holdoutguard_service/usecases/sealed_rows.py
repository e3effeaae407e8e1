"""A holdout's sealed rows. Searches are handed the search rows, and never the vault's."""

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import RowIds
from holdoutguard_core.labels import Labels
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.session import Session


def search_labels(session: Session) -> Labels:
    return sealed_data.read(session, "labels", lambda part: Labels(**part))


def vault_labels(session: Session) -> Labels:
    """For certificates and gates alone. A holdout with no vault answers them from all its rows."""
    name = "vault" if session.record.vault_rows else "labels"
    return sealed_data.read(session, name, lambda part: Labels(**part))


def search_mask(session: Session) -> NDArray[np.bool_] | None:
    """Which rows are search rows, or None if all are. This is public."""
    if not session.record.vault_rows:
        return None
    return sealed_data.read(session, "search_mask", lambda part: np.asarray(part["mask"]))


def sealed_ids(session: Session) -> RowIds:
    if not session.record.has_ids:
        raise InvalidRequest(
            f"{session.record.name!r} was sealed without ids. Send predictions in its row order."
        )
    return sealed_data.read(session, "ids", lambda part: RowIds(part["keys"]))


def sealed_columns(session: Session) -> dict[str, Column]:
    """The search rows' sealed attributes, or a table's columns."""
    return (
        sealed_data.read(session, "columns", lambda part: part["columns"])
        if session.record.columns
        else {}
    )
