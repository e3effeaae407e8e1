"""The service's list of holdouts: names, marks of rows, links, and sealings in progress.

A holdout's keys and this list lie in different Cluster slots, so sealing takes two commits. The
id is pending until the second; `abandon` erases a holdout only while it still is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from holdoutguard_service.store.ledger.changes import Argument, Effect, Expect, Write
from holdoutguard_service.store.ledger.records import Grant
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE, Part, key
from holdoutguard_service.store.redis.node_connection import pairs

MARKS = "marks"
"""A hash in the service's ledger: an id, an edition and a nonce -> an encrypted batch of marks."""

_STALLED_MS = 600_000


class Link(NamedTuple):
    """An heir inherits what a source spent in its editions `since` to `until`.

    `searches` says that the source's searches may have read rows of the heir's vault. `ends` is
    the heir's last edition with any of those rows. A 0 stands for no end.

    A refresh stores its links before its edition, and may fail in between. So `searches` and
    `since` hold from the heir's edition `starts`, and `former` has their values before it.
    """

    searches: bool
    since: int = 1
    until: int = 0
    ends: int = 0
    starts: int = 0
    former: Sequence[int] = ()

    def in_edition(self, edition: int) -> "Link":
        """The link as it holds for that edition of the heir."""
        if edition >= self.starts:
            return self
        return self._replace(searches=bool(self.former[0]), since=self.former[1])


class Registry:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def holdouts(self) -> dict[str, str]:
        """The name of every holdout, by id."""
        return self._all(Part.HOLDOUTS)

    def find(self, name_or_id: str) -> str | None:
        named, listed = self._backend.call(
            SERVICE,
            ("HGET", key(SERVICE, Part.NAMES), name_or_id),
            ("HEXISTS", key(SERVICE, Part.HOLDOUTS), name_or_id),
        )
        return name_or_id if listed else named and named.decode()

    def batches(self) -> frozenset[str]:
        """The names of all batches of marks."""
        return frozenset(map(bytes.decode, self._backend.read(SERVICE, "HKEYS", MARKS)))

    def batch(self, name: str) -> bytes:
        return bytes(self._backend.read(SERVICE, "HGET", MARKS, name))

    def links(self, heir: str) -> dict[str, Link]:
        """By source."""
        stored = self._all(f"links:{heir}")
        return {source: Link(*orjson.loads(link)) for source, link in stored.items()}

    def put_link(self, heir: str, source: str, link: Link) -> Effect:
        return Write("HSET", f"links:{heir}", (source, orjson.dumps(tuple(link))))

    def set_in_account(self, ledger: str, name: str, value: Argument) -> None:
        """Unlogged, for a flag that must be there before a commit to the service's ledger."""
        self._backend.call(ledger, ("HSET", key(ledger, Part.ACCOUNT), name, value), durable=True)

    def begin(self, ledger: str, now_ms: int) -> None:
        self._backend.call(SERVICE, ("HSET", key(SERVICE, Part.PENDING), ledger, now_ms))

    def claim(self, ledger: str, began_ms: int, name: str, holder: str | None) -> list[Effect]:
        """Lists the holdout, if `name` is still held by `holder`."""
        return [
            Expect(Part.PENDING, ledger, str(began_ms)),
            Expect(Part.NAMES, name, holder or ""),
            Write("HDEL", Part.PENDING, (ledger,)),
            Write("HSET", Part.NAMES, (name, ledger)),
            Write("HSET", Part.HOLDOUTS, (ledger, name)),
        ]

    def abandon(self, ledger: str, author: Grant | None = None) -> None:
        [was_pending] = self._backend.call(
            SERVICE, ("HDEL", key(SERVICE, Part.PENDING), ledger), durable=True
        )
        if was_pending:
            tags = ["kind:seal", *([f"token:{author.name}"] if author else [])]
            parts = [*Part, *map(keys.index, tags)]
            self._backend.call(ledger, ("UNLINK", *(key(ledger, part) for part in parts)))

    def abandon_stalled(self, now_ms: int) -> None:
        """Erase what sealings left behind when their worker died between the commits."""
        for ledger, began_ms in self._all(Part.PENDING).items():
            if now_ms - int(began_ms) > _STALLED_MS:
                self.abandon(ledger)

    def _all(self, part: str) -> dict[str, str]:
        return pairs(self._backend.read(SERVICE, "HGETALL", part))
