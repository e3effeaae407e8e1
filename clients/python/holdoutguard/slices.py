"""Slice finding."""

from typing import Any


def find_slices(holdout: Any) -> Any:
    raise NotImplementedError
