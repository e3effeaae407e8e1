"""The service's list of holdouts: names, fingerprints, and sealings in progress.

A holdout's keys and this list lie in different Cluster slots, so sealing takes two commits. The
id is pending until the second; `abandon` erases a holdout only while it still is.
"""

from holdoutguard_service.store import keys
from holdoutguard_service.store.changes import Effect, Expect, Write
from holdoutguard_service.store.connection import Backend
from holdoutguard_service.store.keys import SERVICE, Part, key
from holdoutguard_service.store.records import Grant

_STALLED_MS = 600_000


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

    def sealed_as(self, fingerprint: str) -> str:
        """The name of the first holdout with this fingerprint, or ""."""
        [name] = self._backend.call(SERVICE, ("HGET", key(SERVICE, Part.FINGERPRINTS), fingerprint))
        return (name or b"").decode()

    def begin(self, ledger: str, now_ms: int) -> None:
        self._backend.call(SERVICE, ("HSET", key(SERVICE, Part.PENDING), ledger, now_ms))

    def claim(
        self, ledger: str, began_ms: int, name: str, holder: str | None, twins: dict[str, str]
    ) -> list[Effect]:
        """Lists the holdout, if `name` and each fingerprint in `twins` are held as they were."""
        effects: list[Effect] = [
            Expect(Part.PENDING, ledger, str(began_ms)),
            Expect(Part.NAMES, name, holder or ""),
            Write("HDEL", Part.PENDING, (ledger,)),
            Write("HSET", Part.NAMES, (name, ledger)),
            Write("HSET", Part.HOLDOUTS, (ledger, name)),
        ]
        for fingerprint, twin in twins.items():
            effects.append(Expect(Part.FINGERPRINTS, fingerprint, twin))
            effects.append(Write("HSETNX", Part.FINGERPRINTS, (fingerprint, name)))
        return effects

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

    def _all(self, part: Part) -> dict[str, str]:
        [flat] = self._backend.call(SERVICE, ("HGETALL", key(SERVICE, part)))
        return {a.decode(): b.decode() for a, b in zip(flat[::2], flat[1::2], strict=True)}
