"""Makes the requests of reports and closings from what users pass."""

from collections.abc import Mapping
from typing import Any

from holdoutguard.inputs.alignment import Aligner
from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest


def sendable_by(aligner: Aligner, predictions: Any, by: Any, ids: Any) -> Any:
    """A sealed attribute's name as it is, or each row's value in the holdout's order."""
    if by is None or isinstance(by, str):
        return by
    dtype = getattr(by, "dtype", None)
    kind = getattr(getattr(dtype, "categories", by), "dtype", None)
    if str(kind).startswith(("interval", "period")):  # from pandas' `cut` or `to_period`
        by = by.astype(str)
    return aligner.beside(predictions, by, ids)


def sendable_models(aligner: Aligner, models: Any, ids: Any, classes: Any) -> dict[str, Any]:
    """Each model's predictions, checked and in the holdout's order."""
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise InvalidRequest('Give each model a name, as in close({"v42": predictions}).')
    limits.check(len(models), limits.QUESTIONS, "models", "Close with the best of them.")
    sendable = {}
    for name, predictions in models.items():
        try:
            sendable[name] = aligner.sendable(aligner.one(predictions, ids, classes))
        except InvalidRequest as error:
            raise type(error)(f"model {name!r:.80}, {error}", **error.details) from None
    return sendable
