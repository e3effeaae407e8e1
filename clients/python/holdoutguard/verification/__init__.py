"""Checks a ledger against its own log, on the auditor's machine. It needs no label and no key."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from holdoutguard.client import Client
from holdoutguard.http.handles import Ledger, Sealed
from holdoutguard.verification.replay import Replay
from holdoutguard_core.errors import Forbidden
from holdoutguard_core.log.checkpoints import Checkpoint
from holdoutguard_core.log.entries.base import Details
from holdoutguard_core.pricing.codes import to_amount, to_bits

__all__ = ["Verdict", "verify", "verify_all"]

_SERVICE = "service"
_GROUPS: tuple[Literal["token", "run"], ...] = ("token", "run")


@dataclass(frozen=True)
class Verdict:
    """`repriced` sums the recomputed charges. A ledger that is gone has no `checkpoint`.

    `restorations` are the times at which the log itself says that a backup was restored. The
    first `before_upgrade` entries are an earlier release's: their charges are taken as logged.
    """

    name: str
    entries: int = 0
    repriced: float = 0.0
    unit: str = ""
    checkpoint: str | None = None
    problems: list[str] = field(default_factory=list)
    restorations: list[str] = field(default_factory=list)
    before_upgrade: int = 0

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(sealed: Sealed, *checkpoints: str) -> Verdict:
    """Reprice a holdout's or a table's log, and compare it with the balance and `checkpoints`.

    It is free, and may run while searches do. Raises Forbidden for an analyst, who is not shown
    the whole log, and InvalidRequest for text that is no checkpoint.
    """
    earlier = list(map(Checkpoint.parse, checkpoints))
    before = {by: _sums(sealed, by) for by in _GROUPS}
    description = sealed._request("GET", "")
    replay = _replay(sealed, sealed.id, description, earlier)
    entries = sealed._pages("/audit", "entries")
    # What was committed after the account was read is left to the next checkpoint.
    last = description["entries"]
    for entry in takewhile(lambda entry: entry["sequence"] <= last, entries):
        replay.add(entry)
    replay.compare_account(description)
    for by in _GROUPS:
        replay.compare_sums(by, before[by], _sums(sealed, by))
    replay.problems += [
        f"The checkpoint is of {each.ledger}, and {sealed.name!r} is {sealed.id}: it is another "
        "holdout's, or this one was sealed anew."
        for each in earlier
        if each.ledger != sealed.id
    ]
    return _verdict(sealed.name, description["budget"]["unit"], replay)


def verify_all(client: Client, *checkpoints: str) -> Iterator[Verdict]:
    """The same for every log that the token may read. A holdout that has vanished fails."""
    earlier = list(map(Checkpoint.parse, checkpoints))
    expected = {each.ledger: each.ledger for each in earlier}
    try:
        verdict, sealings = _verify_service(client, earlier)
    except Forbidden:
        if expected.keys() - {sealed.id for sealed in client.all_sealed()}:
            raise  # a token for one holdout cannot tell whether another is gone
    else:
        expected = {
            ledger: name for ledger, name in (expected | sealings).items() if ledger != _SERVICE
        }
        yield verdict
    for sealed in client.all_sealed():
        expected.pop(sealed.id, None)
        yield verify(sealed, *(str(each) for each in earlier if each.ledger == sealed.id))
    for ledger, name in expected.items():
        cut = f"History was cut: the service no longer has {ledger}, or this is another service."
        yield Verdict(name, problems=[cut])


def _verify_service(
    client: Client, earlier: Iterable[Checkpoint]
) -> tuple[Verdict, dict[str, str]]:
    """Its verdict, and the name of each holdout that it says was sealed, by id."""
    replay = _replay(client, _SERVICE, {}, earlier)
    sealings = {}
    for entry in client._pages("/audit", "entries"):
        replay.add(entry)
        if entry["kind"] == "seal":
            sealings[entry["details"]["id"]] = entry["details"]["name"]
    return _verdict("(service)", "", replay), sealings


def _replay(
    source: Ledger, ledger: str, description: Details, earlier: Iterable[Checkpoint]
) -> Replay:
    upgrade = max((entry.sequence for entry in source.audit(kind="upgrade")), default=0)
    return Replay(ledger, description, (each for each in earlier if each.ledger == ledger), upgrade)


def _sums(sealed: Sealed, by: Literal["token", "run"]) -> Counter[str]:
    return Counter({total.id or total.name: to_amount(total.spent) for total in sealed.totals(by)})


def _verdict(name: str, unit: str, replay: Replay) -> Verdict:
    replay.finish()
    checkpoint = str(replay.transcript.checkpoint())
    return Verdict(
        name,
        replay.entries,
        to_bits(replay.repriced),
        unit,
        checkpoint,
        replay.problems,
        replay.restorations,
        replay.before_upgrade,
    )
