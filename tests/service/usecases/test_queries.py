from functools import partial

import numpy as np
import pytest

from holdoutguard import BudgetExhausted, Conflict, InvalidRequest
from holdoutguard.integrations.estimation import LocalScorer
from tests.support.helpers import with_error


def own_value(run, labels, predictions):
    return LocalScorer(run.holdout, run.metric, labels, weights=None, cap=None).value(predictions)


@pytest.fixture
def seal(seal):
    """With no vault, runs read every row, and so find exactly the errors that a test makes."""
    return partial(seal, vault=0)


def test_an_honest_estimate_stands_and_a_false_one_is_corrected(holdout, labels):
    run, predictions = holdout.start_run("thresholdout", metric="error"), with_error(labels, 0.2)

    honest, false = run.query(predictions, estimate=0.201), run.query(predictions, estimate=0.02)

    threshold = pytest.approx(2.5 / holdout.search_rows**0.5)
    assert honest == (0.201, "estimate", threshold, 1, None, 0, 0.201, False)
    assert (false.source, false.value) == ("holdout", pytest.approx(0.2, abs=0.03))
    assert holdout.budget().spent == pytest.approx(1 + false.cost_bits)


def test_a_batch_costs_what_its_single_queries_would(holdout, labels):
    rows, estimates = [with_error(labels, rate) for rate in (0.1, 0.4, 0.1)], [0.1] * 3
    one_by_one = holdout.start_run(noise=0)

    batch = holdout.start_run(noise=0).query_many(rows, estimates)

    assert batch == [one_by_one.query(row, 0.1) for row in rows]
    assert [answer.source for answer in batch] == ["estimate", "holdout", "estimate"]


def test_a_named_run_is_joined_and_keeps_its_code(holdout, labels):
    holdout.start_run(name="shared", threshold=0.1).query(labels, 0.0)

    joined = holdout.start_run(name="shared")

    assert joined.query(labels, 0.0).cost_bits == pytest.approx(np.log2(4 / 3), abs=1e-5)
    assert joined.describe()["answers"] == 2
    with pytest.raises(Conflict, match="metric='error', not 'f1'"):
        holdout.start_run(name="shared", metric="f1")


@pytest.mark.parametrize(
    ("setting", "scope"), [({"max_reveals": 2}, "reveals"), ({"allowance_bits": 23}, "run")]
)
def test_a_run_stops_at_its_own_limit(holdout, labels, setting, scope):
    with pytest.raises(BudgetExhausted) as refusal:
        holdout.start_run(**setting).query_many([1 - labels] * 3, [0.0] * 3)

    assert (refusal.value.scope, len(refusal.value.answers)) == (scope, 2)


@pytest.mark.parametrize("size", [1e-3, 1e6])
@pytest.mark.parametrize(("metric", "power"), [("mse", 1), ("rmse", 0.5), ("mae", 0.5), ("r2", 1)])
@pytest.mark.parametrize("rows", [400, 5000])
def test_half_the_true_mse_is_corrected_at_any_scale(seal, rng, size, metric, power, rows):
    targets = size * rng.normal(5, 1, rows)
    predictions = targets + size * rng.normal(0, 0.3, rows)
    holdout = seal(targets)
    run = holdout.start_run(metric=metric, noise=0)  # the service's noise cannot be seeded
    loss = run.metric.to_loss(own_value(run, targets, predictions))

    honest, halved = run.query_many(
        [predictions] * 2, [run.metric.from_loss(loss * share) for share in (1.01, 0.5**power)]
    )

    assert (honest.source, halved.source) == ("estimate", "holdout")
    assert run.metric.to_loss(halved.value) == pytest.approx(loss, rel=0.15)


@pytest.mark.parametrize(
    "metric", ["error", "balanced_accuracy", "f1", "roc_auc", "log_loss", "brier"]
)
def test_defaults_are_useful_with_one_percent_positives(seal, rng, metric):
    def draw():
        labels = (rng.random(10_000) < 0.01).astype(int)
        odds = np.exp(1.2 * rng.normal(1.2 * labels) - 0.72) / 99
        return labels, (odds > 0.1).astype(int) if takes_labels else odds / (1 + odds)

    takes_labels = metric in ("error", "balanced_accuracy", "f1")
    labels, predictions = draw()
    holdout = seal(labels)
    run = holdout.start_run(metric=metric, noise=0)
    honest = [own_value(run, own, guess) for own, guess in (draw() for _ in range(20))]
    overfit = run.metric.from_loss(run.metric.to_loss(np.mean(honest)) / 20)  # a training score

    *answers, correction = run.query_many([predictions] * 21, [*honest, overfit])

    assert holdout.description.summary.balance in (1 / 32, 1 / 16)
    assert sum(answer.source == "holdout" for answer in answers) <= 2
    assert correction.source == "holdout"


