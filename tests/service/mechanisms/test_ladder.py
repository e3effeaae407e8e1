import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from holdoutguard import BudgetExhausted, InvalidRequest
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import Candidates, scorer_for
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_service.mechanisms.paired import Ladder
from tests.support.helpers import with_error


def climbs(loss, labels, batch, weights=None):
    """Whether the pure mechanism reports each candidate as a new best."""
    classes = 2 if labels.dtype == bool else 0
    scale = scale_for(Metric.parse(loss), LabelSummary(len(labels), len(labels), classes, 100.0))
    candidates = Candidates(scorer_for(scale, Labels(labels, weights)), np.array(batch))
    ladder, outcomes = Ladder(), []
    for index in range(len(batch)):
        revealed, ladder = ladder.query(candidates, index, 0.0, iter(()))
        outcomes.append(revealed is not None)
    return outcomes


def paired_t_ladder(row_losses):
    """Blum and Hardt's rule, written out on each row's loss."""
    best, outcomes = row_losses[0], [True]
    for losses in row_losses[1:]:
        gains = best - losses
        outcomes.append(gains.mean() > gains.std(ddof=1) / math.sqrt(len(gains)) + 1e-12)
        best = losses if outcomes[-1] else best
    return outcomes


def test_it_follows_the_paired_rule_on_errors(rng):
    labels = rng.random(300) < 0.5
    batch = [labels ^ (rng.random(300) < rate) for rate in np.linspace(0.5, 0.1, 200)]

    outcomes = climbs("error", labels, batch)

    assert outcomes == paired_t_ladder([(each != labels) * 1.0 for each in batch])
    assert 5 < sum(outcomes) < 50


@pytest.mark.parametrize("loss", ["mse", "rmse", "r2"])
def test_functions_of_the_squared_error_climb_alike(loss, rng):
    labels = rng.normal(size=2000)
    batch = [labels + rng.normal(0, spread, 2000) for spread in np.linspace(1, 0.7, 12)]

    assert climbs(loss, labels, batch) == paired_t_ladder([(each - labels) ** 2 for each in batch])


@pytest.mark.parametrize("rows", [2, 3, 10, 1000, 99_991])
def test_a_gain_on_one_row_is_never_reported(rows):
    labels = np.arange(rows) % 2 == 0
    one_mended = np.where(np.arange(rows) == 0, labels, ~labels)

    assert climbs("error", labels, [~labels, one_mended]) == [True, False]


def test_the_same_gain_on_every_row_counts_though_its_standard_error_is_zero():
    labels = np.arange(50.0)

    assert climbs("mae", labels, [labels + 2, labels + 2, labels + 1]) == [True, False, True]


def test_rows_without_weight_cannot_make_a_new_best():
    labels, weights = np.arange(100) % 2 == 0, np.repeat([0.0, 2.0], 50)
    mended = [np.where(weights == weight, labels, ~labels) for weight in (0, 2)]

    assert climbs("error", labels, [~labels, *mended], weights) == [True, False, True]


@pytest.mark.parametrize("loss", ["f1", "balanced_accuracy", "roc_auc", "log_loss"])
def test_an_equally_good_model_passes_as_often_as_one_standard_error_allows(loss, rng):
    def passes():
        labels = rng.random(400) < 0.3
        scores = 1 / (1 + np.exp(-(2.0 * labels - 1 + rng.normal(size=(2, 400)))))
        return climbs(loss, labels, scores if loss in ("roc_auc", "log_loss") else scores > 0.5)[1]

    # A normal gain exceeds its standard error 15.9% of the time; 600 trials give ±1.5%.
    assert np.mean([passes() for _ in range(600)]) == pytest.approx(0.159, abs=0.05)


@pytest.fixture
def seal(seal):
    """With no vault, runs read every row, and so find exactly the errors that a test makes."""
    return partial(seal, vault=0)


def test_it_answers_with_the_best_so_far(holdout, labels):
    run = holdout.start_run("ladder", "accuracy")

    answers = run.query_many([with_error(labels, rate) for rate in (0.3, 0.4, 0.3, 0.2, 0.25)])

    assert [each.improved for each in answers] == [True, False, False, True, False]
    assert [each.value for each in answers] == pytest.approx([0.7, 0.7, 0.7, 0.8, 0.8], abs=0.003)
    assert sum(each.cost_bits for each in answers) == pytest.approx(holdout.budget().spent)


def test_the_best_model_is_remembered_between_requests_and_workers(holdout, labels, rng):
    batch = [labels ^ (rng.random(2000) < rate) for rate in np.linspace(0.5, 0.4, 30)]

    single = [holdout.start_run("ladder", name="shared").query(each) for each in batch]

    assert [each.improved for each in single] == paired_t_ladder((batch != labels) * 1.0)


def test_workers_that_race_with_one_model_improve_once(holdout, labels):
    run = holdout.start_run("ladder")

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(run.query, itertools.repeat(with_error(labels, 0.2), 12)))

    assert sum(each.improved for each in answers) == 1


def test_scikit_learns_sign_is_kept(seal, rng):
    targets = rng.normal(size=1000)
    batch = [targets + rng.normal(0, spread, 1000) for spread in (1, 2, 0.5)]

    answers = seal(targets).start_run("ladder", "neg_mean_squared_error").query_many(batch)

    assert [each.improved for each in answers] == [True, False, True]
    expected = -metrics.mean_squared_error(targets, batch[2])
    assert answers[2].value == pytest.approx(expected, rel=0.02)


def test_models_that_are_no_better_cost_ever_less(holdout, labels):
    answers = holdout.start_run("ladder").query_many([with_error(labels, 0.2)] * 1000)

    assert sum(each.cost_bits for each in answers[1:]) < 16


def test_it_stops_after_its_reveals(holdout, labels):
    run = holdout.start_run("ladder", max_reveals=2)

    with pytest.raises(BudgetExhausted) as refusal:
        run.query_many([with_error(labels, rate) for rate in (0.4, 0.45, 0.3, 0.2)])

    assert [each.improved for each in refusal.value.answers] == [True, False, True]


def test_estimates_and_steps_are_refused_for_free(holdout, labels):
    run = holdout.start_run("ladder")

    with pytest.raises(InvalidRequest, match="takes no estimate"):
        run.query(labels, 0.1)
    with pytest.raises(InvalidRequest, match="takes no steps"):
        run.step([labels], None)
    assert holdout.budget().spent == 0
