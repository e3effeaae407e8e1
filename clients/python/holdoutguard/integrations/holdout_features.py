"""Lines `X_holdout` up for every integration: rows with the holdout's, and columns with `X`'s."""

import traceback
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from holdoutguard.holdout import Holdout
from holdoutguard.inputs import containers
from holdoutguard.integrations.estimation import count_rows
from holdoutguard.integrations.feature_tables import Rows, as_rows, is_sparse, take_rows
from holdoutguard.integrations.guard import require_holdout
from holdoutguard_core.errors import InvalidRequest

_FEWEST_ROWS_TO_COMPARE, _MOST_ROWS_TO_COMPARE = 20, 1000
_FAR_MEANS, _FAR_SPREADS = 2, 5  # in training standard deviations; sampling gives neither


@dataclass(frozen=True, repr=False)
class HoldoutFeatures:
    """Both are in the holdout's order, with the columns, categories and kind of `X`."""

    all_rows: Any
    search_rows: Any

    @classmethod
    def of(cls, holdout: Holdout, X: Any, X_holdout: Any, ids: Any, caller: object) -> Self:
        """`caller` is the search that is being fitted. Raises InvalidRequest, and is free."""
        require_holdout(holdout)
        if X_holdout is None:
            raise InvalidRequest(
                "Pass the holdout's features as X_holdout=. In a Pipeline, pass STEP__X_holdout=."
            )
        has_index = hasattr(X_holdout, "iloc")
        _check_pipelines(caller, holdout.description.has_ids and ids is None and not has_index)
        table, order = _without_ids(holdout, X_holdout, ids)
        table = _like(X, table)
        _require_same_scale(X, table)
        if order is not None:
            table = take_rows(table, order)
        if not holdout.vault_rows:
            return cls(table, table)
        return cls(table, take_rows(table, np.flatnonzero(holdout.search_mask())))


def _without_ids(holdout: Holdout, table: Any, ids: Any) -> tuple[Any, Rows | None]:
    """The features alone, and the positions that put their rows in the holdout's order."""
    table = table if containers.is_polars(table) and containers.is_frame(table) else as_rows(table)
    if getattr(table, "shape", None) == ():
        raise InvalidRequest("X_holdout is no table. Pass a frame, an array or a list of rows.")
    if count_rows(table) != holdout.rows:
        raise InvalidRequest(
            f"X_holdout has {count_rows(table):,} rows, but the holdout has {holdout.rows:,}. "
            "Pass the features of exactly the rows that were sealed."
        )
    names = [*getattr(table, "columns", ()), getattr(getattr(table, "index", None), "name", None)]
    if "id" in names and not holdout.description.has_ids:
        raise InvalidRequest(
            "X_holdout has ids, but the holdout was sealed without, so rows cannot be matched by "
            "them. If the rows are in the order sealed, drop `id`; if it is a feature, rename it."
        )
    if containers.is_series(table):
        return table, holdout.aligner(None).rows_of(table.to_frame(0), ids)[1]
    features, order = holdout.aligner(None).rows_of(table, ids)
    return as_rows(features), order


def _like(X: Any, table: Any) -> Any:
    """`table` with the columns and the kind of `X`. Texts, images and the like pass unchanged."""
    if containers.is_frame(X) and containers.is_frame(table):
        return _same_categories(X, _same_columns(X, table))
    if len(getattr(X, "shape", ())) != 2:
        return table
    table = table if hasattr(table, "shape") else np.asarray(table)
    if table.shape[1:] != X.shape[1:]:
        raise InvalidRequest(
            f"X has {X.shape[1]:,} columns and X_holdout has the shape {table.shape}, without its "
            "ids. Give both the same features, with no label or id among them."
        )
    if is_sparse(X):
        return type(X)(table)
    dense = table.toarray() if is_sparse(table) else table
    if containers.is_frame(X):
        return _same_categories(X, pd.DataFrame(dense, columns=X.columns).infer_objects())
    return np.asarray(dense)


