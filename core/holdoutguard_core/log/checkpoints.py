"""A checkpoint: the SHA-256 of a log's first entries.

What is hashed is frozen, so that a later release can check an earlier one's checkpoint. To hash
anything else, add a version beside "hg1" and keep this one.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from holdoutguard_core.errors import InvalidRequest

_CHECKPOINT = re.compile(r"hg1:(service|h-[0-9a-f]{16}):([1-9][0-9]{0,17}):([0-9a-f]{64})")
_FACTS = ("name", "task", "rows", "effective_rows", "classes", "loss_cap", "balance")
_FIELDS = ("sequence", "time", "kind", "token", "token_id", "run", "answers")
_AMOUNTS = ("cost", "spent", "total")
# The standard library's, as orjson has changed how it writes floats between releases.
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


@dataclass(frozen=True)
class Checkpoint:
    """`ledger` is a holdout's id, or "service"."""

    ledger: str
    entries: int
    digest: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _CHECKPOINT.fullmatch(text.strip())
        if match is None:
            raise InvalidRequest(
                "That is not a checkpoint. Give all of one that `holdoutguard verify` printed: "
                "hg1:ID:ENTRIES:DIGEST."
            )
        return cls(match[1], int(match[2]), match[3])

    def __str__(self) -> str:
        return f"hg1:{self.ledger}:{self.entries}:{self.digest}"


class Transcript:
    """Hashes a line for the first edition's facts, on which prices rest, then each entry."""

    def __init__(self, ledger: str, description: Mapping[str, Any]) -> None:
        self._ledger, self._entries, self._hash = ledger, 0, hashlib.sha256()
        first = {**description, **(description.get("first_edition") or {})}
        self._add_line([ledger, *(first.get(fact) for fact in _FACTS)])

    def add(self, entry: Mapping[str, Any]) -> None:
        millionths = [round(entry[amount] * 1e6) for amount in _AMOUNTS]
        self._add_line([*(entry[field] for field in _FIELDS), *millionths, entry["details"]])
        self._entries += 1

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._ledger, self._entries, self._hash.hexdigest())

    def _add_line(self, values: list[Any]) -> None:
        self._hash.update(f"{_canonical(values)}\n".encode())
