"""Cuts the training rows into the folds that estimates come from."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection

from holdoutguard.integrations.estimation import count_rows
from holdoutguard.integrations.feature_tables import Rows, require_one_per_row
from holdoutguard_core.errors import InvalidRequest

Fold = tuple[Rows, Rows]
"""The rows to fit on, and those to score."""


def folds_for(
    cv: Any, X: Any, y: Any, groups: Any, *, stratify: bool, seed: int | None = None
) -> list[Fold]:
    """None for `cv=None`. A number of folds keeps `groups` whole, and is shuffled by a `seed`."""
    if cv is None:
        return []
    if groups is not None:
        require_one_per_row(groups, "groups", X)
    try:
        if isinstance(cv, Integral):
            kind = ("Stratified" if stratify else "") + ("" if groups is None else "Group")
            splitter = getattr(model_selection, f"{kind}KFold")
            cv = splitter(cv, shuffle=seed is not None, random_state=seed)
        rows, splits = np.arange(count_rows(X)), model_selection.check_cv(cv).split(X, y, groups)
        folds = [(rows[train], rows[test]) for train, test in splits]
    except ValueError as error:
        raise InvalidRequest(f"`cv` cannot split these rows: {error}") from None
    if not folds:
        raise InvalidRequest("`cv` gave no folds. A generator lasts for one fit: pass a list.")
    return folds
