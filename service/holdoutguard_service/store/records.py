"""What is stored. Amounts are integers, in millionths of the ledger's unit."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

FORMAT = 2
"""The version of all that is stored. A change to it comes with a migration."""


class Account(NamedTuple):
    """A ledger's running sums. `reserve` is what runs must leave for a certificate.

    `vault_spent` is what counts against the vault, and `vault_paid` what the same entries took
    from the budget. `notices` tell auditors, in a sentence each, of anything that befell it.
    """

    retired: bool
    wrapped_key: bytes | None
    total: int
    spent: int
    reserve: int
    entries: int
    answers: int
    certificates: int
    refusals: int
    created_ms: int
    updated_ms: int
    vault_spent: int
    vault_paid: int
    notices: list[str]


@dataclass(frozen=True)
class Grant:
    """What a token may do. Only a hash of the token is kept."""

    id: str
    name: str
    role: str
    ledger: str
    hash: str = field(repr=False)
    created_ms: int
    allowance: int | None = None
    expires_ms: int | None = None
    revoked: bool = False

    @property
    def spender(self) -> str:
        """Its name in the running sums."""
        return f"{self.id} {self.name}"


@dataclass(frozen=True, repr=False)
class Document:
    """A run's state, or the like. `secret` and `bulk` are encrypted; `bulk` is seldom rewritten."""

    version: bytes
    public: dict[str, Any]
    secret: bytes | None
    bulk: bytes | None


@dataclass(frozen=True)
class Entry:
    """One line of the audit log. `spent` and `total` are the balance after it."""

    id: str
    kind: str
    token: str
    token_id: str
    run: str
    cost: int
    answers: int
    spent: int
    total: int
    details: dict[str, Any]

    @property
    def time_ms(self) -> int:
        return int(self.id.partition("-")[0])

    @property
    def sequence(self) -> int:
        return int(self.id.partition("-")[2])


@dataclass(frozen=True, repr=False)
class StoredReply:
    """A reply is its log entry's details, unless it is `private` and so kept encrypted."""

    digest: str
    entry_id: str
    private: bytes | None


@dataclass(frozen=True, repr=False)
class Snapshot:
    """One consistent read of all that a request needs from a ledger."""

    now_ms: int
    account: Account
    grant: Grant | None
    stored_grant: bytes | None
    token_spent: int
    document: Document | None
    reply: StoredReply | None
