import pytest

from tests.support.overlaps import forget_sealed_rows


@pytest.fixture(autouse=True)
def _examples_can_be_sealed_again(service):
    """The examples end by closing their holdout, which bars its rows from later ones."""
    yield
    forget_sealed_rows(service)
