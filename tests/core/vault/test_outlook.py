"""The margin that is forecast, against the certificate that follows."""

import numpy as np
import pytest

from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.vault import tuning
from holdoutguard_core.vault.tuning import count_hint
from tests.support.vault import LocalHoldout

ROWS = 4000


def forecast_ratios(rng, name, paired, vault):
    """Each certificate's margin over its forecast, and whether a checked forecast stood."""
    is_regression = name in ("rmse", "r2")
    labels = rng.normal(size=ROWS) if is_regression else rng.binomial(1, 0.25, ROWS)
    holdout = LocalHoldout(labels, 0 if is_regression else 2, rng, vault=vault)

    def model():
        if is_regression:
            return labels + rng.normal(size=ROWS) / 2
        chances = 1 / (1 + np.exp(2.2 - 2.25 * labels - 1.5 * rng.normal(size=ROWS)))
        return chances > 0.5 if METRICS[name].takes == "labels" else chances

    forecast = None
    for _ in range(12):
        issued = holdout.certify(model(), name, model() if paired else None)
        if forecast:
            margin = max(issued.high - issued.value, issued.value - issued.low)
            yield margin / forecast, issued.answer.name == "forecast"
        terms = holdout.terms(name, paired)
        hints = terms.memory.outline or count_hint(terms, issued.value)
        forecast = max(tuning.next_reaches(terms, hints))


@pytest.mark.parametrize(
    ("name", "paired", "vault"),
    [
        *((name, False, 2 / 3) for name in ("accuracy", "log_loss", "roc_auc", "f1", "rmse", "r2")),
        ("error", True, 2 / 3),
        ("error", False, 0),
        ("roc_auc", False, 0),
    ],
)
def test_the_forecast_is_near_the_next_certificates_margin(rng, name, paired, vault):
    found = [each for _ in range(3) for each in forecast_ratios(rng, name, paired, vault)]
    ratios, stood = np.transpose(found)

    assert np.median(ratios) == pytest.approx(1, abs=0.1)
    # An open-ended loss's interval also depends on the next model's worst row, which nobody knows.
    factor = 1.5 if METRICS[name].definition.open_ended else 1.25
    assert np.mean(abs(np.log(ratios)) < np.log(factor)) >= 0.8
    assert stood.any() == bool(vault)
