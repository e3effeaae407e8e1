import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from holdoutguard_service.analyses.tables.permutation import permutation_test, subset_errors


def run(x, y, rng, permutations=99):
    return permutation_test(x.T, y, folds=5, permutations=permutations, alpha=0.05, rng=rng)


@pytest.mark.parametrize(("rows", "features"), [(43, 3), (1400, 2), (60, 11)])
def test_each_subset_scores_as_in_scikit_learn(rows, features):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features))
    x[:, -1] = 2 * x[:, 0]
    y = rng.random((rows, 2)) < 0.4 + 0.2 * np.sign(x[:, :1])

    errors = subset_errors(np.c_[x, np.ones(rows)], y, np.arange(rows) % 5)

    assert len(errors) == 2**features - 1
    for subset in rng.permutation(len(errors))[:12] + 1:
        columns = [j for j in range(features) if subset >> j & 1]
        split = PredefinedSplit(np.arange(rows) % 5)
        fitted = cross_val_predict(LinearRegression(), x[:, columns], 2.0 * y - 1, cv=split)
        assert errors[subset - 1].tolist() == ((fitted > 0) != y).sum(axis=0).tolist()


@pytest.mark.parametrize("flipped", [0, 0.1])
def test_groups_are_shuffled_whole(flipped):
    rng = np.random.default_rng(3)
    groups, alarms = np.repeat(np.arange(30), np.resize([6, 10], 30)), np.zeros(2)
    for _ in range(60):
        x = rng.normal(size=(3, 30))[:, groups]
        y = (rng.random(30) < 0.5)[groups] ^ (rng.random(len(groups)) < flipped)
        options = {"folds": 5, "permutations": 19, "alpha": 0.05, "rng": rng}
        alarms += [
            permutation_test(x, y, groups=g, **options).p_value <= 0.05 for g in (groups, None)
        ]

    assert alarms[0] <= 9 < 25 < alarms[1]


def test_a_real_signal_is_found_and_falls_in_the_rejection_region():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(150, 5))

    result = run(x, x[:, 1] + x[:, 3] > 0, rng)

    assert {1, 3} <= set(result.subset)
    assert result.p_value == 0.01
    assert result.errors <= result.critical
    assert (result.null_errors <= result.critical).sum() <= 4
    assert (result.null_errors <= result.critical + 1).sum() > 4


@pytest.mark.parametrize("share", [0.5, 0.15])
def test_p_values_on_noise_are_uniform_although_errors_tie(share):
    rng = np.random.default_rng(2)
    labels = np.arange(40) < 40 * share

    results = [run(rng.normal(size=(40, 3)), rng.permutation(labels), rng, 19) for _ in range(500)]

    counts = np.bincount([round(20 * result.p_value) - 1 for result in results], minlength=20)
    assert stats.chisquare(counts).pvalue > 0.001
    assert all(result.p_value <= 0.05 for result in results if result.errors <= result.critical)
