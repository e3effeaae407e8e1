"""Issues certificates, and finds them again."""

import math
import secrets
from collections.abc import Mapping
from functools import cache
from typing import Any

from holdoutguard_core import certificates
from holdoutguard_core.bounds import divergence
from holdoutguard_core.errors import NotFound
from holdoutguard_core.inputs import predictions
from holdoutguard_core.log import entries
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store import changes
from holdoutguard_service.store.changes import Change
from holdoutguard_service.store.log import LogFilter
from holdoutguard_service.usecases.holdouts import timestamp
from holdoutguard_service.usecases.scoring import Scoring
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact


def certify(session: Session, request: Mapping[str, Any]) -> Reply:
    scoring = Scoring.of(session, request.get("metric"), request.get("cap"))
    checked, metric = scoring.one(request), scoring.metric
    digest, price = predictions.digest(checked), certificates.certificate_price(scoring.scale)

    @cache  # not for a replay or a refusal, and not again after a lost race
    def measured() -> certificates.Measurement:
        return certificates.Measurement(scoring.scorer(), checked)

    def decide() -> Change:
        session.spending_limit(may_use_reserve=True).require(price)
        spent, number = session.account.spent, session.account.certificates + 1
        certified = measured().certify(to_bits(spent), number)
        low, high = sorted(map(metric.from_loss, (certified.low, certified.high)))
        certificate_id = f"c-{secrets.token_hex(8)}"
        details = {
            "id": certificate_id,
            "holdout": session.record.name,
            "metric": metric.name,
            "value": metric.from_loss(certified.value),
            "low": low if math.isfinite(low) else None,
            "high": high,
            "confidence": 1 - divergence.BETA,
            "cap": scoring.scale.cap,
            "cell": certified.cell,
            "number": number,
            "disclosed_bits": to_bits(spent),
            "cost_bits": to_bits(price),
            "digest": digest,
            "issued": timestamp(session.snapshot.now_ms),
        }
        # The interval holds only for the bits and the number that the commit confirms.
        effects = [
            changes.expect_account("spent", spent),
            changes.expect_account("certificates", number - 1),
            changes.set_account("certificates", number),
        ]
        tags = (f"certificate:{certificate_id}", f"digest:{digest}")
        return Change(
            entries.vault.Certificate,
            details,
            effects,
            price,
            price,
            may_use_reserve=True,
            answers=1,
            tags=tags,
        )

    return transact(session, decide)


def find(session: Session, certificate_id: str) -> Reply:
    page = session.service.log.page(session.ledger, LogFilter((f"certificate:{certificate_id}",)))
    if not page.entries:
        raise NotFound(
            f"{session.record.name!r} has no certificate {certificate_id!r:.80}. Check the id and "
            "the holdout before you trust that score."
        )
    return page.entries[0].details


def list_certificates(
    session: Session, digest: str | None, cursor: str | None, limit: int
) -> Reply:
    """Newest first; with `digest`, only those that these predictions earned."""
    tag = f"digest:{digest}" if digest else "kind:certificate"
    log_filter = LogFilter((tag,), cursor=cursor, newest_first=True, limit=limit)
    page = session.service.log.page(session.ledger, log_filter)
    return {"certificates": [entry.details for entry in page.entries], "cursor": page.cursor}
