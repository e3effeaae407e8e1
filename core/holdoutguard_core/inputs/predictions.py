"""Checks predictions against what is public about a holdout, and converts them for scoring.

Checked predictions are class codes, the last class's probability or score for two classes, a column
for each class beyond two, floats for regression, or hashes of texts. No check reads a sealed label.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.arrays import Floats, first_row, refusal
from holdoutguard_core.inputs.classes import codes_type, match_classes
from holdoutguard_core.inputs.labels import answer_keys
from holdoutguard_core.inputs.rows import require_rows
from holdoutguard_core.wire import Categorical, Hashes, Label, Texts

Takes = Literal["labels", "probabilities", "scores", "values", "texts"]

_SUBJECT = "predictions"
_OVERSHOOT = 1e-5  # float32 arithmetic takes a probability this far past 0 or 1
_ROUNDING = 0.0055  # the most that saving with two decimals moves a probability
_MOST_ROUNDING = 0.1
_FRACTION = re.compile(r"\d([.,]\d*[1-9]|e-\d)")


@dataclass(frozen=True)
class PredictionFormat:
    """The predictions that one metric takes on one holdout.

    A lone, unnamed column of scores is for the class whose code is `positive`. With `search_rows`,
    predictions for just so many rows pass too.
    """

    takes: Takes
    rows: int
    classes: list[Label]
    positive: int = 1
    search_rows: int | None = None

    def one(self, values: Any, columns: Sequence[Label] | None = None) -> NDArray[Any]:
        """One candidate's predictions. `columns` names the class of each probability column."""
        if isinstance(values, list) and values and isinstance(values[0], list):
            values = _without_column_vector(values)
        if self.takes == "labels":
            return self._codes(values)
        if self.takes == "texts":
            return self._hashes(values)
        numbers = arrays.to_floats(values, _SUBJECT)
        self._require_rows(numbers.shape)
        return self._numbers(numbers, columns)

    def many(self, candidates: Any, columns: Sequence[Label] | None = None) -> NDArray[Any]:
        """Several candidates' predictions, along the first axis."""
        block, like_candidates = _unwrapped(candidates)
        if not isinstance(block, (list, np.ndarray)) or len(block) == 0:
            raise refusal("candidates", None, "send a list with each candidate's predictions.")
        limits.check(len(block), limits.CANDIDATES, "candidates", "Send fewer at once.")
        if isinstance(block, np.ndarray) and block.ndim > 1 and self.fits(block.shape[1]):
            try:
                return self._all_at_once(block, like_candidates, columns)
            except InvalidRequest:
                pass  # one at a time, below, finds the candidate to name
        checked = []
        for index, values in enumerate(block):
            try:
                checked.append(self.one(like_candidates(values), columns))
            except InvalidRequest as error:
                raise for_candidate(error, index) from None
        return stacked(checked)

    @property
    def by_class(self) -> bool:
        """Whether each column of predictions belongs to a class."""
        return self.takes in ("probabilities", "scores")

    def fits(self, rows: int) -> bool:
        return rows in (self.rows, self.search_rows)

    def sendable(self, checked: NDArray[Any]) -> NDArray[Any] | Categorical | Hashes:
        """Checked predictions in a form that `one` or `many` turns back into exactly the same."""
        if self.takes == "labels":
            return Categorical(checked, self.classes)
        if self.takes == "texts":
            return Hashes(checked)
        if len(self.classes) != 2 or self.positive == 1:
            return checked
        return -checked if self.takes == "scores" else np.stack([1 - checked, checked], axis=-1)

    def checked_bytes(self, candidates: Any) -> int:
        """The most bytes that `many` could return, which may be far more than were sent."""
        if not hasattr(candidates, "__len__") or self.takes in ("labels", "texts"):
            return 0
        columns = len(self.classes) if len(self.classes) > 2 else 1
        single = isinstance(candidates, np.ndarray) and candidates.dtype == np.float32
        block = _unwrapped(candidates)[0]
        rows = block.shape[1] if getattr(block, "ndim", 1) > 1 else self.rows
        return len(candidates) * rows * columns * (4 if single else 8)

    def _all_at_once(
        self, block: NDArray[Any], wrap: Callable[[Any], Any], columns: Sequence[Label] | None
    ) -> NDArray[Any]:
        flat = block.reshape(len(block) * block.shape[1], *block.shape[2:])
        checked = replace(self, rows=len(flat)).one(wrap(flat), columns)
        return checked.reshape(*block.shape[:2], *checked.shape[1:])

    def _require_rows(self, shape: tuple[int, ...]) -> None:
        require_rows(shape[0] if shape else 1, self.rows, self.search_rows, _SUBJECT)

    def _hashes(self, values: Any) -> NDArray[Any]:
        if isinstance(values, Hashes):
            return self._flat(values.keys)
        if isinstance(values, Categorical):
            values = np.array([*values.categories, None], object)[values.codes.astype(np.intp)]
        items = self._flat(values).tolist() if isinstance(values, np.ndarray) else values
        items = items.items if isinstance(items, Texts) else items
        self._require_rows((len(items),) if isinstance(items, list) else ())
        if not all(issubclass(kind, str) for kind in set(map(type, items))):
            row = next(row for row, item in enumerate(items) if not isinstance(item, str))
            problem = 'it is not text. Give each answer as a string, and "" for none.'
            raise refusal(_SUBJECT, row, problem)
        return answer_keys(items)

    def _codes(self, values: Any) -> NDArray[Any]:
        if isinstance(values, np.ndarray):
            values = self._flat(values)
        if isinstance(values, (list, np.ndarray)) and self.fits(len(values)):
            matched = match_classes(values, self.classes)
            if matched is not None:
                return matched
        given = arrays.to_categorical(values, _SUBJECT)
        given = Categorical(self._flat(given.codes), given.categories)
        same = given.categories == self.classes
        codes = given.codes if same else arrays.recode(given, self.classes).codes
        if codes.dtype != bool and codes.min() < 0:
            raise self._undeclared(given, first_row(codes < 0))
        return codes.astype(codes_type(len(self.classes)), copy=False)

    def _undeclared(self, given: Categorical, row: int) -> InvalidRequest:
        code = int(given.codes[row])
        found = "a missing value or NaN" if code < 0 else f"{given.categories[code]!r:.40}"
        problem = f"{found} is not a class of this holdout. Predict one of {self._class_list()}."
        if _FRACTION.search(found):
            problem += " For probabilities, choose a metric that takes them, such as log_loss."
        return refusal(_SUBJECT, row, problem)

    def _class_list(self) -> str:
        shown = ", ".join(f"{label!r:.40}" for label in self.classes[:10])
        return shown + (", ..." if len(self.classes) > 10 else "")

    def _flat(self, values: NDArray[Any]) -> NDArray[Any]:
        self._require_rows(values.shape)
        if values.size != len(values):
            problem = (
                "this metric takes one value for each row, not several. "
                "For probabilities, choose log_loss, brier or roc_auc."
            )
            raise refusal(_SUBJECT, None, problem)
        return values.reshape(-1)

    def _numbers(self, numbers: Floats, columns: Sequence[Label] | None) -> Floats:
        if self.by_class and (numbers.size != len(numbers) or len(self.classes) != 2):
            return self._class_columns(numbers, self.classes if columns is None else columns)
        if self.takes == "probabilities":
            numbers = _within_0_and_1(numbers, "Send probabilities, not logits or percents.")
        else:
            arrays.require_finite(numbers, _SUBJECT)
        if not self.by_class:
            return self._flat(numbers)
        # As in scikit-learn, a lone column belongs to the last class named.
        code = self.positive if columns is None else self._positions(columns)[-1]
        return self._for_last_class(self._flat(numbers), code)

    def _for_last_class(self, numbers: Floats, code: int) -> Floats:
        if code == 1:
            return numbers
        return -numbers if self.takes == "scores" else 1 - numbers

    def _class_columns(self, numbers: Floats, columns: Sequence[Label]) -> Floats:
        positions = self._positions(columns)
        if numbers.shape[1:] != (len(positions),):
            problem = (
                f"send {len(positions)} columns, one for each of {self._class_list()}. If the "
                "model knows fewer classes, name its columns with `classes`; if it knows more, "
                "declare them with `classes` when sealing."
            )
            raise refusal(_SUBJECT, None, problem)
        remedy = "A column for each class takes probabilities: apply softmax to logits."
        numbers = _summing_to_1(_within_0_and_1(numbers, remedy), remedy)
        if len(self.classes) == 2:
            # Scores rank by the positive class's own column, which keeps its smallest values apart.
            code = self.positive if self.takes == "scores" else 1
            return self._for_last_class(numbers[:, positions.index(code)], code)
        if positions == list(range(len(self.classes))):
            return numbers
        size = len(numbers) * len(self.classes) * numbers.itemsize
        limits.check(size, limits.BODY_BYTES, "bytes of probabilities", "Send fewer at once.")
        matched = np.zeros((len(numbers), len(self.classes)), numbers.dtype)
        matched[:, positions] = numbers
        return matched

    def _positions(self, columns: Sequence[Label]) -> list[int]:
        # A file's header holds every class as text.
        lookup: dict[Label, int] = {str(label): code for code, label in enumerate(self.classes)}
        lookup |= {label: code for code, label in enumerate(self.classes)}
        positions = [lookup.get(column, -1) for column in columns]
        if not positions or -1 in positions or len(set(positions)) != len(positions):
            problem = (
                f"the columns {list(columns)[:10]!r:.200} are not distinct classes of this "
                f"holdout. Name them after {self._class_list()}. A class that no row has must be "
                "declared with `classes` when sealing."
            )
            raise refusal(_SUBJECT, None, problem)
        return positions


