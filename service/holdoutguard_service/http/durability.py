"""No reply leaves until all that its request read would survive a failover, and is marked."""

from collections.abc import Iterable, Iterator

from flask import Flask, Response, g, request

from holdoutguard_core import receipts
from holdoutguard_core.errors import HoldoutGuardError, Unavailable
from holdoutguard_service.usecases.service import Service

_RECEIPT = f"HTTP_{receipts.HEADER.upper().replace('-', '_')}"


def install(app: Flask, service: Service) -> None:
    def begin() -> None:
        service.backend.begin()
        service.ledgers.begin(request.environ.get(_RECEIPT, ""))

    def confirm(response: Response) -> Response:
        if response.status_code >= 500:
            return response
        try:
            service.backend.confirm_reads()
            write_marks()
        except HoldoutGuardError as error:
            return app.make_response(app.handle_user_exception(error))
        if (session := g.get("session")) and (receipt := service.ledgers.receipt(session.ledger)):
            response.headers.add(receipts.HEADER, receipt)
        if response.is_streamed and not response.direct_passthrough:
            response.response = confirmed(response.iter_encoded())
        return response

    def write_marks() -> None:
        try:
            service.ledgers.write_marks()
        except OSError as error:
            # Budgets stay readable, and custodians can act, but no answer leaves unmarked.
            session = g.get("session")
            if session and session.has_answer:
                raise Unavailable(
                    f"The service cannot write to its state folder: {error.strerror}. Mend that, "
                    "and send this again under the same Idempotency-Key."
                ) from None

    def confirmed(pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            service.backend.confirm_reads()
            yield piece

    app.before_request(begin)
    app.after_request(confirm)
