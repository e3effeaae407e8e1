"""No reply leaves until all that its request read from Redis would survive a failover."""

from collections.abc import Iterable, Iterator

from flask import Flask, Response

from holdoutguard_core.errors import HoldoutGuardError
from holdoutguard_service.usecases.service import Service


def install(app: Flask, service: Service) -> None:
    def begin() -> None:
        service.backend.begin()

    def confirm(response: Response) -> Response:
        if response.status_code >= 500:
            return response
        try:
            service.backend.confirm_reads()
        except HoldoutGuardError as error:
            return app.make_response(app.handle_user_exception(error))
        if response.is_streamed and not response.direct_passthrough:
            response.response = confirmed(response.iter_encoded())
        return response

    def confirmed(pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            service.backend.confirm_reads()
            yield piece

    app.before_request(begin)
    app.after_request(confirm)
