"""A brief run of `python -m benchmarks.vault validity`."""

import numpy as np
import pytest

from tests.support import vault_analyst
from tests.support.vault import LocalHoldout
from tests.support.vault_analyst import WORLDS, is_fooled


@pytest.mark.parametrize("world", WORLDS, ids=str)
def test_an_analyst_who_knows_the_search_labels_rarely_gets_a_false_answer(world, rng, monkeypatch):
    monkeypatch.setattr(vault_analyst, "_POPULATION", 100_000)

    fooled = sum(is_fooled(world, 600, rng) for _ in range(20))

    assert fooled <= 3  # at the promised 5%, more has a chance of 1.6%


def test_a_bad_row_that_only_the_vault_has_is_paid_for_once(rng):
    targets, errors = rng.normal(size=(2, 6000))
    holdout = LocalHoldout(targets, 0, rng)
    errors[(~holdout.mask).argmax()] = 1.6 * np.abs(errors[holdout.mask]).max()

    issued = [holdout.certify(targets + errors * (1 - night / 100), "rmse") for night in range(20)]

    assert [each.answer.name for each in issued].count("forecast") >= 17
    assert holdout.wear.amount < 40e6
