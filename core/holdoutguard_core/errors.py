"""One exception tree, raised by the service and rebuilt by the client from each problem's code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from holdoutguard_core.tokens import redact

PROBLEM_TYPE = "urn:holdoutguard:problem:"


class HoldoutGuardError(Exception):
    """Base of every error. `details` holds its numbers, which are attributes too."""

    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500
    _by_code: ClassVar[dict[str, type["HoldoutGuardError"]]] = {}

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(redact(message))  # it may quote a token that was given as a name
        self.details = details
        vars(self).update(details)

    def __init_subclass__(cls) -> None:
        HoldoutGuardError._by_code.setdefault(cls.code, cls)

    def to_problem(self) -> dict[str, Any]:
        """The error as an RFC 9457 problem document."""
        return {
            "type": PROBLEM_TYPE + self.code,
            "title": self.code.replace("_", " ").capitalize(),
            "status": self.status,
            "code": self.code,
            "detail": str(self),
            **self.details,
        }

    @staticmethod
    def from_problem(problem: dict[str, Any]) -> "HoldoutGuardError":
        """The error that a problem document describes."""
        standard = {"type", "title", "status", "code", "detail"}
        details = {key: value for key, value in problem.items() if key not in standard}
        kind = HoldoutGuardError._by_code.get(problem["code"], HoldoutGuardError)
        return kind(problem["detail"], **details)


class InvalidRequest(HoldoutGuardError, ValueError):
    """The input is wrong, and nothing was charged. `candidate` and `row` count from 0."""

    code, status = "invalid_request", 422
    candidate: int | None = None
    row: int | None = None


class MalformedRequest(InvalidRequest):
    """The body could not be parsed."""

    code, status = "malformed_request", 400


class MethodNotAllowed(InvalidRequest):
    """The route exists, under other methods."""

    code, status = "method_not_allowed", 405


class LimitExceeded(InvalidRequest):
    """The input is past a stated limit."""

    code, status = "limit_exceeded", 413


class UnsafeLabels(InvalidRequest):
    """Sealing would not keep these labels secret. `check` names the override."""

    code = "unsafe_labels"
    check: str


class Unauthorized(HoldoutGuardError):
    """The token is missing, unknown, expired or revoked."""

    code, status = "unauthorized", 401


class Forbidden(HoldoutGuardError):
    """The token's role or scope does not allow this."""

    code, status = "forbidden", 403


class NotFound(HoldoutGuardError):
    """No such holdout, run, token, certificate or route."""

    code, status = "not_found", 404


class Conflict(HoldoutGuardError):
    """The request contradicts what is stored, such as a name that is taken."""

    code, status = "conflict", 409


class IdempotencyKeyReused(Conflict):
    """The key was already used with another request."""

    code = "idempotency_key_reused"


class HoldoutRetired(HoldoutGuardError):
    """The labels are erased; only the log is left."""

    code, status = "holdout_retired", 410


class BudgetExhausted(HoldoutGuardError):
    """What is left does not cover the worst case. `answers` holds those that a batch reached.

    `scope` names the limit that was met: "holdout", "token", "vault", "run" or "reveals".
    """

    code, status = "budget_exhausted", 402
    scope: str
    needed: float
    remaining: float

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message, **details)
        self.answers: list[Any] = []


class MarginOutOfReach(HoldoutGuardError):
    """A certificate cannot be as narrow as its `margin` asks. `reachable` is what could be met."""

    code, status = "margin_out_of_reach", 422
    reachable: float


class RateLimited(HoldoutGuardError):
    """The token sends requests too fast."""

    code, status = "rate_limited", 429


class Unavailable(HoldoutGuardError):
    """The service or its Redis cannot be reached. A retry under the same key is safe."""

    code, status = "unavailable", 503


class ConfigurationError(HoldoutGuardError):
    """A setting, a key or an installed extra is missing or wrong."""

    code, status = "misconfigured", 503


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Names the input, such as "baseline", at the start of any refusal that is raised inside."""
    try:
        yield
    except InvalidRequest as error:
        raise type(error)(f"{subject}, {error}", **error.details) from None
