"""Records what a search has computed and been told, so that it can resume without paying twice.

A search is a function of these records. Resuming runs it again from the start, on the records.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import orjson

from holdoutguard.results.answers import Winner
from holdoutguard.run import Run
from holdoutguard_core.errors import Conflict, InvalidRequest

T = TypeVar("T")

_FIRST_FORMAT, _FORMAT = "holdoutguard feature selection 1", "holdoutguard feature selection 2"
_CHOSEN = "chosen_so_far"


class Journal:
    """`fingerprint` stands for the data and the settings. With a `path`, records go to disk."""

    def __init__(self, fingerprint: str, path: Path | None = None) -> None:
        self.fingerprint, self._path = fingerprint, path
        self.has_first_format = False
        """Such a search stops by a fixed `tol`, and its records fit no other rule."""
        try:
            self._records: list[Any] = [] if path is None else self._load(path)
        except OSError as error:
            raise InvalidRequest(
                f"The checkpoint {path} cannot be used ({error.strerror}). "
                "Name a file in a folder that you may write to."
            ) from None
        self.rewind()

    def rewind(self) -> None:
        self._may_lack_a_reply = bool(self._records)
        self._unread, self._answers = deque(self._records), 0

    def free(self, compute: Callable[[], T]) -> T:
        """The next record, or else what `compute` returns, which must be plain JSON."""
        if self._unread:
            recorded: T = self._unread.popleft()
            return recorded
        value = compute()
        self._records.append(value)
        if self._path is not None:
            _append(self._path, value)
        return value

    def note_chosen(self, names: Sequence[str]) -> None:
        """For whoever reads the file after a crash. Resuming skips these lines."""
        if self._path is not None and not self._unread:
            _append(self._path, {_CHOSEN: list(names)})

    def paid(self, run: Run, ask: Callable[[], Winner]) -> Winner:
        """The same for a request that `run` charges for."""

        def reply() -> dict[str, Any]:
            winner = (self._may_lack_a_reply and self._lost_reply(run)) or ask()
            self._may_lack_a_reply = False
            return {"winner": asdict(winner), "answers": self._answers + 1}

        record = self.free(reply)
        self._answers = record["answers"]
        return Winner.parse(record["winner"])

    def _lost_reply(self, run: Run) -> Winner | None:
        """The audit log has the answer to a request that was cut off after it was charged."""
        described = run.describe()
        answers = described["answers"]
        if answers == self._answers:
            return None
        if answers != self._answers + 1:
            raise Conflict(
                f"The run {run.name!r} has expired, or another job went on with it. "
                "Delete the checkpoint to start afresh."
            )
        entries = run.holdout.audit(run=described["name_in_log"], newest_first=True)
        details = next((entry.details for entry in entries if entry.answers), None)
        if details is None:
            raise Conflict(
                f"The last answer of the run {run.name!r} went to another token. Resume with "
                "that token, or delete the checkpoint to start afresh."
            )
        return Winner.parse(details if "index" in details else details["answers"][0] | {"index": 0})

    def _load(self, path: Path) -> list[Any]:
        header = {"format": _FORMAT, "fingerprint": self.fingerprint}
        content = path.read_bytes() if path.exists() else b""
        if not content:
            _append(path, header)
            return []
        *lines, torn = content.split(b"\n")
        try:
            first, *records = map(orjson.loads, lines)
        except ValueError:
            first = None
        if not isinstance(first, dict) or first.get("format") not in (_FIRST_FORMAT, _FORMAT):
            raise InvalidRequest(
                f"{path} is no checkpoint that this release reads. Name a new file."
            )
        if first.get("fingerprint") != self.fingerprint:
            raise InvalidRequest(
                f"{path} is the checkpoint of a fit with other data, settings or holdout. "
                "Delete it, or name a new file."
            )
        self.has_first_format = first["format"] == _FIRST_FORMAT
        os.truncate(path, len(content) - len(torn))
        return [each for each in records if not (isinstance(each, dict) and _CHOSEN in each)]


def _append(path: Path, record: Any) -> None:
    with path.open("ab") as file:
        file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        file.flush()
        os.fsync(file.fileno())
