"""Turns what a custodian sends into labels, inferring the task and the classes if need be."""

from typing import Any

import numpy as np

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.inputs.arrays import Column, Floats, first_row, refusal
from holdoutguard_core.inputs.classes import codes_type
from holdoutguard_core.labels import Labels
from holdoutguard_core.wire import Categorical, Label

TASKS = ("classification", "regression", "text")

_SURELY_CLASSES = 20
_LARGEST_EXACT_INTEGER = 2**53


def read_labels(
    values: Any, weights: Any, task: str | None, classes: list[Label] | None
) -> tuple[Labels, list[Label]]:
    """The labels and their classes, which are empty for regression and for text."""
    column = arrays.to_column(values, "labels")
    if len(column) < 2:
        raise refusal("labels", None, "a holdout needs at least 2 rows.")
    limits.check(len(column), limits.ROWS, "rows", "Seal a sample.")
    missing = column.codes < 0 if isinstance(column, Categorical) else ~np.isfinite(column)
    if missing.any():
        problem = "it is missing, NaN or infinite. Drop the rows that have no label."
        raise refusal("labels", first_row(missing), problem)
    scaled = None if weights is None else _weights(weights, len(column))
    if task is None:
        task = "classification" if classes is not None else _infer_task(column)
    if task != "classification":
        if classes is not None:
            raise InvalidRequest(f"A {task} holdout has no classes. Leave `classes` out.")
        return Labels(_text_hashes(column) if task == "text" else _targets(column), scaled), []
    coded = _class_codes(column, classes)
    codes = coded.codes.astype(codes_type(len(coded.categories)))
    return Labels(codes, scaled), coded.categories


def _infer_task(column: Column) -> str:
    if isinstance(column, Categorical):
        if not set(map(type, column.categories)) <= {int, float}:
            return "classification"
        column = arrays.to_floats(column, "labels")
    if not np.array_equal(column, np.round(column)):
        return "regression"
    distinct = np.unique(column)
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    repeated = len(distinct) <= max(2, len(column) / 2)
    few = len(distinct) <= _SURELY_CLASSES or (numbered and len(distinct) <= limits.CLASSES)
    return "classification" if repeated and few else "regression"


def _targets(column: Column) -> Floats:
    if isinstance(column, Categorical):
        text = np.array([not isinstance(label, (int, float)) for label in column.categories])
        if text[column.codes].any():
            problem = "it is text. A regression label must be a number."
            raise refusal("labels", first_row(text[column.codes]), problem)
        column = arrays.to_floats(column.categories, "labels")[column.codes]
    targets = column.astype(np.float64)
    huge = ~(np.abs(targets) <= limits.LABEL_MAGNITUDE)
    if huge.any():
        problem = f"it is beyond ±{limits.LABEL_MAGNITUDE:g}. Rescale the target."
        raise refusal("labels", first_row(huge), problem)
    if targets.min() == targets.max():
        raise refusal("labels", None, "all are the same, so there is nothing to hold out.")
    return targets


def answer_keys(answers: list[Any]) -> ids.Keys:
    """The hashes by which free answers are compared. A final line break is no part of one."""
    return ids.to_keys([answer.rstrip("\r\n") for answer in answers])


def _text_hashes(column: Column) -> ids.Keys:
    found = arrays.to_categorical(column, "labels")
    other = np.array([not isinstance(label, str) for label in found.categories])[found.codes]
    if other.any():
        problem = "it is not a string. Write each answer as the text that a model must give."
        raise refusal("labels", first_row(other), problem)
    return answer_keys(found.categories).take(found.codes)


def _class_codes(column: Column, declared: list[Label] | None) -> Categorical:
    found = arrays.to_categorical(column, "labels")
    used = np.flatnonzero(np.bincount(found.codes)).tolist()
    classes = [found.categories[code] for code in used] if declared is None else declared
    remedy = 'For numbers, set task="regression", and for free answers, task="text".'
    limits.check(len(classes), limits.CLASSES, "classes", remedy)
    classes = [_plain(label) for label in classes]
    if len({isinstance(label, str) for label in classes}) > 1:
        raise InvalidRequest("The classes mix strings and numbers. Convert them to one kind.")
    if len(set(classes)) < max(2, len(classes)):
        raise InvalidRequest(
            "A holdout needs two or more classes, each listed once. Declare them in `classes`."
        )
    coded = arrays.recode(found, sorted(classes) if declared is None else classes)
    if coded.codes.min() < 0:
        problem = "it is not in `classes`. Declare every class, spelt as in the labels."
        raise refusal("labels", first_row(coded.codes < 0), problem)
    return coded


def _plain(label: Label) -> Label:
    """1.0 as 1, since a list of whole numbers may arrive as floats."""
    if isinstance(label, str):
        limits.check(len(label), limits.TEXT_LENGTH, "characters in a class", "Shorten it.")
        return label
    if not abs(label) < _LARGEST_EXACT_INTEGER:
        raise InvalidRequest("A numeric class must be finite and below 2^53. Use strings.")
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _weights(values: Any, rows: int) -> Floats:
    weights = arrays.to_floats(values, "weights").astype(np.float64)
    if weights.shape != (rows,):
        raise refusal("weights", None, f"send one number for each of the {rows:,} rows.")
    arrays.require_finite(weights, "weights")
    if weights.min() < 0:
        raise refusal("weights", first_row(weights < 0), "it is negative. Use 0 or more.")
    if weights.max() == 0:
        raise refusal("weights", None, "all are zero. Give some rows a positive weight.")
    weights /= weights.max()
    weights /= weights.mean()
    return weights
