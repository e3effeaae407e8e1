"""What is stored. Amounts are integers, in millionths of the ledger's unit."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from holdoutguard_service.store.redis.keys import SERVICE


class Position(NamedTuple):
    """How far a ledger has got: its last entry, and the balance after it. Later ones rank higher.

    `losses` counts the times that it was found to have lost entries. `created_ms` tells one
    store's own ledger from another's.
    """

    losses: int
    entries: int
    id_ms: int
    spent: int
    total: int
    created_ms: int

    @property
    def entry_id(self) -> str:
        return f"{self.id_ms}-{self.entries}"


class Account(NamedTuple):
    """A ledger's running sums. `reserve` is what runs must leave for a certificate.

    `vault_spent` is what counts against the vault, and `vault_paid` what the same entries took
    from the budget. `vault_full` is all that its own answers have told of the vault, in every
    edition and without any discount. `notices` tell auditors of anything that befell it.
    `next_edition` is the id of the latest refresh to begin. Only one that is `linked` has ever
    shared rows with another.
    """

    retired: bool
    wrapped_key: bytes | None
    notices: list[str]
    edition_id: str
    next_edition: str
    last_id_ms: int
    entries: int
    total: int
    spent: int
    reserve: int
    answers: int
    certificates: int
    refusals: int
    created_ms: int
    vault_spent: int
    vault_paid: int
    lead_ms: int
    losses: int
    vault_full: int
    linked: int
    inherited_spent: int
    inherited_vault: int
    closed: int

    @property
    def updated_ms(self) -> int:
        return self.last_id_ms - self.lead_ms

    @property
    def position(self) -> Position:
        return Position(
            self.losses, self.entries, self.last_id_ms, self.spent, self.total, self.created_ms
        )


class EditionStart(NamedTuple):
    """What a holdout had itself spent, told of its vault and lost when an edition began.

    `oldest` is the edition in which that edition's oldest row was first sealed.
    """

    spent: int = 0
    vault: int = 0
    losses: int = 0
    oldest: int = 1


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
    format: int = 1
    vault_allowance: int | None = None

    @property
    def is_searcher(self) -> bool:
        """It cannot certify, so none of its allowance is kept back for that."""
        return self.role == "searcher"

    @property
    def spender(self) -> str:
        """Its name in the running sums."""
        return f"{self.id} {self.name}"


OPERATOR = Grant("operator", "(operator)", "custodian", SERVICE, hash="", created_ms=0)
"""Who the log names for `holdoutguard admin`, which holds no token, and for lost spending."""


@dataclass(frozen=True, repr=False)
class Document:
    """A run's state, or the like. `secret` and `bulk` are encrypted; `bulk` is seldom rewritten."""

    version: bytes
    public: dict[str, Any]
    secret: bytes | None
    bulk: bytes | None


@dataclass(frozen=True)
class Entry:
    """One line of the audit log. `spent` and `total` are the balance after it.

    Ids never fall, so after the clock is put back an id's time leads the true one by `lead_ms`.
    """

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
    lead_ms: int = 0

    @property
    def time_ms(self) -> int:
        return int(self.id.partition("-")[0]) - self.lead_ms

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
    """One consistent read of all that a request needs from a ledger.

    `missing` are those of the positions asked about whose entries the log lacks.
    """

    now_ms: int
    account: Account
    grant: Grant | None
    stored_grant: bytes | None
    token_spent: int
    document: Document | None
    reply: StoredReply | None
    format: int
    missing: list[Position]
