"""Every limit on a request or a holdout. docs/limits.md states them, and a test keeps it so."""

from holdoutguard_core.errors import LimitExceeded

MIB = 1 << 20

ROWS = 5_000_000
CLASSES = 1_000
COLUMNS = 10_000
NAME_LENGTH = 64
TEXT_LENGTH = 256
LABEL_MAGNITUDE = 1e50
BUDGET = 10_000_000

BODY_BYTES = 256 * MIB
JSON_BYTES = 32 * MIB
JSON_VALUES = 6_000_000
JSON_CONTAINERS = 1_000_000
NESTING = 200
BATCH_VALUES = 128_000_000
CANDIDATES = 10_000
QUESTIONS = 200
PAGE_ENTRIES = 1_000

LOG_BYTES = 256 * MIB
SEARCHER_LOG_BYTES = 192 * MIB
RUNS = 10_000
SEARCHER_RUNS = 1_000
TOKENS = 10_000
CHAMPIONS = 100
RUN_IDLE_DAYS = 30
REPLAY_HOURS = 24

REQUESTS_PER_SECOND = 2_000
LABEL_CACHE_BYTES = 192 * MIB


def check(count: float, limit: float, what: str, remedy: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise LimitExceeded(f"Too many {what}: {count:,}, and the limit is {limit:,}. {remedy}")
