"""The one wording of certificates and gates."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core import results

ANSWER = {"metric": "error", "confidence": 0.95, "cap": None, "chosen_cap": None}


def certificate(value, low, high, **details):
    return ANSWER | {"value": value, "low": low, "high": high} | details


@given(st.lists(st.floats(-1e30, 1e30, allow_subnormal=False), min_size=3, max_size=3))
def test_the_interval_that_is_shown_holds_the_true_one(numbers):
    low, value, high = sorted(numbers)

    shown = results.figures(certificate(value, low, high))

    assert float(shown.low) <= low <= high <= float(shown.high)
    assert float(shown.low) <= float(shown.value) <= float(shown.high)


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.15036, 0.14019, 0.16091), ("0.1504", "0.1401", "0.161")),
        ((0.99996, 0.999951, 0.999968), ("0.99996", "0.999951", "0.999968")),
        ((0.99996, 0.9, 1.0), ("0.99996", "0.9", "1")),
        ((0.99996, None, 0.99997), ("0.99996", "-inf", "0.99997")),
        ((123456.7, 100000.9, 150000.1), ("123500", "100000", "150100")),
        ((None, 0.0, None), ("undefined", "0", "inf")),
    ],
)
def test_figures_have_as_many_digits_as_they_need(numbers, expected):
    assert results.figures(certificate(*numbers)) == expected


def test_a_sentence_says_all_that_a_certificate_is_about():
    details = certificate(0.02, 0.01, 0.03, metric="f1", pos_label="churn", exact=False)
    details |= {"model": "v2", "baseline": "ab", "baseline_model": "v1", "segment": "north"}
    details |= {"parameters": {"threshold": 0.2}, "period": ["2026-01-01", "2026-03-31"]}

    assert results.sentence(details) == (
        "v2 against v1: gain in f1 (threshold=0.2) of class 'churn' for 'north' 0.02, "
        "approximate 95% interval [0.01, 0.03], on data from 2026-01-01 to 2026-03-31"
    )


def test_a_gate_passed_or_did_not_pass():
    gate = ANSWER | {"limit": 0.2}

    assert results.summary(gate | {"passed": True}) == "error below 0.2: passed"
    assert results.summary(gate | {"passed": False}) == "error below 0.2: did not pass"
    assert results.claim(gate | {"metric": "bias"}) == "bias within ±0.2"


def test_a_sentence_names_the_cap_or_advises_one():
    wide = certificate(4.0, 3.0, 5.0, metric="mse", cap=81.0)

    assert results.sentence(wide).endswith("rows with error 9 or more")
    assert results.sentence(wide | {"chosen_cap": 81.0}).endswith("each row capped at error 9")
    assert results.sentence(wide | {"high": None}).endswith("certify `mae`, or give a `cap`.")
