"""What the service returns."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from holdoutguard_core.inputs.rows import Mask


@dataclass(frozen=True)
class Result:
    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        """Ignores the fields that a newer service adds."""
        known = {each.name: document[each.name] for each in fields(cls) if each.name in document}
        for name in ("time", "issued", "created", "expires", "since"):
            if known.get(name):
                known[name] = datetime.fromisoformat(known[name])
        if "notices" in known:
            known["notices"] = tuple(known["notices"])
        return cls(**known)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """One that an earlier release saved lacks the newer fields."""
        missing = (each.name for each in fields(self) if not hasattr(self, each.name))
        vars(self).update(dict.fromkeys(missing), **state)


@dataclass(frozen=True)
class Entry(Result):
    """A line of the audit log. `spent` and `total` are the balance after it."""

    sequence: int
    time: datetime
    kind: str
    token: str
    token_id: str
    run: str | None
    answers: int
    unit: str
    cost: float
    spent: float
    total: float
    details: dict[str, Any]

    @property
    def cost_bits(self) -> float:
        return self.cost if self.unit == "bits" else 0.0


@dataclass(frozen=True)
class Total(Result):
    """What a token, the `tokens` of one name, or a run has spent."""

    name: str
    id: str | None
    spent: float
    answers: int
    tokens: int = 0
    revoked: int = 0


@dataclass(frozen=True)
class TokenInfo(Result):
    """A token, without its secret."""

    id: str
    name: str
    role: str
    allowance: float | None
    vault_allowance_bits: float | None
    created: datetime
    expires: datetime | None
    revoked: bool


if TYPE_CHECKING:
    from holdoutguard.holdout import Holdout


@dataclass(frozen=True, eq=False)
class Holder:
    """A holdout that shares rows with yours. `held` flags those that it has sealed now.

    `former` flags those that left it, at a refresh or its retirement. Unless it is `complete`, it
    has more of your rows than these, which it knows under other keys.
    """

    holdout: "Holdout"
    held: Mask
    former: Mask
    complete: bool

    @property
    def retired(self) -> bool:
        return bool(self.holdout.overview["budget"]["status"] == "retired")
