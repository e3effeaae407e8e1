"""What a log says of a holdout's past: how it was sealed, and what has befallen it since."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from holdoutguard_core.description import Description
from holdoutguard_service.store.ledger.log import Log, LogFilter
from holdoutguard_service.store.ledger.records import Account, Entry
from holdoutguard_service.store.recovery import erasure
from holdoutguard_service.usecases.sealing import checks
from holdoutguard_service.usecases.service import Service

REMEMBERED_HOLDOUTS = 4096


@dataclass(frozen=True)
class Past:
    """The certificates of a `doubtful` holdout may be false."""

    sealed_budget: int
    notices: list[str]
    doubtful: bool


def past_of(service: Service, record: Description, account: Account) -> Past:
    [restores] = service.log.counts(record.id, "kind:restore")
    budget, logged, doubtful = _read(
        service.log, record.id, record.edition, restores, account.losses
    )
    notices = [*record.notices, *(each for each in logged if each not in record.notices)]
    if account.retired and not erasure.is_done(service.backend, record.id):
        notices.append(erasure.NOTICE)
    return Past(budget, notices + account.notices, doubtful)


@lru_cache(maxsize=REMEMBERED_HOLDOUTS)
def _read(
    log: Log, ledger: str, edition: int, restores: int, losses: int
) -> tuple[int, tuple[str, ...], bool]:
    """The budget at sealing, the notices that only the log may hold, and whether any casts doubt.

    The counts tell when to read it again.
    """
    first = next(log.entries(ledger, LogFilter(limit=1)), None)
    if first is None:
        return 0, ("Its log is missing. Run `holdoutguard verify`.",), True
    sealings = first, *log.tagged(ledger, "kind:refresh")
    overridden = [check for each in sealings for check in each.details.get("overridden", [])]
    doubts = checks.notices([check for check in overridden if check != "duplicate"])
    for upgrade in log.tagged(ledger, "kind:upgrade"):
        doubts += upgrade.details["doubts"]
    claims = [
        f"On {day_of(entry)} it was restored from a backup, with nothing counted as lost."
        for entry in log.tagged(ledger, "kind:restore")
    ]
    return first.total, tuple(dict.fromkeys(doubts + claims)), bool(doubts)


def day_of(entry: Entry) -> str:
    return f"{datetime.fromtimestamp(entry.time_ms / 1000, UTC):%Y-%m-%d}"