def _same_columns(X: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    if not (X.columns.is_unique and frame.columns.is_unique):
        raise InvalidRequest("Two columns have the same name. Rename one.")
    missing = X.columns.difference(frame.columns, sort=False)
    if len(missing):
        raise InvalidRequest(
            f"X_holdout has no feature {missing[0]!r:.80}. Add it, or drop it from X if it is "
            "the label or the id."
        )
    return frame[X.columns]


def _same_categories(X: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Some estimators read a category's code, which must mean the same on both sides."""
    frame = frame.copy(deep=False)
    for name, dtype in X.dtypes.items():
        given = frame[name]
        if isinstance(dtype, pd.CategoricalDtype):
            categories = given.astype("category").cat
            frame[name] = categories.set_categories(dtype.categories, ordered=dtype.ordered)
            if _holds_text(dtype.categories) != _holds_text(categories.categories) and (
                given.notna().any() and frame[name].isna().all()
            ):
                raise InvalidRequest(
                    f"The categories of {name!r:.80} are text on one side only, of X and "
                    "X_holdout. Read both files with the same types."
                )
        elif isinstance(given.dtype, pd.CategoricalDtype):
            frame[name] = np.asarray(given)
    return frame


def _holds_text(categories: "pd.Index[Any]") -> bool:
    return categories.inferred_type == "string"


def _check_pipelines(caller: object, lacks_ids: bool) -> None:
    """Refuse an `X_holdout` that an enclosing Pipeline has not transformed as it has `X`.

    A Pipeline tells its steps nothing, and a rotation leaves no trace in the columns' scales, so
    the call stack is the only sure evidence.
    """
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__") != Pipeline.__module__:
            continue
        pipeline = frame.f_locals.get("self")
        if not isinstance(pipeline, Pipeline) or not _transforms_before(pipeline, type(caller)):
            continue
        if "X_holdout" not in (pipeline.transform_input or ()):
            raise InvalidRequest(
                "The Pipeline's earlier steps transform X, but not X_holdout. Move them inside "
                f"the estimator of {type(caller).__name__}, or turn on metadata routing and give "
                'the Pipeline transform_input=["X_holdout"].'
            )
        if lacks_ids:
            raise InvalidRequest(
                "X_holdout comes out of the Pipeline's earlier steps with no ids. Pass them as "
                '`holdout_ids`, or keep them as the index with set_output(transform="pandas").'
            )


def _transforms_before(pipeline: Any, kind: type) -> bool:
    """Steps are fitted as clones, so the search is known only by its `kind`."""
    steps = [step for _, step in pipeline.steps if hasattr(step, "get_params")]
    holds_search = [
        any(isinstance(part, kind) for part in (step, *step.get_params().values()))
        for step in steps
    ]
    return any(holds_search[1:])


def _require_same_scale(X: Any, table: Any) -> None:
    """If only one side was scaled, a search would pay for nonsense."""
    is_dense = containers.is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
    if not is_dense or min(len(X), len(table)) < _FEWEST_ROWS_TO_COMPARE:
        return
    samples = [each[:: len(each) // _MOST_ROWS_TO_COMPARE + 1] for each in (X, table)]
    if containers.is_frame(X):
        numeric = samples[0].select_dtypes("number").columns
        shared = samples[1][numeric].select_dtypes("number").columns
        samples = [sample[shared].to_numpy(float, na_value=np.nan) for sample in samples]
    train, held = samples
    if train.dtype.kind not in "iuf" or held.dtype.kind not in "iuf":
        return
    with np.errstate(all="ignore"):
        spread = train.std(axis=0)
        far = np.abs(held.mean(axis=0) - train.mean(axis=0)) > _FAR_MEANS * spread
        far |= held.std(axis=0) > _FAR_SPREADS * spread
    if np.sum(far & (spread > 0)) > max(np.sum(spread > 0) / 2, 1):
        raise InvalidRequest(
            "Most columns of X_holdout are on another scale than those of X. Prepare both alike, "
            "or put the preprocessing inside the estimator."
        )
