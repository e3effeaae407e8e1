"""Says which extra to install when an optional library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from holdoutguard_core.errors import ConfigurationError


class MissingExtra(ConfigurationError, ImportError):
    """An optional library is not installed."""


@contextmanager
def requires(extra: str) -> Iterator[None]:
    """Wrap the imports that `extra` provides in this."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs {error.name}, which comes with the `{extra}` extra. "
            f'In a clone of holdoutguard, run: pip install ".[{extra}]"'
        ) from None
