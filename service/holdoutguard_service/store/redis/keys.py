"""The names of Redis keys. All keys of one ledger share a hash tag, and so a Cluster slot.

A ledger is a holdout's, under its immutable id, or the service's own.
"""

import re
from enum import StrEnum

SERVICE = "service"
HOLDOUT_ID = re.compile(r"h-[0-9a-f]{16}")


class Part(StrEnum):
    ACCOUNT = "account"  # hash: format, record, wrapped data key, state and running sums
    LOG = "log"  # stream, with ids of the form milliseconds-sequence
    TURNS = "turns"  # sorted set: commits that lost a race, oldest first
    TOKENS = "tokens"  # hash: token id -> grant
    SEALED = "sealed"  # hash: name -> ciphertext
    REFUSALS = "refusals"  # hash: token id -> the budget when its last refusal was logged
    DOCUMENTS = "documents"  # sorted set: document -> when it was last used
    SPENT_BY_TOKEN = "spent-by-token"  # these four are sorted sets of running sums
    SPENT_BY_RUN = "spent-by-run"
    ANSWERS_BY_TOKEN = "answers-by-token"
    ANSWERS_BY_RUN = "answers-by-run"
    # Hashes in the service's ledger alone:
    HOLDOUTS = "holdouts"  # id -> name, retired ones too
    NAMES = "names"  # name -> the id last sealed under it
    PENDING = "pending"  # id of a sealing in progress -> when it began


def key(ledger: str, part: str) -> str:
    return f"holdoutguard:{{{ledger}}}:{part}"


def document(name: str) -> str:
    """A hash that holds one run's state, or the like."""
    return f"document:{name}"


def piece(name: str, number: int) -> str:
    """A field of the sealed hash."""
    return f"{name} {number}" if number else name


def in_edition(name: str, edition_id: str) -> str:
    """Each edition has its own record and sealed parts. The first has no id."""
    return f"{name}@{edition_id}" if edition_id else name


def reply(idempotency: str) -> str:
    """A hash that points to a request's log entry."""
    return f"reply:{idempotency}"


def index(tag: str) -> str:
    """A stream of the ids of the log entries that have `tag`."""
    return f"by:{tag}"
