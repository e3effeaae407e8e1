"""Finds the twins of a holdout or a table: those, retired ones too, that share rows with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits, wire
from holdoutguard_service.analyses import traits
from holdoutguard_service.analyses.sketches import Sample
from holdoutguard_service.analyses.traits import Traits
from holdoutguard_service.store.ledger.keyring import Cipher
from holdoutguard_service.store.ledger.registry import Overlap
from holdoutguard_service.usecases.service import Service

_MOST_TWINS = 1_000
_NAMED = "named"
_EXACT = "exact"


@dataclass(frozen=True, repr=False)
class Sketch:
    """What the service keeps for good, encrypted, to recognise a holdout's rows by.

    `fingerprints` are keyed hashes of all its labels. `dealt_by` is "named" if its units have names
    of their own, and otherwise a hash of the numbers that they have instead.
    """

    samples: dict[str, Sample] = field(default_factory=dict)
    fingerprints: list[str] = field(default_factory=list)
    dealt_by: str = ""

    def encrypt(self, cipher: Cipher, ledger: str) -> bytes:
        pieces = wire.encode(vars(self))
        return cipher.encrypt(f"sketch {ledger}", b"".join(pieces))

    @classmethod
    def decrypt(cls, cipher: Cipher, ledger: str, ciphertext: bytes) -> Self:
        return cls(**wire.decode(cipher.decrypt(f"sketch {ledger}", ciphertext)))


class TwinFinder:
    """Compares new rows with each sketch once, however often their sealing loses a race."""

    def __init__(
        self,
        service: Service,
        canonical_forms: Iterable[bytes],
        own_traits: Traits,
        unit_keys: NDArray[Any] | None = None,
    ) -> None:
        self._service, self._cipher, self._traits = service, service.own_cipher(), own_traits
        self.sketch = Sketch(
            _samples(own_traits),
            [self._cipher.fingerprint(form) for form in canonical_forms],
            "" if unit_keys is None else self._dealt_by(unit_keys),
        )
        self._compared: set[str] = set()
        self._overlaps: dict[str, Overlap] = {}

    def find(self) -> dict[str, Overlap]:
        """The twins, by id."""
        registry = self._service.registry
        if not registry.all_sketched():
            for ledger in registry.holdouts():
                sketch_if_missing(self._service, ledger)
            registry.note_all_sketched()
        known = registry.sketches(lambda *stored: Sketch.decrypt(self._cipher, *stored))
        unseen = {ledger: known[ledger] for ledger in known.keys() - self._compared}
        self._overlaps |= self._compare(unseen)
        self._compared.update(unseen)
        limits.check(
            len(self._overlaps), _MOST_TWINS, "sealings of these rows", "Seal unseen data."
        )
        return dict(self._through_twins()) | self._overlaps

    def _compare(self, earlier: dict[str, Sketch]) -> dict[str, Overlap]:
        matches: dict[str, dict[str, bool]] = {}
        for name, trait in self._traits.items():
            ledgers = [ledger for ledger, sketch in earlier.items() if name in sketch.samples]
            same, dealt_alike = trait.compare([earlier[each].samples[name] for each in ledgers])
            for index in np.flatnonzero(same).tolist():
                matches.setdefault(ledgers[index], {})[name] = bool(dealt_alike[index])
        overlaps = {
            ledger: Overlap(
                list(by), all(by.values()) and earlier[ledger].dealt_by == self.sketch.dealt_by
            )
            for ledger, by in matches.items()
        }
        return {
            ledger: Overlap([_EXACT], False) for ledger in self._exact_twins(earlier)
        } | overlaps

    def _exact_twins(self, earlier: dict[str, Sketch]) -> Iterator[str]:
        """Format 1 kept a fingerprint under a holdout's name, which several may have had."""
        registry, own = self._service.registry, set(self.sketch.fingerprints)
        first_names = set(map(registry.sealed_as, own)) - {""}
        names = registry.holdouts() if first_names else {}
        for ledger, sketch in earlier.items():
            named = not sketch.fingerprints and names.get(ledger) in first_names
            if named or own.intersection(sketch.fingerprints):
                yield ledger

    def _through_twins(self) -> Iterator[tuple[str, Overlap]]:
        """A twin's twin counts too, unless the trait that joins them would have shown it here."""
        for twin, overlap in self._overlaps.items():
            for ledger, onward in self._service.registry.twins(twin).items():
                if not set(overlap.traits) & set(onward.traits):
                    yield ledger, Overlap([], False)

    def _dealt_by(self, unit_keys: NDArray[Any]) -> str:
        """Rows that are only counted get new numbers, and so new parts, when one is dropped."""
        lowest, highest = int(unit_keys.min()), int(unit_keys.max())
        counted = highest - lowest + 1 == len(unit_keys)
        return self._cipher.fingerprint(f"{lowest} {highest}".encode()) if counted else _NAMED


def sketch_if_missing(service: Service, ledger: str) -> None:
    """Format 1 kept no sketch. One can be made for as long as the holdout is not retired."""
    snapshot = None if service.registry.has_sketch(ledger) else service.ledgers.snapshot(ledger)
    if snapshot is None:
        return

    def part(name: str) -> dict[str, Any]:
        ciphertext, wrapped_key = service.ledgers.sealed(ledger, name), snapshot.account.wrapped_key
        if not (ciphertext and wrapped_key):
            return {}
        return wire.decode(service.keyring.cipher(ledger, wrapped_key).decrypt(name, ciphertext))

    found: Traits = {}
    if labels := part("labels"):
        lots = np.zeros(len(labels["values"]), np.uint16)
        keys = None if service.ledgers.record(ledger).vault_rows else part("ids").get("keys")
        found = traits.of_holdout(labels["values"], keys, None, lots)
    elif table := part("variables"):
        found = traits.of_table(dict(zip(table["names"], table["values"], strict=True)))
    sketch = Sketch(_samples(found))
    service.registry.add_sketch(ledger, sketch.encrypt(service.own_cipher(), ledger))


def _samples(own_traits: Traits) -> dict[str, Sample]:
    return {name: trait.sample() for name, trait in own_traits.items()}
