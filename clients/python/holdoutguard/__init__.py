"""The client of holdoutguard, a service that stops searches from overfitting their holdout set."""

from holdoutguard.answers import Answer, Winner
from holdoutguard.budget import Budget
from holdoutguard.certificates import Certificate, Gate
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard.planner import plan
from holdoutguard.results import Entry, TokenInfo, Total
from holdoutguard.run import Run
from holdoutguard.tables import Table
from holdoutguard_core.errors import (
    BudgetExhausted,
    ConfigurationError,
    Conflict,
    Forbidden,
    HoldoutGuardError,
    HoldoutRetired,
    IdempotencyKeyReused,
    InvalidRequest,
    LimitExceeded,
    NotFound,
    RateLimited,
    Unauthorized,
    Unavailable,
    UnsafeLabels,
)

__all__ = [
    "Answer",
    "Budget",
    "BudgetExhausted",
    "Certificate",
    "Client",
    "ConfigurationError",
    "Conflict",
    "Entry",
    "Forbidden",
    "Gate",
    "Holdout",
    "HoldoutGuardError",
    "HoldoutRetired",
    "IdempotencyKeyReused",
    "InvalidRequest",
    "LimitExceeded",
    "NotFound",
    "RateLimited",
    "Run",
    "Table",
    "TokenInfo",
    "Total",
    "Unauthorized",
    "Unavailable",
    "UnsafeLabels",
    "Winner",
    "plan",
]
