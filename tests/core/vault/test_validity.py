"""A brief run of `python -m benchmarks.vault validity`."""

import pytest

from tests.support import vault_analyst
from tests.support.vault_analyst import WORLDS, is_fooled


@pytest.mark.parametrize("world", WORLDS, ids=str)
def test_an_analyst_who_knows_the_search_labels_rarely_gets_a_false_answer(world, rng, monkeypatch):
    monkeypatch.setattr(vault_analyst, "_POPULATION", 100_000)

    fooled = sum(is_fooled(world, 600, rng) for _ in range(20))

    assert fooled <= 3  # at the promised 5%, more has a chance of 1.6%
