import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.datasets import load_diabetes

from holdoutguard_service.analyses.tables.inference import Rule, Truncated, infer
from tests.support.selective_inference import forward_choice, lasso_choice, reference_tails
from tests.support.tables_data import NOISE


def run(x, y, **rule):
    return infer(x.T, y, Rule(**rule), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("rule", "choose"),
    [
        ({"penalty": 100, "standardize": False}, lambda x, y: lasso_choice(x, y, 100)),
        ({"stop": "fixed", "steps": 4}, lambda x, y: forward_choice(x, y, 4)),
        ({"stop": "sequential", "steps": 4}, lambda x, y: forward_choice(x, y, 4)),
        ({"stop": "aic", "steps": 10}, lambda x, y: forward_choice(x, y, 10, 54 * np.sqrt(2))),
    ],
)
def test_inference_on_diabetes_agrees_with_selecting_again_along_each_contrast(rule, choose):
    x, y = load_diabetes(return_X_y=True)

    found = run(
        x, y, method="forward" if "stop" in rule else "lasso", sigma=54, **rule
    ).coefficients

    chosen = [each.feature for each in found]
    assert set(chosen) == set(dict(choose(x, y)))
    for at, each in enumerate(found):
        model = chosen[: at + 1] if rule.get("stop") == "sequential" else chosen
        contrast = np.linalg.pinv(x[:, model])[at]
        tails = reference_tails(lambda moved: choose(x, moved), y, contrast, 54)
        assert each.estimate == pytest.approx(contrast @ y)
        assert each.p_value == pytest.approx(2 * min(tails(0)), rel=1e-3)
        assert (tails(each.low)[1], tails(each.high)[0]) == pytest.approx((0.025, 0.025), rel=1e-3)


@pytest.mark.parametrize("shape", [(60, 8), (25, 60)])
def test_the_lasso_selects_as_scikit_learn_does_on_raw_columns(shape):
    rng = np.random.default_rng(1)
    for _ in range(15):
        x = (rng.normal(size=shape) + rng.normal(size=(shape[0], 1))) * rng.uniform(
            0.2, 5, shape[1]
        )
        y = x[:, :3].sum(axis=1) + rng.normal(size=shape[0])
        penalty = rng.uniform(1, 30)

        found = run(x, y, penalty=penalty, standardize=False, sigma=1).coefficients

        assert {each.feature for each in found} == set(lasso_choice(x, y, penalty))


def test_far_from_the_limits_inference_is_close_to_that_of_least_squares():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(40, 2))
    y = x @ [9, -20] + rng.normal(size=40)
    expected = sm.OLS(y, sm.add_constant(x)).fit()

    found = sorted(run(x, y, penalty=1).coefficients)

    np.testing.assert_allclose([(c.low, c.high) for c in found], expected.conf_int()[1:], rtol=0.03)


@pytest.mark.parametrize("rule", [{}, {"method": "forward"}])
def test_p_values_on_noise_hold_their_level_with_few_rows_and_sigma_unknown(rule):
    rng = np.random.default_rng(3)
    p_values = []
    for _ in range(500):
        found = infer(rng.normal(size=(8, 16)), rng.normal(size=16), Rule(**rule), rng).coefficients
        p_values += [each.p_value for each in found if each.feature == min(found).feature]

    assert stats.kstest(p_values, "uniform", alternative="greater").pvalue > 0.001
    assert np.mean(np.less(p_values, 0.5)) > 0.1


@pytest.mark.parametrize("method", ["lasso", "forward"])
@pytest.mark.parametrize("world", ["skewed", "rare", "unequal variances", "grouped"])
def test_noise_that_is_not_normal_rarely_yields_a_discovery(world, method):
    rng = np.random.default_rng(4)
    found = []
    for _ in range(80):
        x, y, groups = NOISE[world](rng)
        found.append(infer(x, y, Rule(method), rng, groups).coefficients)

    assert sum(any(c.discovery for c in each) for each in found) <= 8
    assert np.mean([c.p_value <= 0.05 for each in found for c in each]) < 0.1


@pytest.mark.parametrize("z", [8, 40, 500])
def test_the_truncated_normal_is_stable_far_into_the_tail(z):
    law = Truncated(z, fall=3 / z, rise=np.inf)

    low, high = law.interval(0.05)

    assert law.p_value() == pytest.approx(2 * stats.truncnorm.sf(z, z - 3 / z, np.inf), rel=1e-6)
    assert stats.truncnorm.sf(z - low, z - low - 3 / z, np.inf) == pytest.approx(0.025, rel=1e-4)
    assert low < high < np.inf


@pytest.mark.parametrize("method", ["lasso", "forward"])
def test_duplicate_and_constant_features_are_passed_over(method):
    x, y = load_diabetes(return_X_y=True)
    rule = {"method": method, "sigma": 54, "penalty": 2000 if method == "lasso" else None}

    padded = run(np.c_[x, 3 * x[:, 2], np.ones(len(x))], y, **rule).coefficients

    plain = run(x, y, **rule).coefficients
    np.testing.assert_allclose([c[:5] for c in padded], [c[:5] for c in plain], rtol=1e-6)


def test_the_default_is_the_same_in_any_units():
    x, y = load_diabetes(return_X_y=True)

    plain, rescaled = run(x, y), run(x * np.geomspace(1e-8, 1e8, 10), y * 1e5)

    assert len(plain.coefficients) >= 4
    assert [c.p_value for c in rescaled.coefficients] == pytest.approx(
        [c.p_value for c in plain.coefficients], rel=1e-6
    )


def test_nothing_to_infer_is_an_answer_with_a_note():
    x, y = load_diabetes(return_X_y=True)

    assert run(x, y, penalty=1e9).note == "No variable was selected."
    assert "exactly" in run(x, x[:, 0] + x[:, 1]).note


def test_a_tie_between_discrete_features_is_no_discovery():
    y = np.repeat([1.0, 0.0], 10)
    x = np.zeros((20, 2))
    x[[0, 1, 2, 3, 10, 11], 0] = x[[0, 4, 5, 6, 12, 13], 1] = 1

    (found,) = run(x, y, method="forward", stop="fixed", steps=1).coefficients

    assert (found.p_value, found.low, found.high) == (1, -np.inf, np.inf)
