"""Each kind of log entry is one class, which the service, the verifier and the pages all use."""

from collections.abc import Mapping
from typing import Any

from holdoutguard_core.log.entries import admin, runs, sealing, slices, tables, vault
from holdoutguard_core.log.entries.base import KINDS

__all__ = ["KINDS", "admin", "runs", "sealing", "slices", "summarise", "tables", "vault"]


def summarise(entry: Mapping[str, Any]) -> str:
    """What `entry` disclosed or changed. It is "" if only another release can read it."""
    try:
        return KINDS[entry["kind"]](entry["details"]).summary()
    except (LookupError, TypeError):
        return ""
