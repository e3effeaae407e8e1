"""Makes the user's estimator fit any subset of the columns, the same way each time."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from holdoutguard import inputs


def seeded(estimator: Any, seed: int) -> Any:
    """A clone with `seed` wherever it had none, so that only columns set candidates apart."""
    model = clone(estimator)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def reads_only_numbers(estimator: Any) -> bool:
    """Whether it is one of scikit-learn's own with no parts, to which column names mean nothing."""
    return type(estimator).__module__.startswith("sklearn.") and all(
        value is None or np.isscalar(value) for value in estimator.get_params(deep=False).values()
    )


def weight_argument(estimator: Any) -> str:
    """The name under which `fit` takes sample weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{weight_argument(last)}"
    return "sample_weight"


class Template:
    """Clones an estimator, and lets its leading ColumnTransformer ask only for columns present."""

    def __init__(self, estimator: Any, X: Any) -> None:
        self._estimator = estimator
        # An unfitted estimator of scalars needs no deep copy, which costs a tenth of a small fit.
        self._copy = copy.copy if reads_only_numbers(estimator) else clone
        self._names = X.columns.tolist() if inputs.is_frame(X) else None
        transformer = _leading_transformer(estimator)
        parts = [] if transformer is None else transformer.transformers
        self._wanted = [self._positions(wanted, X) for _, _, wanted in parts]

    def for_columns(self, columns: list[int]) -> Any:
        """An unfitted model, or None if it would read none of these columns."""
        model = self._copy(self._estimator)
        transformer = _leading_transformer(model)
        if transformer is None:
            return model if columns else None
        present = {column: position for position, column in enumerate(columns)}
        unclaimed, parts = set(columns), []
        for (name, part, _), wanted in zip(transformer.transformers, self._wanted, strict=True):
            found = [column for column in np.ravel(wanted).tolist() if column in present]
            unclaimed.difference_update(found)
            if found:
                keys = [self._key(column, present) for column in found]
                parts.append((name, part, keys if np.ndim(wanted) else keys[0]))
        reads_rest = unclaimed and transformer.remainder != "drop"
        if not reads_rest and all(part == "drop" for _, part, _ in parts):
            return None
        transformer.transformers = parts or [("nothing", "drop", [])]
        if transformer.transformer_weights:
            weights = transformer.transformer_weights
            transformer.transformer_weights = {name: weights.get(name, 1) for name, _, _ in parts}
        return model

    def _key(self, column: int, present: Mapping[int, int]) -> Any:
        name = self._names and self._names[column]
        return name if isinstance(name, str) else present[column]

    def _positions(self, wanted: Any, X: Any) -> Any:
        """One position if the transformer takes a single column as a vector, and else a list."""
        positions = pd.DataFrame([range(X.shape[1])], columns=self._names)
        chosen = _safe_indexing(positions, wanted(X) if callable(wanted) else wanted, axis=1)
        return chosen.to_numpy(int)[0].tolist()


def _leading_transformer(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    return estimator if isinstance(estimator, ColumnTransformer) else None
