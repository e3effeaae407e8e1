import numpy as np
import pandas as pd
import pytest

from holdoutguard import InvalidRequest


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
