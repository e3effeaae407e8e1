"""A user's file with a label column, checked and ready to seal."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from holdoutguard import inputs
from holdoutguard.cli import files
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.labels import read_labels


class LabelledFile:
    """Columns are named as the user typed them; `settings` go to `Client.seal`."""

    def __init__(
        self,
        path: Path,
        *,
        label: str,
        id_: str | None,
        weight: str | None,
        attributes: Sequence[str],
        separator: str | None,
        task: str | None,
        **settings: Any,
    ) -> None:
        self.path, self.separator, self._settings = path, separator, settings
        self.frame = files.read_table(path, separator)
        self.label = files.column(self.frame, label, path)
        self.id = id_ and files.column(self.frame, id_, path)
        self._weight = weight and files.column(self.frame, weight, path)
        self.attributes = [files.column(self.frame, name, path) for name in attributes]
        self._refuse_label_twice()
        self._labels = self._read_labels(task)
        # The whole file's classes, since a rare one may miss the holdout and still be predicted.
        try:
            column = inputs.to_column(self._labels, "labels")
            self._classes = read_labels(column, None, task, None)[1]
        except InvalidRequest as error:
            raise files.at_data_row(error, self.frame.index, path) from None

    def seal(self, client: Client, name: str, rows: "pd.Index[Any] | None" = None) -> Holdout:
        """Seal these rows of the frame, in this order, or else all."""
        frame = self.frame if rows is None else self.frame.loc[rows]
        try:
            return client.seal(
                name,
                self._labels if rows is None else self._labels.loc[rows],
                task="classification" if self._classes else "regression",
                classes=self._classes or None,
                ids=files.whole_if_possible(frame[self.id]) if self.id else None,
                weights=frame[self._weight] if self._weight else None,
                attributes=frame[self.attributes] if self.attributes else None,
                **self._settings,
            )
        except InvalidRequest as error:
            raise files.at_data_row(error, frame.index, self.path) from None

    def _refuse_label_twice(self) -> None:
        if self.label in (self.id, self._weight, *self.attributes):
            raise InvalidRequest(f"{self.label!r} is the label, and cannot serve as anything else.")
        # pandas renames a second column of the same name like this.
        if f"{self.label}.1" in self.frame.columns:
            raise InvalidRequest(f"{self.path} has two columns {self.label!r}. Remove one.")

    def _read_labels(self, task: str | None) -> "pd.Series[Any]":
        labels = self.frame[self.label]
        if labels.dtype.kind in "if" and len(labels) > 3:
            last, others = labels.iloc[-1], labels.iloc[:-1]
            if last > others.max() and math.isclose(last, others.sum(), rel_tol=1e-6):
                self._refuse(labels[-1:].astype(str), "is the sum of the others. Remove the total")
        if pd.api.types.infer_dtype(labels) != "string":
            return labels
        labels = labels.str.strip()
        distinct = labels.dropna().drop_duplicates()
        self._refuse(distinct[distinct == self.label], "repeats the header. Remove that line")
        respelt = distinct[distinct.str.casefold().duplicated()]
        self._refuse(respelt, "differs from another class only in letter case. Spell them alike")
        if task != "classification" and distinct.str.fullmatch(files.NUMBER_LIKE).mean() > 0.5:
            self._refuse(
                distinct[pd.to_numeric(distinct, errors="coerce").isna()],
                "is not a plain number. Write numbers like 1234.5, or pass --task classification",
            )
        return labels

    def _refuse(self, labels: "pd.Series[Any]", problem: str) -> None:
        if len(labels):
            raise InvalidRequest(
                f"{self.path}, data row {labels.index[0] + 1}: "
                f"the label {labels.iloc[0]!r:.40} {problem}."
            )
