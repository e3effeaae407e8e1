"""Finds the id of a vault's answer, or the digest of predictions, in what a user pasted."""

import re

from holdoutguard_core.errors import InvalidRequest

_KINDS = {"c-": "certificate", "g-": "gate", "p-": "promotion", "r-": "report"}
_ID = f"(?:{'|'.join(_KINDS)})[0-9a-f]{{16}}"
_REFERENCE = re.compile(rf"(?<![0-9a-z])(?:{_ID}|[0-9a-f]{{64}})(?![0-9a-z])")

ANSWER_KINDS = (*_KINDS.values(), "closing")


def find_reference(text: str) -> str:
    """Letter case, quotes and punctuation around it do not matter."""
    found = set(_REFERENCE.findall(text.lower()))
    if len(found) != 1:
        raise InvalidRequest(
            f"That holds {'several ids or digests' if found else 'no whole id or digest'}, so "
            "nothing was looked up. Give one id, such as c-0d6e3b71a59c24f8, or one digest."
        )
    return str(found.pop())


def kind_of(reference: str) -> str | None:
    """The kind of log entry that has this id, or None for a digest."""
    return _KINDS.get(reference[:2])


def digest_tag(kind: str, digest: str) -> str:
    """The index tag of the entries of this kind that are about those predictions."""
    return f"digest:{digest}" if kind == "certificate" else f"{kind}-digest:{digest}"


def not_on_record(reference: str) -> str:
    """What to tell a user whose look-up found nothing."""
    if kind := kind_of(reference):
        return f"No {kind} with this id is on record. Check the id before you rely on that result."
    return (
        "No predictions with this digest are on record. A digest is not a file's own SHA-256: it "
        "is taken after the predictions are read and put in the holdout's order. To check a file, "
        "run `holdoutguard certificate ID --predictions FILE`, or get its digest from "
        "`holdout.digest(predictions)`."
    )
