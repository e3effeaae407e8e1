"""Which of a frame's or a file's columns hold the predictions, and for which classes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from holdoutguard.results.display import listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.wire import Label

Chosen = dict[str, Label | None]
"""Column names, each with its class if it has one."""

_USUAL_NAMES = ("prediction", "predictions", "predicted")
_GENERATED_NAME = re.compile(r"column_?\d+")  # by polars, or for a file with no header
TRUTH_VALUES = {"true": "1", "false": "0"}
_ROWS_COMPARED = 50
_NEGATION = re.compile(r"\b(no|not|non|neg|negative)\b")
_WORD_BREAK = re.compile(
    r"[_.\s]+|(?<=[a-zA-Z])-(?=[a-zA-Z])|(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)"
)


def class_named(name: str, classes: Sequence[Label]) -> Label | None:
    """The class that `name` spells. Letter case, spaces, a final .0 and True for 1 may differ."""
    return _classes_named([name], classes)[0]


def _classes_named(names: Sequence[str], classes: Sequence[Label]) -> list[Label | None]:
    exact, alike = {str(label): label for label in classes}, Counter(map(_loosely, classes))
    loose = {_loosely(label): label for label in classes if alike[_loosely(label)] == 1}
    return [exact.get(name, loose.get(_loosely(name))) for name in names]


def _loosely(name: object) -> str:
    plain = str(name).strip().casefold().removesuffix(".0")
    return TRUTH_VALUES.get(plain, plain)


def _words(name: object) -> str:
    words = _WORD_BREAK.sub(" ", str(name).removesuffix(".0")).strip().casefold()
    return re.sub(r"\b(true|false)\b", lambda word: TRUTH_VALUES[word[0]], words)


def _counts_rows(column: Any) -> bool:
    """Whether it starts with whole numbers that all differ, as no probabilities do."""
    cells = column.head(_ROWS_COMPARED).to_list()
    return len({cell for cell in map(str, cells) if cell.isdecimal()}) == len(cells) > 2


@dataclass(frozen=True)
class ColumnChooser:
    """Refuses wherever names have two readings. `remedy` says how the user settles it."""

    expected: PredictionFormat
    remedy: str

    def choose(self, columns: Mapping[str, Any]) -> Chosen:
        """`columns` are pandas' or polars', by name."""
        names = list(columns)
        if not names:
            raise InvalidRequest("There is no column besides the ids. Add the predictions.")
        if len(names) == 1:
            return self.lone(names[0])
        if self.expected.by_class:
            chosen = self._numbered(names) or self._named(names) or self._mentioning(names)
            if any(_counts_rows(columns[name]) for name in chosen):  # such as row numbers in `No`
                chosen = {}
        else:
            usual = [name for name in names if _loosely(name) in _USUAL_NAMES]
            chosen = {usual[0]: None} if len(usual) == 1 else {}
            if not chosen and len(self._named(names)) > 1:
                raise InvalidRequest(
                    "These are probabilities, and this metric takes each row's predicted class. "
                    "Send those classes, or choose a metric such as log_loss or roc_auc."
                )
        if not chosen:
            raise self._refusal(f"It is not clear which of {listed(names)} to score.")
        return self.lone(*chosen) if len(chosen) == 1 else chosen

    def lone(self, name: str) -> Chosen:
        """A lone column is for the class of its name, or else for the positive class."""
        classes = self.expected.classes
        if not self.expected.by_class or len(classes) != 2 or _GENERATED_NAME.fullmatch(name):
            return {name: None}
        label = class_named(name, classes)
        if label is not None and name not in ("0", "1"):  # pandas' names for nameless columns
            return {name: label}
        positive, other = classes[self.expected.positive], classes[1 - self.expected.positive]
        if self._points_away(name, other):
            raise self._refusal(
                f"The column {name!r:.60} could be for the class {other!r:.40} or for "
                f"{positive!r:.40}."
            )
        return {name: None}

    def _points_away(self, name: str, other: Label) -> bool:
        """Whether a name such as p_no, not_churn or proba_0 may mean the `other` class."""
        mentioned, rest = self._mentions(name), self._mention.sub("", _words(name))
        position = str(1 - self.expected.positive)
        return (
            other in mentioned
            or _NEGATION.search(rest) is not None
            or (not name.isdigit() and position in re.findall(r"\d+", rest))
        )

    def _numbered(self, names: Sequence[str]) -> Chosen:
        """Columns that a library numbered follow the holdout's classes, as an array's do."""
        classes = self.expected.classes
        if len(names) == len(classes) and all(map(_GENERATED_NAME.fullmatch, names)):
            return dict(zip(names, classes, strict=True))
        digits = [name for name in names if name.isdigit()]
        if len(digits) < 2 or digits != list(map(str, range(len(digits)))):
            return {}
        by_name = _classes_named(digits, classes)
        if len(digits) != len(classes) or (None not in by_name and by_name != classes):
            raise self._refusal(
                f"The columns 0 to {digits[-1]} could be positions, or the names of classes."
            )
        return dict(zip(digits, classes, strict=True))

    def _named(self, names: Sequence[str]) -> Chosen:
        found = zip(names, _classes_named(names, self.expected.classes), strict=True)
        return {name: label for name, label in found if label is not None}

    def _mentioning(self, names: Sequence[str]) -> Chosen:
        """One column for each class, with names such as p_yes and p_no."""
        found = {name: labels[0] for name in names if len(labels := self._mentions(name)) == 1}
        complete = len(found) == len(set(found.values())) == len(self.expected.classes)
        return {**found} if complete else {}

    def _mentions(self, name: str) -> list[Label]:
        return [self._classes_by_words[words] for words in self._mention.findall(_words(name))]

    @cached_property
    def _classes_by_words(self) -> dict[str, Label]:
        return {_words(label): label for label in self.expected.classes}

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        longest_first = sorted(self._classes_by_words, key=len, reverse=True)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def _refusal(self, problem: str) -> InvalidRequest:
        return InvalidRequest(f"{problem} {self.remedy}")
