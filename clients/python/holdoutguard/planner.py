"""The planner."""

from typing import Any


def plan() -> Any:
    raise NotImplementedError


def plan_for_holdout(holdout: Any) -> Any:
    raise NotImplementedError
