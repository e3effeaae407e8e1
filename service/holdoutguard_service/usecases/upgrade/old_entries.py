"""Reads the log entries of formats 1 and 2, which cannot change: checkpoints hash them."""

from dataclasses import replace
from typing import Any

from holdoutguard_core.description import Description
from holdoutguard_service.store.ledger.records import Entry, Grant
from holdoutguard_service.store.redis.keys import SERVICE

_HAD_POSITIVE_CLASS = ("precision", "recall", "f1")
_HAD_NO_CAP = (
    *_HAD_POSITIVE_CLASS,
    "error",
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "roc_auc",
)


def complete_answer(
    details: dict[str, Any], description: Description, notices: list[str]
) -> dict[str, Any]:
    """A logged certificate or gate, with the fields that its release did not log. For replies only.

    Format 1 logged no notices with a certificate, so it gets `notices`, the holdout's of today.
    """
    metric = details["metric"]
    return {
        "pos_label": description.classes[-1] if metric in _HAD_POSITIVE_CLASS else None,
        "chosen_cap": None if metric in _HAD_NO_CAP else details.get("cap"),
        "baseline": None,
        "notices": notices,
        "model": None,
        "baseline_model": None,
        "exact": True,
        "parameters": {},
        "period": None,
        "edition": 1,
    } | details


def as_shown(entry: Entry, reader: Grant) -> Entry:
    """Format 1 logged the name of a holdout with the same labels, which not every token may know.

    Tokens from format 1 could read it already, and may hold checkpoints that hash it.
    """
    return entry if reader.ledger == SERVICE or reader.format == 1 else without_other_name(entry)


def without_other_name(entry: Entry) -> Entry:
    details = entry.details
    if names_another_holdout(entry):
        return replace(entry, details=details | {"twin": True})
    if "checkpoint_without_name" in details:
        return replace(entry, details=details | {"checkpoint": details["checkpoint_without_name"]})
    return entry


def names_another_holdout(entry: Entry) -> bool:
    return isinstance(entry.details.get("twin"), str)
