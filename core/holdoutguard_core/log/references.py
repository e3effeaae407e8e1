"""Finds the id of a certificate or a gate, or the digest of predictions, in what a user pasted."""

import re

from holdoutguard_core.errors import InvalidRequest

_REFERENCE = re.compile(r"(?<![0-9a-z])(?:[cg]-[0-9a-f]{16}|[0-9a-f]{64})(?![0-9a-z])")
_KINDS = {"c-": "certificate", "g-": "gate"}


def find_reference(text: str) -> str:
    """Letter case, quotes and punctuation around it do not matter."""
    found = set(_REFERENCE.findall(text.lower()))
    if len(found) != 1:
        raise InvalidRequest(
            f"That holds {'several ids or digests' if found else 'no whole id or digest'}, so "
            "nothing was looked up. Give one id, such as c-0d6e3b71a59c24f8, or a SHA-256 in hex."
        )
    return str(found.pop())


def kind_of(reference: str) -> str | None:
    """The kind of log entry that has this id, or None for a digest."""
    return _KINDS.get(reference[:2])
