"""A receipt is the service's signed note of the last log entry that a client saw.

The client sends it back, so the service can tell when its store has lost what it answered.
"""

from collections.abc import Mapping

HEADER = "Holdoutguard-Receipt"


class Receipts:
    """A client's latest receipt for each holdout, and for the service's own log."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}

    def headers_for(self, path: str) -> dict[str, str]:
        receipt = self._latest.get(_holdout_in(path))
        return {HEADER: receipt} if receipt else {}

    def keep(self, path: str, reply_headers: Mapping[str, str]) -> None:
        if receipt := reply_headers.get(HEADER):
            self._latest[_holdout_in(path)] = receipt


def _holdout_in(path: str) -> str:
    return path.partition("?")[0].partition("/v1/holdouts/")[2].partition("/")[0].partition("@")[0]
