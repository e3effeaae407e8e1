"""Makes the requests of reports and closings from what users pass."""

from typing import Any

from holdoutguard.inputs.alignment import Aligner


def sendable_by(aligner: Aligner, predictions: Any, by: Any, ids: Any) -> Any:
    """A sealed attribute's name as it is, or each row's value in the holdout's order."""
    return by if by is None or isinstance(by, str) else aligner.beside(predictions, by, ids)
