"""The request for slices."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard import inputs
from holdoutguard.alignment import Aligner, in_order_of
from holdoutguard.errors import InvalidRequest
from holdoutguard.protocol.arrays import Column
from holdoutguard.protocol.reordering import reordered
from holdoutguard.slices.results import Slices

if TYPE_CHECKING:
    from holdoutguard.holdout import Holdout


def find_slices(
    holdout: "Holdout",
    predictions: Any,
    attributes: Any = None,
    metric: str | None = None,
    *,
    sealed: str | Iterable[str] | None = None,
    k: int | None = None,
    method: str | None = None,
    max_depth: int | None = None,
    min_size: int | None = None,
    min_effect: float | None = None,
    alpha: float | None = None,
    correction: str | None = None,
    bins: int | None = None,
    cap: float | None = None,
    ids: Any = None,
    classes: Any = None,
    idempotency_key: str | None = None,
) -> Slices:
    """The top `k` (5) slices on which the loss is significantly and substantially worse.

    `attributes` is a DataFrame, a dict of columns or an array, whose columns are x0, x1 and so on.
    The attributes that were sealed with the holdout are searched too, or just those named in
    `sealed`. docs/slices.md has the settings.

    Finding nothing costs 1 bit; otherwise about 12 bits, and 15 to 40 for each slice. Raises
    BudgetExhausted unless `k` slices could be paid for, and LimitExceeded for too large a search.
    """
    aligner = holdout.aligner(metric)
    checked, columns = _aligned(aligner, predictions, attributes, ids, classes)
    body = {
        "predictions": aligner.sendable(checked),
        "attributes": columns,
        "sealed": None if sealed is None else [sealed] if isinstance(sealed, str) else list(sealed),
        "metric": metric,
        "k": k,
        "method": method,
        "max_depth": max_depth,
        "min_size": min_size,
        "min_effect": min_effect,
        "alpha": alpha,
        "correction": correction,
        "bins": bins,
        "cap": cap,
    }
    return Slices.parse(holdout._request("POST", "/slices", body, idempotency_key=idempotency_key))


def _aligned(
    aligner: Aligner, predictions: Any, attributes: Any, ids: Any, classes: Any
) -> tuple[NDArray[Any], dict[str, Column]]:
    """The predictions and the attributes, both in the holdout's order."""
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
    table, order = aligner.rows_of(attributes, ids)
    if isinstance(ids, str) and not inputs.is_frame(predictions):
        ids = attributes[ids]
    return aligner.one(predictions, ids, classes), reordered(inputs.to_columns(table), order)


def _require_one_order(aligner: Aligner, predictions: Any, attributes: Any) -> None:
    """Rows without ids could follow the holdout's order or the other argument's: never guess."""
    predicted = list(predictions) if isinstance(predictions, Mapping) else _own_ids(predictions)
    described = _own_ids(attributes)
    if (predicted is None) != (described is None):
        known = described if predicted is None else predicted
        if aligner.order(known) is not None:
            raise InvalidRequest(
                "Only one of the predictions and the attributes has ids, and they are not in the "
                "holdout's order. If both follow those ids, pass them as `ids=`."
            )


def _own_ids(data: Any) -> Any:
    if inputs.is_frame(data) and "id" in data.columns:
        return data["id"]
    return data.index if hasattr(data, "iloc") else None