def _unwrapped(candidates: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The bare array in a batch, and what makes a part of it the same kind of thing again."""
    if isinstance(candidates, Categorical):
        return candidates.codes, lambda codes: Categorical(codes, candidates.categories)
    if isinstance(candidates, Hashes):
        return candidates.keys, Hashes
    return candidates, lambda values: values


def _without_column_vector(rows: list[Any]) -> list[Any]:
    vector = all(isinstance(row, list) and len(row) == 1 for row in rows)
    return [row[0] for row in rows] if vector else rows


def _within_0_and_1(numbers: Floats, remedy: str) -> Floats:
    if numbers.size == 0 or (numbers.min() >= 0 and numbers.max() <= 1):
        return numbers
    arrays.require_finite(numbers, _SUBJECT)
    outside = (numbers < -_OVERSHOOT) | (numbers > 1 + _OVERSHOOT)
    if outside.any():
        raise refusal(_SUBJECT, first_row(outside), f"a probability is outside [0, 1]. {remedy}")
    return numbers.clip(0, 1)


def _summing_to_1(numbers: Floats, remedy: str) -> Floats:
    """Rows that rounding left well off 1 are rescaled, lest they flatter the score."""
    sums = numbers @ np.ones(numbers.shape[1], numbers.dtype)
    if sums.min() >= 1 - 2 * _ROUNDING and sums.max() <= 1 + 2 * _ROUNDING:
        return numbers
    off = np.abs(sums - 1)
    wrong = off > min(_ROUNDING * numbers.shape[1], _MOST_ROUNDING)
    if wrong.any():
        raise refusal(_SUBJECT, first_row(wrong), f"the probabilities do not sum to 1. {remedy}")
    return numbers / np.where(off > 2 * _ROUNDING, sums, 1)[:, np.newaxis]


def stacked(checked: list[NDArray[Any]]) -> NDArray[Any]:
    if len({len(each) for each in checked}) > 1:
        raise refusal("candidates", None, "their lengths differ. Predict the same rows in each.")
    return np.stack(checked)


def for_candidate(error: InvalidRequest, index: int) -> InvalidRequest:
    """`error`, naming the candidate of a batch that caused it."""
    return type(error)(f"candidate {index}, {error}", **error.details, candidate=index)


def digest(checked: NDArray[Any]) -> str:
    """The SHA-256 that a certificate records, the same however the predictions were sent."""
    stored = "<f8" if checked.dtype.kind == "f" else "<i8" if checked.itemsize == 8 else "<u2"
    return hashlib.sha256(np.ascontiguousarray(checked, stored).data).hexdigest()
