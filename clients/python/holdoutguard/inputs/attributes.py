"""Lines up the predictions and the attributes that a search for slices takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import Aligner, in_order_of
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column


def aligned(
    aligner: Aligner, predictions: Any, attributes: Any, ids: Any, classes: Any
) -> tuple[NDArray[Any], dict[str, Column]]:
    """The predictions and the attributes, both as the search rows in the holdout's order."""
    if attributes is None:
        return aligner.one(predictions, ids, classes), {}
    if isinstance(attributes, (str, list, tuple)):
        raise InvalidRequest(
            "`attributes` takes a DataFrame or a dict of columns. To choose among the sealed "
            "attributes, pass their names as `sealed=`."
        )
    if isinstance(attributes, np.ndarray) and attributes.ndim == 2:
        attributes = {f"x{index}": column for index, column in enumerate(attributes.T)}
    if aligner.row_ids is None:
        attributes = in_order_of(predictions, attributes)
    elif ids is None:
        _require_one_order(aligner, predictions, attributes)
    columns = aligner.columns(attributes, ids)
    if isinstance(ids, str) and not containers.is_frame(predictions):
        ids = attributes[ids]
    return aligner.one(predictions, ids, classes), columns


def _require_one_order(aligner: Aligner, predictions: Any, attributes: Any) -> None:
    """Rows without ids could follow the holdout's order or the other argument's: never guess."""
    predicted = list(predictions) if isinstance(predictions, Mapping) else _own_ids(predictions)
    described = _own_ids(attributes)
    if (predicted is None) != (described is None):
        known = described if predicted is None else predicted
        if not aligner.in_holdout_order(known):
            raise InvalidRequest(
                "Only one of the predictions and the attributes has ids, and they are not in the "
                "holdout's order. If both follow those ids, pass them as `ids=`."
            )


def _own_ids(data: Any) -> Any:
    if containers.is_frame(data) and "id" in data.columns:
        return data["id"]
    return data.index if hasattr(data, "iloc") else None
