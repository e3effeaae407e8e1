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

from holdoutguard.inputs import containers

# Parameters of scikit-learn, LightGBM, XGBoost and CatBoost that refer to columns.
_LISTS_OF_COLUMNS = ("categorical_features", "categorical_feature", "cat_features")
_VALUES_BY_COLUMN = ("monotonic_cst", "monotone_constraints", "feature_types")
_SETS_OF_COLUMNS = ("interaction_cst", "interaction_constraints")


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
    """Clones an estimator, so that its first step refers only to the columns that are present."""

    def __init__(self, estimator: Any, X: Any) -> None:
        self._estimator = estimator
        # An unfitted estimator of scalars needs no deep copy, which costs a tenth of a small fit.
        self._copy = copy.copy if reads_only_numbers(estimator) else clone
        self._names = X.columns.tolist() if containers.is_frame(X) else None
        first = _first_step(estimator)
        given = first.get_params(deep=False) if hasattr(first, "get_params") else {}
        self._about_columns = {
            name: value
            for name in (*_LISTS_OF_COLUMNS, *_VALUES_BY_COLUMN, *_SETS_OF_COLUMNS)
            if (value := given.get(name)) is not None and not isinstance(value, str)
        }
        parts = first.transformers if isinstance(first, ColumnTransformer) else []
        self._wanted = [self._positions(wanted, X) for _, _, wanted in parts]

    def for_columns(self, columns: list[int]) -> Any:
        """An unfitted model, or None if it would read none of these columns."""
        model = self._copy(self._estimator)
        transformer = _first_step(model)
        present = {column: position for position, column in enumerate(columns)}
        for name, value in self._about_columns.items():
            transformer.set_params(**{name: self._narrowed(name, value, present)})
        if not isinstance(transformer, ColumnTransformer):
            return model if columns else None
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

    def _narrowed(self, name: str, value: Any, present: Mapping[int, int]) -> Any:
        if name in _SETS_OF_COLUMNS:
            return [kept for each in value if (kept := self._those_present(each, present))] or None
        if name in _LISTS_OF_COLUMNS:
            is_mask = np.asarray(value).dtype == bool
            return self._those_present(np.flatnonzero(value) if is_mask else value, present) or None
        if isinstance(value, Mapping):
            return {key: value[key] for key in self._those_present(value, present)} or None
        kept = [value[column] for column in present]
        return tuple(kept) if isinstance(value, tuple) else kept

    def _those_present(self, keys: Any, present: Mapping[int, int]) -> list[Any]:
        """Names stay names, and positions are counted anew."""
        names = {self._names[column] for column in present} if self._names else set()
        return [
            key if isinstance(key, str) else present[key]
            for key in keys
            if key in (names if isinstance(key, str) else present)
        ]

    def _key(self, column: int, present: Mapping[int, int]) -> Any:
        name = self._names and self._names[column]
        return name if isinstance(name, str) else present[column]

    def _positions(self, wanted: Any, X: Any) -> Any:
        """One position if the transformer takes a single column as a vector, and else a list."""
        positions = pd.DataFrame([range(X.shape[1])], columns=self._names)
        chosen = _safe_indexing(positions, wanted(X) if callable(wanted) else wanted, axis=1)
        return chosen.to_numpy(int)[0].tolist()


def _first_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    return estimator
