"""The client of holdoutguard, a service that stops searches from overfitting their holdout set."""

from holdoutguard import saved_models  # noqa: F401
from holdoutguard.client import Client
from holdoutguard.holdout import Holdout
from holdoutguard.planning.planner import plan
from holdoutguard.reports.results import Closing, Report
from holdoutguard.results.answers import Answer, Winner
from holdoutguard.results.base import Entry, TokenInfo, Total
from holdoutguard.results.budget import Budget
from holdoutguard.results.certificates import Certificate, Champion, Gate, Promotion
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
    MarginOutOfReach,
    NotFound,
    RateLimited,
    Unauthorized,
    Unavailable,
    UnsafeLabels,
)
from holdoutguard_core.metrics.metric import Metric

__all__ = [
    "Answer",
    "Budget",
    "BudgetExhausted",
    "Certificate",
    "Champion",
    "Client",
    "Closing",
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
    "MarginOutOfReach",
    "Metric",
    "NotFound",
    "Promotion",
    "RateLimited",
    "Report",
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
