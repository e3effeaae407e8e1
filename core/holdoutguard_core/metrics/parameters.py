"""The parameters that metrics take, and how `threshold` and `top` turn scores into classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.labels import Floats

_LARGEST = limits.LABEL_MAGNITUDE
_MOST_CLASSES_WITH_COSTS = 100  # the matrix is written into each log entry


class Parameter(NamedTuple):
    """A number strictly between `above` and `below`, or with `kind` "array", a matrix of them."""

    meaning: str
    example: str
    above: float
    below: float
    kind: str = "number"

    def checked(self, name: str, given: Any) -> Any:
        """In the form that JSON and the log hold."""
        try:
            array = np.asarray(given)
        except ValueError:
            array = np.array(None)
        fits = array.dtype.kind in ("iu" if self.kind == "integer" else "iuf")
        if fits and self.kind == "array":
            fits = array.ndim == 2 and len(array) == array.shape[1] <= _MOST_CLASSES_WITH_COSTS
            fits = fits and bool(array.any() and array.min() >= 0)
        else:
            fits = fits and array.ndim == 0
        if not (fits and self.above < array.min().item() and array.max().item() < self.below):
            raise InvalidRequest(
                f"`{name}` is {self.meaning}, as in {name}={self.example}. Got {given!r:.60}."
            )
        is_whole = np.all(array % 1 == 0) and np.abs(array).max().item() < 2**53
        return array.astype(np.int64 if is_whole else np.float64).tolist()


PARAMETERS = {
    "matrix": Parameter(
        "a square table of costs, with a row for each true class and a column for each predicted "
        f"one, up to {_MOST_CLASSES_WITH_COSTS}. No cost is negative, and some are above 0",
        "[[0,1],[8,0]]",
        -1,
        _LARGEST,
        "array",
    ),
    "quantile": Parameter("the quantile that is predicted, between 0 and 1", "0.9", 0, 1),
    "k": Parameter("how many guesses count, a whole number", "3", 0, limits.CLASSES, "integer"),
    "threshold": Parameter("the least score that counts as positive", "0.2", -_LARGEST, _LARGEST),
    "top": Parameter("the share of rows to count as positive, between 0 and 1", "0.05", 0, 1),
}
CUTS = ("threshold", "top")


def highest_share(scores: Floats, share: float, weights: Floats | None) -> NDArray[np.bool_]:
    """Which rows are in the top `share`. Ties are broken at random, the same way each time."""
    cut = np.quantile(scores, 1 - share, method="inverted_cdf", weights=weights)
    chosen: NDArray[np.bool_] = scores > cut
    tied = np.random.default_rng(0).permutation(np.flatnonzero(scores == cut))
    sizes = np.ones(len(tied)) if weights is None else weights[tied]
    room = share * len(scores) - (np.count_nonzero(chosen) if weights is None else weights @ chosen)
    chosen[tied[sizes.cumsum() - sizes / 2 <= room]] = True
    return chosen