def test_weights_count(seal, labels):
    run = seal(labels, weights=np.where(np.arange(2000) < 400, 4, 1)).start_run(noise=0)

    assert run.query(with_error(labels, 0.2), 0.0).value == pytest.approx(0.5, abs=0.01)


def test_a_run_may_only_lower_the_cap(seal, rng):
    targets = rng.normal(size=2000)
    holdout = seal(targets, loss_cap=10)

    whole, capped = (holdout.start_run(cap=cap).query(targets + 2) for cap in (None, 1))

    assert (whole.value, capped.value) == pytest.approx((4, 1), rel=0.02)
    with pytest.raises(InvalidRequest, match="only lower"):
        holdout.start_run(cap=101)


GOOD = [0, 1] * 1000


def spoilt(value, good=GOOD):
    return [*good[:7], value, *good[8:]]


@pytest.mark.parametrize(
    ("metric", "second", "message", "row"),
    [
        ("error", GOOD[1:], "1,999 rows, but the holdout has 2,000", None),
        ("error", spoilt(2), "2 is not a class", 7),
        ("error", spoilt("1"), "'1' is not a class", 7),
        ("error", spoilt(float("nan")), "missing value or NaN", 7),
        ("error", spoilt([1]), "several values", 7),
        ("brier", spoilt(float("nan")), "NaN or infinite", 7),
        ("brier", spoilt(None), "NaN or infinite", 7),
        ("brier", spoilt("0.5"), "'0.5' is not a number", 7),
        ("log_loss", spoilt(1.01), "outside [0, 1]", 7),
        ("log_loss", spoilt([0.2, 0.2], [[0.5, 0.5]] * 2000), "do not sum to 1", 7),
        ("log_loss", spoilt([1.0], [[0.5, 0.5]] * 2000), "should hold 2 numbers", 7),
        ("roc_auc", spoilt(float("inf")), "NaN or infinite", 7),
    ],
)
def test_one_bad_candidate_is_named_and_nothing_is_charged(
    holdout, http, metric, second, message, row
):
    run = holdout.start_run(metric=metric)
    body = {"candidates": [GOOD, second], "estimates": [0.5, 0.5]}

    response = http("POST", f"/v1/holdouts/{holdout.name}/runs/{run.name}/queries", body)

    problem = response.json()
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status, problem["status"], problem["code"]) == (422, 422, "invalid_request")
    assert (problem["candidate"], problem.get("row")) == (1, row)
    assert message in problem["detail"]
    assert holdout.budget().spent == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"predictions": GOOD, "estimate": 21}, "from 0 to 1"),
        ({"predictions": GOOD, "estimate": "0.2"}, "estimate: Send a number"),
        ({"predictions": GOOD, "estimate": 0.2, "extra": 1}, "'extra' is not a field"),
        ({"predictions": GOOD, "estimates": [0.2]}, "Send `predictions` and `estimate`"),
        ({"candidates": [GOOD], "estimates": [0.2, 0.2]}, "1 candidates and 2 estimates"),
        ({"candidates": [], "estimates": []}, "each candidate's predictions"),
        ({"predictions": GOOD, "estimate": 0.2, "ids": list(range(2000))}, "sealed without ids"),
    ],
)
def test_a_bad_request_is_refused_by_cause(holdout, http, body, message):
    response = http(
        "POST", f"/v1/holdouts/{holdout.name}/runs/{holdout.start_run().name}/queries", body
    )

    assert response.status == 422
    assert message in response.json()["detail"]


def test_plain_json_aligns_by_ids_and_by_classes(seal, http, rng):
    codes, order = rng.integers(0, 3, 300), rng.permutation(300)
    ids = [f"row-{number}" for number in range(300)]
    holdout = seal(np.array(["a", "b", "c"])[codes], ids=ids)
    body = {
        "predictions": np.eye(3)[codes][order][:, [2, 0, 1]],
        "classes": ["c", "a", "b"],
        "ids": [ids[row] for row in order],
    }
    path = f"/v1/holdouts/{holdout.name}/runs/{holdout.start_run(metric='brier').name}/queries"

    assert http("POST", path, body).json()["answers"][0]["value"] == 0
