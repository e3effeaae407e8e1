from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdoutguard import InvalidRequest, verification
from holdoutguard_core.log.entries.base import Discrepancy, History
from holdoutguard_core.log.entries.sealing import Seal


@pytest.fixture
def described(http):
    return lambda holdout: http("GET", f"/v1/holdouts/{holdout.id}").json()


@pytest.fixture
def mask_of(http):
    def read(holdout):
        return np.array(http("GET", f"/v1/holdouts/{holdout.id}/search-rows").json()["mask"])

    return read


@pytest.mark.parametrize("share", [0, 0.3, 2 / 3])
def test_the_vault_gets_its_share(seal, labels, described, mask_of, share):
    holdout = seal(labels, vault=share)
    facts = described(holdout)

    assert facts["vault"] == share
    assert facts["vault_rows"] == pytest.approx(2000 * share, abs=110)  # 5 standard errors
    assert mask_of(holdout).sum() == facts["search_rows"] == 2000 - facts["vault_rows"]
    assert facts["effective_rows"] == facts["search_rows"]
    assert facts["vault_effective_rows"] == facts["vault_rows"]


@pytest.mark.parametrize(("units", "share"), [(299, 0), (300, 1 / 3), (450, 1 / 2), (600, 2 / 3)])
def test_the_default_vault_leaves_searches_enough_units(seal, rng, described, units, share):
    assert described(seal(rng.integers(0, 2, units)))["vault"] == share


@pytest.mark.parametrize(("count", "share"), [(10, 0), (29, 0), (30, 2 / 3), (400, 2 / 3)])
def test_thirty_groups_get_a_vault(seal, rng, described, count, share):
    groups = np.repeat(rng.permutation(count), 9)

    assert described(seal(rng.integers(0, 2, 9 * count), groups=groups))["vault"] == share


def test_too_few_groups_are_refused_with_a_remedy_that_works(seal, labels):
    with pytest.raises(InvalidRequest, match=r"rest on 9 groups.* leave `groups` out"):
        seal(labels, groups=np.arange(2000) % 9)

    assert seal(labels).rows == 2000


def test_a_class_found_only_in_the_vault_counts_against_it(seal, labels, mask_of):
    mask = mask_of(seal(labels))
    labels[np.flatnonzero(~mask)[[5, 300, 700, 900]]] = 2

    found, declared = seal(labels), seal(labels, classes=[0, 1, 2])

    assert found.budget().vault_bits == pytest.approx(np.log2(2001))
    assert declared.budget().vault_bits == 0
    assert verification.verify(found).ok


@pytest.mark.parametrize("kind", [int, float])
def test_the_description_says_nothing_else_of_the_vault(seal, rng, described, mask_of, kind):
    labels = rng.integers(0, 3, 2000) if kind is int else rng.random(2000)
    first = seal(labels)
    labels[~mask_of(first)] = 0 if kind is int else 1e6

    facts = [described(each) for each in (first, seal(labels, override=["order", "duplicate"]))]

    for field in ("classes", "loss_cap", "balance", "effective_rows", "budget"):
        assert facts[0][field] == facts[1][field]


def test_free_answers_are_scored_and_never_listed(seal, rng, described):
    answers = [f"answer {n}" for n in rng.integers(0, 5000, 2000)]

    holdout = seal(answers, task="text")

    assert "answer " not in str(described(holdout))
    assert holdout.certify(answers, "accuracy").low > 0.98
    with pytest.raises(InvalidRequest, match="row 0: it is not a string"):
        seal([1, 2], task="text")


def test_a_description_that_contradicts_the_log_is_noticed(holdout):
    entry, description = Seal(next(holdout.audit()).details), holdout.description

    assert entry.price(History(description)) == 0
    with pytest.raises(Discrepancy, match="vault_rows"):
        entry.price(History(replace(description, vault_rows=0)))


def test_a_row_keeps_its_part_whatever_its_label_and_its_position(seal, rng, mask_of):
    ids, order = np.array([f"c{n}" for n in rng.permutation(900)]), rng.permutation(900)[:700]

    first = seal(rng.integers(0, 2, 900), ids=ids, vault=0.5)
    second = seal(rng.random(700), ids=ids[order], vault=0.5)

    assert np.array_equal(mask_of(first)[order], mask_of(second))


@pytest.mark.parametrize(
    "written",
    [
        lambda groups: groups,
        lambda groups: (groups + 2**60).tolist(),
        lambda groups: groups.astype(float),
        lambda groups: pl.Series(groups + 2**60),
        lambda groups: pl.Series(groups).cast(pl.Date),
        lambda groups: pd.Series(groups + 2**60, dtype="Int64"),
        lambda groups: [f"p{group}" for group in groups],
        lambda groups: pd.Series(groups).astype(str).astype("category"),
        lambda groups: pd.Series(pd.to_datetime(groups, unit="D")),
    ],
)
def test_groups_stay_whole_however_they_are_written(seal, rng, described, mask_of, written):
    groups = np.repeat(rng.permutation(300), rng.integers(1, 20, 300))
    labels = rng.integers(0, 2, 300)[groups]

    holdout = seal(labels, groups=written(groups), vault=0.5)

    mask, facts = mask_of(holdout), described(holdout)
    sizes = np.bincount(groups[mask])
    assert not set(groups[mask]) & set(groups[~mask])
    assert facts["groups"] == 300
    assert 0.9 < facts["effective_rows"] / (sizes.sum() ** 2 / (sizes**2).sum()) < 1.01


def test_a_note_and_an_address_come_back_as_they_were_written(seal, labels, described):
    texts = {"note": "<b>Left?</b>\n=1+1 é", "features": "s3://a/b c.csv", "features_digest": "9f"}

    facts = described(seal(labels, **texts))

    assert {field: facts[field] for field in texts} == texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vault": 1}, "vault"),
        ({"vault": 1e-9}, "vault would get fewer than 2 rows"),
        ({"groups": [1, 2]}, "groups: 2 for 2,000 rows"),
        ({"groups": [7] * 2000}, "one group"),
        ({"groups": ["a", None] * 1000}, "groups, row 1: it is missing"),
        ({"groups": ["a", 1] * 1000}, "mix strings and numbers"),
        ({"groups": "customer"}, "each row's group"),
        ({"note": "x" * 2001}, "at most 2,000"),
        ({"features": "a\x1b[2J"}, "control characters"),
    ],
)
def test_bad_options_are_refused_by_cause(seal, labels, options, message):
    with pytest.raises(InvalidRequest, match=message):
        seal(labels, **options)
